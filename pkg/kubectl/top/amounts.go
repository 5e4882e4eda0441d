package top

import (
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/snapshot"
	"github.com/dranuma/dranuma/pkg/topology"
)

// amounts are capacities by name.
type amounts map[resourceapi.QualifiedName]Amount

// sum adds up the capacities of the devices for which wanted is true.
func sum(wanted func(Device) bool, numaNodes ...NUMANode) amounts {
	sums := amounts{}
	for i := range numaNodes {
		for _, d := range numaNodes[i].Devices {
			if !wanted(d) {
				continue
			}
			for name, amount := range d.Capacity {
				total := sums[name]
				total.Free.Add(amount.Free)
				total.Total.Add(amount.Total)
				sums[name] = total
			}
		}
	}
	return sums
}

func isPool(d Device) bool      { return d.Tier == v1alpha1.TierShared }
func isReclaimed(d Device) bool { return d.Tier == v1alpha1.TierReclaimed }
func isExclusive(d Device) bool { return !isPool(d) && !isReclaimed(d) }

// isMain is true of the devices that a NUMA node's own line sums up.
func isMain(d Device) bool {
	return d.Tier == v1alpha1.TierDedicated || d.Tier == v1alpha1.TierL3 || d.Tier == v1alpha1.TierFarMemory
}

// ratio returns free over total, such as "2/6", or "" if there is no such capacity.
func (a amounts) ratio(name resourceapi.QualifiedName) string {
	amount, ok := a[name]
	if !ok {
		return ""
	}
	return format(name, amount.Free) + "/" + format(name, amount.Total)
}

// describe returns text such as "cpu 2/6, memory 1Gi/2Gi", of the capacities whose
// names start with prefix.
func (a amounts) describe(prefix string) string {
	var parts []string
	for _, name := range snapshot.CapacityNames(a) {
		if label, ok := strings.CutPrefix(string(name), prefix); ok {
			parts = append(parts, label+" "+a.ratio(name))
		}
	}
	return strings.Join(parts, ", ")
}

func format(name resourceapi.QualifiedName, amount resource.Quantity) string {
	if name == v1alpha1.CapacityCPU {
		return strconv.FormatFloat(float64(amount.MilliValue())/1000, 'f', -1, 64)
	}
	return topology.FormatBytes(amount.Value())
}
