package placement

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement/cpus"
)

// Refit returns a new record that matches the allocation and gives exactly the same grants as the earlier record. It
// returns nil if the allocation cannot give those grants. The given set has the CPUs that claims hold, and affects only
// the record's warnings.
//
// Use Refit when a claim's CPUs are already chosen, but its record does not match its allocation. For example, a
// record that was rebuilt from running containers names no devices, and Refit fills them in.
func (p *Placer) Refit(allocation Allocation, earlier *Record, held mask.Set) *Record {
	if earlier.IsRecovered() {
		p = p.withStrayCPUs(allocation, earlier.CPUs())
	}
	grants := earlier.Grants()
	record, err := p.placeAll(allocation, earlier.PreparedAt, func(result Result) limits {
		others := p.Machine.CPUs
		for _, g := range grants {
			if g.Request == resourceclaim.BaseRequestRef(result.Request) {
				others = others.Minus(g.CPUs)
			}
		}
		return limits{barred: others, vacant: others.Minus(held)}
	})
	if err != nil {
		return nil
	}
	keepFloors(record, grants)
	if earlier.IsRecovered() {
		keepTuning(record, grants)
	}
	if len(record.Grants()) != len(grants) || !reflect.DeepEqual(grants.With(record.Grants()...), grants) {
		return nil
	}
	return record
}

// withStrayCPUs returns a placer in which the allocation's devices also have, as retiring CPUs, those of the given CPUs
// that are on their NUMA node but in no device. A claim keeps a CPU that becomes reserved or withheld, so a recovered
// record can have such CPUs.
func (p *Placer) withStrayCPUs(allocation Allocation, stray mask.Set) *Placer {
	for _, device := range p.devices {
		stray = stray.Minus(device.CPUs).Minus(device.retiring)
	}
	wider := *p
	wider.devices = maps.Clone(p.devices)
	for _, result := range allocation.Results {
		if device, ok := p.devices[result.Device]; ok && result.Amounts.CPUs > 0 {
			numaNode, _ := p.Machine.NUMANode(device.NUMANode)
			device.retiring = device.retiring.Union(stray.Intersect(numaNode.CPUs))
			device.layout = cpus.NewLayout(p.Machine, device.CPUs.Union(device.retiring))
			wider.devices[result.Device] = device
		}
	}
	return &wider
}

// keepFloors overwrites [grant.Fraction.CPUs] in each of the record's fractions with the CPUs that the earlier grants
// have for the same device. For a pool, those CPUs are its floor. The floor may have moved since the claim was
// prepared, and [Placer.Refit] must not count that as a difference between the grants.
func keepFloors(record *Record, earlier grant.Set) {
	fractions := earlier.Total().Fractions
	for i := range record.Shares {
		for j := range record.Shares[i].Fractions {
			fraction := &record.Shares[i].Fractions[j]
			sameDevice := func(f grant.Fraction) bool { return f.Device == fraction.Device }
			if k := slices.IndexFunc(fractions, sameDevice); k >= 0 {
				fraction.CPUs = fractions[k].CPUs
			}
		}
	}
}
