package allocatable

import (
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	poolInfix       = "pool-"
	reclaimedSuffix = string(v1alpha1.TierReclaimed)
)

// poolDeviceName returns the name of the device of a pool on a NUMA node.
func poolDeviceName(numaNode int, pool string) string {
	return MemoryDeviceName(numaNode) + "-" + poolInfix + pool
}

// reclaimedDeviceName returns the name of a NUMA node's device for idle CPU time.
func reclaimedDeviceName(numaNode int) string {
	return MemoryDeviceName(numaNode) + "-" + reclaimedSuffix
}

// Fractional returns what the name says of a device that hands out fractions of
// CPUs, whether or not that is still offered. It reports false for other devices.
func Fractional(name string) (Device, bool) {
	prefix, rest, _ := strings.Cut(name, "-")
	numaNode, err := strconv.Atoi(strings.TrimPrefix(prefix, "numa"))
	if pool, ok := strings.CutPrefix(rest, poolInfix); ok && err == nil {
		return Device{Name: name, Tier: v1alpha1.TierShared, NUMANode: numaNode, Pool: pool}, true
	}
	if rest == reclaimedSuffix && err == nil {
		return Device{Name: name, Tier: v1alpha1.TierReclaimed, NUMANode: numaNode}, true
	}
	return Device{}, false
}
