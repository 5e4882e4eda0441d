package top

import (
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/machine"
)

// amounts has the free and total amount of each capacity, for one device or summed over several.
type amounts map[resourceapi.QualifiedName]Amount

// sum adds up the capacities of the NUMA nodes' devices. It counts only the devices for which the given function
// returns true.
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

// inHeading reports whether [Report.Picture] adds a device's capacities to the heading of its NUMA node, such as "NUMA
// 0 free: cpu 2/6". It does so for the dedicated, l3 and far-memory tiers; any other device gets a line of its own.
func inHeading(d Device) bool {
	return d.Tier == v1alpha1.TierDedicated || d.Tier == v1alpha1.TierL3 || d.Tier == v1alpha1.TierFarMemory
}

// ratio returns the free and total amount of a capacity, such as "2/6", or "" if there is no such capacity.
func (a amounts) ratio(name resourceapi.QualifiedName) string {
	amount, ok := a[name]
	if !ok {
		return ""
	}
	return format(name, amount.Free) + "/" + format(name, amount.Total)
}

// describe returns text such as "cpu 2/6, memory 1Gi/2Gi". It includes only the capacities whose names start with the
// given prefix, and prints their names without that prefix.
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
	return machine.FormatBytes(amount.Value())
}
