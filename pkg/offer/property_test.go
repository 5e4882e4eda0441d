package offer

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

func randomNode(r *rand.Rand) (synthetic.Spec, config, Kubelet) {
	flip := func() bool { return r.IntN(2) == 0 }
	spec := synthetic.Spec{
		Sockets: 1 + r.IntN(4), Cores: 4 + r.IntN(8), Threads: 1 + r.IntN(4), CoresPerL3: 1 + r.IntN(6), NoL3: r.IntN(8) == 0,
		EfficiencyCores: r.IntN(3), MemoryOnlyNodes: 2, Memory: 4<<30 + r.Int64N(1<<44),
		Hugepages: hugepage.Amounts{hugepage.Size2Mi: r.Int64N(1 << 29)},
		Isolated:  mask.Of(r.IntN(8), r.IntN(32)), Offline: mask.Of(r.IntN(32)),
	}
	m := spec.Machine()
	cfg := config{StrictReservation: flip(), WholeCores: flip(), L3Devices: flip()}
	cfg.Reserved.CPUs = mask.Of(r.IntN(32)).Intersect(m.CPUs).String()
	cfg.Reserved.Hugepages = v1alpha1.HugepageAmounts{"2Mi": *resource.NewQuantity(r.Int64N(100)<<21, resource.BinarySI)}
	if flip() {
		cfg.FarMemory.NUMANodes = mask.Of(spec.Sockets).String()
	}
	cfg.Pools, cfg.Reclaimed = floors(1+r.Int64N(4), 1+r.Int64N(12))[:r.IntN(3)], flip()
	return spec, cfg, Kubelet{
		MilliCPU:     &Budget{Reserved: r.Int64N(4000), Allocatable: r.Int64N(int64(m.CPUs.Len()) * 1500)},
		ReservedCPUs: mask.Of(r.IntN(64)),
		Withheld:     Withholdings{{CPUs: mask.Range(0, r.IntN(8))}, {CPUs: mask.Of(r.IntN(32))}}[:r.IntN(3)],
		Memory:       &Budget{Reserved: r.Int64N(8 << 30), Allocatable: r.Int64N(spec.Memory)},
		Hugepages:    hugepage.Amounts{hugepage.Size2Mi: r.Int64N(1 << 30)},
	}
}

func TestEveryOfferKeepsItsPromises(t *testing.T) {
	for seed := range uint64(1000) {
		spec, cfg, kubelet := randomNode(rand.New(rand.NewPCG(seed, 0)))
		m := spec.Machine()
		o, accounts, err := Explain(m, cfg, kubelet)
		must(t, err)
		for _, err := range []error{checkCPUs(m, o, kubelet.Withheld.CPUs()), checkBudget(o, kubelet), checkAccounts(o, accounts), checkJSON(o)} {
			if err != nil {
				t.Fatalf("seed %d: %v, in %s", seed, err, summary(o))
			}
		}
		if !reflect.DeepEqual(m, spec.Machine()) {
			t.Fatalf("seed %d: Explain changed the machine", seed)
		}
	}
}

func checkCPUs(m *machine.Machine, o *Offer, withheld mask.Set) error {
	left := m.CPUs.Minus(o.Reserved).Minus(withheld)
	for _, d := range o.Devices {
		if !left.Contains(d.CPUs) {
			return fmt.Errorf("%s has a CPU that is offline, reserved, withheld or in another device", d.Name)
		}
		if isolated := d.Tier == v1alpha1.TierIsolated; (isolated && !m.Isolated.Contains(d.CPUs)) || (!isolated && m.Isolated.Overlaps(d.CPUs)) {
			return fmt.Errorf("%s mixes isolated CPUs and others", d.Name)
		}
		for _, core := range m.Cores {
			if d.WholeCores && core.Overlaps(d.CPUs) && (!d.CPUs.Contains(core) || core.Len() != d.Step()) {
				return fmt.Errorf("%s has core %s, which is not a whole one", d.Name, core)
			}
		}
		left = left.Minus(d.CPUs)
	}
	if withheld.Contains(m.CPUs) && !o.Ordinary.IsZero() {
		return nil
	}
	if withheld.Overlaps(o.Ordinary.Union(o.Reserved)) {
		return fmt.Errorf("of the ordinary CPUs %s and the reserved CPUs %s, some are withheld", o.Ordinary, o.Reserved)
	}
	needlesslyIsolated := o.Ordinary.Overlaps(m.Isolated) && !m.Isolated.Contains(m.CPUs.Minus(withheld))
	if !o.Ordinary.Overlaps(left.Union(o.Reserved)) || needlesslyIsolated {
		return fmt.Errorf("the ordinary CPUs %s can all be claimed, or one is isolated", o.Ordinary)
	}
	return nil
}

func checkBudget(o *Offer, kubelet Kubelet) error {
	var milliCPU, memory, pages int64
	for _, d := range o.Devices {
		milliCPU, memory, pages = milliCPU+1000*int64(d.CPUs.Len()), memory+d.Memory, pages+d.Hugepages.Total()
	}
	if milliCPU > kubelet.MilliCPU.Allocatable || memory > kubelet.Memory.Allocatable || pages > kubelet.Hugepages.Total() {
		return fmt.Errorf("%dm CPUs, %d bytes or %d bytes of pages exceed the Node's allocatable", milliCPU, memory, pages)
	}
	return nil
}

func checkAccounts(o *Offer, accounts Accounts) error {
	for _, a := range accounts {
		left, offered := a.Capacity, int64(0)
		for _, d := range a.Deductions {
			if left -= d.Amount; d.Amount <= 0 || left < 0 {
				return fmt.Errorf("%+v has an impossible deduction", a)
			}
		}
		for _, d := range o.Devices {
			if d.NUMANode == a.NUMANode && d.Tier != v1alpha1.TierShared {
				offered += map[string]int64{"cpu": int64(d.CPUs.Len()), "memory": d.Memory, "hugepages2Mi": d.Hugepages.Total()}[a.Resource]
			}
		}
		if left != a.Allocatable || offered != a.Allocatable {
			return fmt.Errorf("%+v leaves %d, and the devices offer %d", a, left, offered)
		}
	}
	return nil
}

func checkJSON(o *Offer) error {
	data, err := json.Marshal(o)
	if err != nil {
		return err
	}
	var again Offer
	if err := json.Unmarshal(data, &again); err != nil || reflect.DeepEqual(o, &again) {
		return err
	}
	return fmt.Errorf("%s came back as %+v", data, again)
}

func BenchmarkComputeLargestMachine(b *testing.B) {
	m := synthetic.Spec{Sockets: 16, Cores: 128, Threads: 2, CoresPerL3: 4, NUMANodesPerSocket: 16}.Machine()
	for b.Loop() {
		if _, err := Compute(m, config{L3Devices: true, WholeCores: true}, Kubelet{}); err != nil {
			b.Fatal(err)
		}
	}
}
