package property

import (
	"fmt"
	"math/rand/v2"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
)

// generator makes the random machines, configs and claims of a history.
type generator struct{ *rand.Rand }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// some returns about one in n of the CPUs.
func (g generator) some(cpus mask.Set, n int) (chosen mask.Set) {
	for cpu := range cpus.All() {
		if g.oneIn(n) {
			chosen.Add(cpu)
		}
	}
	return chosen
}

// machine returns a machine that may be hybrid, and may have CPUs that are
// offline or isolated without their siblings.
func (g generator) machine() *machine.Machine {
	nodesPerSocket := pick(g, 1, 1, 2)
	spec := synthetic.Spec{
		Sockets: pick(g, 1, 2), NUMANodesPerSocket: nodesPerSocket, Cores: nodesPerSocket * (3 + g.IntN(pick(g, 6, 10, 10, 24))),
		Threads: pick(g, 1, 2, 2, 4), EfficiencyCores: pick(g, 0, 0, 0, 4), CoresPerL3: pick(g, 0, 2, 3, 4, 8),
		Hugepages: hugepage.Amounts{2 << 20: 64 << 20},
	}
	regular := spec.Machine()
	others := regular.CPUs.Minus(regular.Cores[0])
	if g.oneIn(3) {
		spec.Offline = g.some(others, 8)
	}
	if g.oneIn(3) {
		spec.Isolated = g.some(others.Minus(spec.Offline), 4)
	}
	return spec.Machine()
}

// edit changes one or more settings. The result may not suit the machine.
func (g generator) edit(cfg v1alpha1.NodeConfig, m *machine.Machine) v1alpha1.NodeConfig {
	for again := true; again; again = g.oneIn(3) {
		switch g.IntN(14) {
		case 0:
			cfg.WholeCores = !cfg.WholeCores
		case 1:
			cfg.L3Devices = !cfg.L3Devices
		case 2:
			cfg.StrictReservation = !cfg.StrictReservation
		case 3:
			cfg.Reserved.Memory = resource.NewQuantity(g.Int64N(3)<<30, resource.BinarySI)
		case 4:
			cfg.Reserved.CPUs = pick(g, m.Cores...).String()
		case 5, 6, 7, 8:
			cfg.Pools = g.editPools(slices.Clone(cfg.Pools), m)
		case 9:
			cfg.Reclaimed = !cfg.Reclaimed
		case 10:
			cfg.Roles = pick(g, nil, []v1alpha1.Role{{Name: pick(g, "storage", "compute"), NUMANodes: g.some(m.NUMANodeIDs(), 2).String()}})
		default:
			cfg.Reserved.CPUs = g.some(m.CPUs, pick(g, 2, 4, 16)).String()
		}
	}
	return cfg
}

// editPools adds, removes or changes one pool, or reverses the order of the pools.
func (g generator) editPools(pools []v1alpha1.CPUPool, m *machine.Machine) []v1alpha1.CPUPool {
	pool := v1alpha1.CPUPool{
		Name: pick(g, "a", "b", "c"), CPUsPerNUMANode: pick[int64](g, 1, 2, 2, 2, 3, 4, 9),
		Overcommit: pick(g, 0, 0, 1.5, 4), NUMANodes: g.some(m.NUMANodeIDs(), 4).String(),
	}
	switch i := slices.IndexFunc(pools, func(p v1alpha1.CPUPool) bool { return p.Name == pool.Name }); {
	case i < 0:
		return slices.Insert(pools, g.IntN(len(pools)+1), pool)
	case g.oneIn(3):
		return slices.Delete(pools, i, i+1)
	case g.oneIn(4):
		slices.Reverse(pools)
	default:
		pools[i] = pool
	}
	return pools
}

// headroom returns a random measurement of idle time for each NUMA node, which may be zero.
func (g generator) headroom(m *machine.Machine) map[int]int64 {
	milliCPU := map[int]int64{}
	for _, node := range m.NUMANodes {
		milliCPU[node.ID] = pick(g, 0, 500, g.Int64N(1000*int64(node.CPUs.Len())+1))
	}
	return milliCPU
}

// claim returns a claim that has a fair chance on some of the devices.
func (g generator) claim(devices []offer.Device) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{}
	spec := &claim.Spec.Devices
	for i := range pick(g, 1, 1, 1, 2, 3) {
		spec.Requests = append(spec.Requests, resourceapi.DeviceRequest{Name: fmt.Sprint("r", i), Exactly: g.request(pick(g, devices...))})
	}
	if g.oneIn(6) {
		spec.Constraints = []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName(v1alpha1.AttributeNUMANode))}}
	}
	if g.oneIn(5) {
		spec.Config = []resourceapi.DeviceClaimConfiguration{{
			Opaque: &resourceapi.OpaqueDeviceConfiguration{Driver: v1alpha1.DriverName, Parameters: runtime.RawExtension{
				Raw: []byte(`{"apiVersion": "dra.numa/v1alpha1", "kind": "ClaimConfig", "threads": "Spread"}`),
			}},
		}}
	}
	return claim
}

func (g generator) request(like offer.Device) *resourceapi.ExactDeviceRequest {
	amounts := map[resourceapi.QualifiedName]resource.Quantity{}
	if like.Tier == v1alpha1.TierShared || like.Tier == v1alpha1.TierReclaimed {
		amounts[v1alpha1.CapacityCPU] = *resource.NewMilliQuantity(1+g.Int64N(like.MilliCPU()), resource.DecimalSI)
	} else if cpus := like.CPUs.Len(); cpus > 0 {
		milli := 1000*(1+g.IntN(pick(g, 2, min(cpus, 6), cpus))) - pick(g, 0, 0, 0, 500)
		amounts[v1alpha1.CapacityCPU] = *resource.NewMilliQuantity(int64(milli), resource.DecimalSI)
	}
	if like.Memory > 0 && g.oneIn(3) {
		amounts[v1alpha1.CapacityMemory] = *resource.NewQuantity(1+g.Int64N(like.Memory/2), resource.BinarySI)
	}
	if len(like.Hugepages) > 0 && g.oneIn(6) {
		amounts["hugepages2Mi"] = *resource.NewQuantity(1+g.Int64N(32<<20), resource.BinarySI)
	}
	class := v1alpha1.DriverName
	switch {
	case like.Tier == v1alpha1.TierShared:
		class = like.Pool + ".pool." + class
	case like.Tier != v1alpha1.TierDedicated:
		class = string(like.Tier) + "." + class
	case like.Role != "" && g.oneIn(2):
		class = like.Role + ".role." + class
	}
	return &resourceapi.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: pick[int64](g, 1, 1, 1, 1, 2),
		Capacity: &resourceapi.CapacityRequirements{Requests: amounts},
	}
}
