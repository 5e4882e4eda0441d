package offer

import (
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// poolPrefix comes before the pool's name in the name of a CPU pool's device, as in "numa0-pool-web".
const poolPrefix = "pool-"

// MemoryDeviceName returns the name of the device that has a NUMA node's memory and hugepages, such
// as "numa0". The names of the NUMA node's other devices add a dash and a suffix to it.
func MemoryDeviceName(numaNode int) string { return "numa" + strconv.Itoa(numaNode) }

// ParseFractionalName parses the name of a device of the shared or reclaimed tier, such as
// "numa0-pool-web", whether or not that device is still offered. The result has only Name, Tier,
// NUMANode and Pool set. For any other name it returns false.
//
// This is the only function that takes a device name apart. It is for callers that have nothing but a
// name, as in an allocation result. A caller that has a [Device] reads its fields instead.
func ParseFractionalName(name string) (Device, bool) {
	prefix, suffix, _ := strings.Cut(name, "-")
	numaNode, err := strconv.Atoi(strings.TrimPrefix(prefix, "numa"))
	if pool, ok := strings.CutPrefix(suffix, poolPrefix); ok && err == nil {
		return Device{Name: name, Tier: v1alpha1.TierShared, NUMANode: numaNode, Pool: pool}, true
	}
	if suffix == string(v1alpha1.TierReclaimed) && err == nil {
		return Device{Name: name, Tier: v1alpha1.TierReclaimed, NUMANode: numaNode}, true
	}
	return Device{}, false
}
