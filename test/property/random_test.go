package property

import (
	"fmt"
	"math/rand/v2"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
	"github.com/dranuma/dranuma/pkg/topology/synthetic"
)

// dice draws the parts of a history.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// some returns about one in n of the CPUs.
func (d dice) some(cpus mask.Set, n int) (chosen mask.Set) {
	for cpu := range cpus.All() {
		if d.oneIn(n) {
			chosen.Add(cpu)
		}
	}
	return chosen
}

// machine returns a machine that may be hybrid, and may have CPUs that are
// offline or isolated without their siblings.
func (d dice) machine() *topology.Machine {
	nodesPerSocket := pick(d, 1, 1, 2)
	spec := synthetic.Spec{
		Sockets: pick(d, 1, 2), NUMANodesPerSocket: nodesPerSocket, Cores: nodesPerSocket * (3 + d.IntN(pick(d, 6, 10, 10, 24))),
		Threads: pick(d, 1, 2, 2, 4), EfficiencyCores: pick(d, 0, 0, 0, 4), CoresPerL3: pick(d, 0, 2, 3, 4, 8),
		Hugepages: hugepage.Amounts{2 << 20: 64 << 20},
	}
	regular := spec.Machine()
	others := regular.CPUs.Minus(regular.Cores[0])
	if d.oneIn(3) {
		spec.Offline = d.some(others, 8)
	}
	if d.oneIn(3) {
		spec.Isolated = d.some(others.Minus(spec.Offline), 4)
	}
	return spec.Machine()
}

// edit changes one or more settings. The result may not suit the machine.
func (d dice) edit(cfg v1alpha1.NodeConfig, m *topology.Machine) v1alpha1.NodeConfig {
	for again := true; again; again = d.oneIn(3) {
		switch d.IntN(14) {
		case 0:
			cfg.WholeCores = !cfg.WholeCores
		case 1:
			cfg.L3Devices = !cfg.L3Devices
		case 2:
			cfg.StrictReservation = !cfg.StrictReservation
		case 3:
			cfg.Reserved.Memory = resource.NewQuantity(d.Int64N(3)<<30, resource.BinarySI)
		case 4:
			cfg.Reserved.CPUs = pick(d, m.Cores...).String()
		case 5, 6, 7, 8:
			cfg.Pools = d.editPools(slices.Clone(cfg.Pools), m)
		case 9:
			cfg.Reclaimed = !cfg.Reclaimed
		case 10:
			cfg.Roles = pick(d, nil, []v1alpha1.Role{{Name: pick(d, "storage", "compute"), NUMANodes: d.some(m.NUMANodeIDs(), 2).String()}})
		default:
			cfg.Reserved.CPUs = d.some(m.CPUs, pick(d, 2, 4, 16)).String()
		}
	}
	return cfg
}

// editPools removes, reorders, adds or redraws one.
func (d dice) editPools(pools []v1alpha1.CPUPool, m *topology.Machine) []v1alpha1.CPUPool {
	pool := v1alpha1.CPUPool{
		Name: pick(d, "a", "b", "c"), CPUsPerNUMANode: pick[int64](d, 1, 2, 2, 2, 3, 4, 9),
		Overcommit: pick(d, 0, 0, 1.5, 4), NUMANodes: d.some(m.NUMANodeIDs(), 4).String(),
	}
	switch i := slices.IndexFunc(pools, func(p v1alpha1.CPUPool) bool { return p.Name == pool.Name }); {
	case i < 0:
		return slices.Insert(pools, d.IntN(len(pools)+1), pool)
	case d.oneIn(3):
		return slices.Delete(pools, i, i+1)
	case d.oneIn(4):
		slices.Reverse(pools)
	default:
		pools[i] = pool
	}
	return pools
}

// headroom returns what a loop might measure, which may be nothing.
func (d dice) headroom(m *topology.Machine) map[int]int64 {
	milliCPU := map[int]int64{}
	for _, node := range m.NUMANodes {
		milliCPU[node.ID] = pick(d, 0, 500, d.Int64N(1000*int64(node.CPUs.Len())+1))
	}
	return milliCPU
}

// claim returns a claim that has a fair chance on some of the devices.
func (d dice) claim(devices []allocatable.Device) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{}
	spec := &claim.Spec.Devices
	for i := range pick(d, 1, 1, 1, 2, 3) {
		spec.Requests = append(spec.Requests, resourceapi.DeviceRequest{Name: fmt.Sprint("r", i), Exactly: d.request(pick(d, devices...))})
	}
	if d.oneIn(6) {
		spec.Constraints = []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName(v1alpha1.AttributeNUMANode))}}
	}
	if d.oneIn(5) {
		spec.Config = []resourceapi.DeviceClaimConfiguration{{DeviceConfiguration: resourceapi.DeviceConfiguration{
			Opaque: &resourceapi.OpaqueDeviceConfiguration{Driver: v1alpha1.DriverName, Parameters: runtime.RawExtension{
				Raw: []byte(`{"apiVersion": "dra.numa/v1alpha1", "kind": "ClaimConfig", "threads": "Spread"}`),
			}},
		}}}
	}
	return claim
}

func (d dice) request(like allocatable.Device) *resourceapi.ExactDeviceRequest {
	amounts := map[resourceapi.QualifiedName]resource.Quantity{}
	if _, fractional := allocatable.Fractional(like.Name); fractional {
		amounts[v1alpha1.CapacityCPU] = *resource.NewMilliQuantity(1+d.Int64N(like.MilliCPU()), resource.DecimalSI)
	} else if cpus := like.CPUs.Len(); cpus > 0 {
		milli := 1000*(1+d.IntN(pick(d, 2, min(cpus, 6), cpus))) - pick(d, 0, 0, 0, 500)
		amounts[v1alpha1.CapacityCPU] = *resource.NewMilliQuantity(int64(milli), resource.DecimalSI)
	}
	if like.Memory > 0 && d.oneIn(3) {
		amounts[v1alpha1.CapacityMemory] = *resource.NewQuantity(1+d.Int64N(like.Memory/2), resource.BinarySI)
	}
	if len(like.Hugepages) > 0 && d.oneIn(6) {
		amounts["hugepages2Mi"] = *resource.NewQuantity(1+d.Int64N(32<<20), resource.BinarySI)
	}
	class := v1alpha1.DriverName
	switch {
	case like.Tier == v1alpha1.TierShared:
		class = like.Pool + ".pool." + class
	case like.Tier != v1alpha1.TierDedicated:
		class = string(like.Tier) + "." + class
	case like.Role != "" && d.oneIn(2):
		class = like.Role + ".role." + class
	}
	return &resourceapi.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: pick[int64](d, 1, 1, 1, 1, 2),
		Capacity: &resourceapi.CapacityRequirements{Requests: amounts},
	}
}
