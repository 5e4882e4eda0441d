package transition

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
)

// testMachine has NUMA nodes with CPUs 0-3 and 4-7, and two CPUs to a cache.
var testMachine = synthetic.Spec{
	Sockets: 2, Cores: 4, Threads: 1, CoresPerL3: 2, NUMANodesPerSocket: 1, Memory: 8 << 30,
	Hugepages: hugepage.Amounts{hugepage.Size1Gi: 2 << 30},
}.Machine()

func offerOf(t *testing.T, cfg v1alpha1.NodeConfig) *offer.Offer {
	t.Helper()
	offer, err := offer.Compute(testMachine, cfg, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	return offer
}

func reserving(cpus string) v1alpha1.NodeConfig {
	return v1alpha1.NodeConfig{Reserved: v1alpha1.Reserved{CPUs: cpus}}
}

// pooling returns a config with CPU pools on NUMA node 1. Each argument describes a pool: "aa" is
// the pool a with a floor of two CPUs.
func pooling(floors ...string) (cfg v1alpha1.NodeConfig) {
	for _, floor := range floors {
		cfg.Pools = append(cfg.Pools, v1alpha1.CPUPool{Name: floor[:1], CPUsPerNUMANode: int64(len(floor)), NUMANodes: "1"})
	}
	return cfg
}

// summary lists the CPUs of each published device, and then the retiring devices in parentheses.
func summary(s State) string {
	var parts []string
	for _, d := range s.Offer.Devices {
		if !d.CPUs.IsZero() {
			parts = append(parts, d.CPUs.String())
		}
	}
	for _, d := range s.Retiring {
		parts = append(parts, fmt.Sprintf("(%s %s)", d.Name, d.CPUs))
	}
	return strings.Join(parts, " ")
}

func TestNext(t *testing.T) {
	holding := func(device, cpus string) Usage {
		return Usage{Held: map[string]mask.Set{device: mask.MustParse(cpus)}, Allocated: map[string]Load{device: {Claims: 1}}}
	}
	unprepared := func(device string, cpus int) Usage {
		return Usage{Allocated: map[string]Load{device: {Claims: 1, UnpreparedCPUs: cpus}}}
	}
	sharing := func(milliCPU int64) Usage {
		return Usage{Allocated: map[string]Load{"numa1-pool-a": {Claims: 1, MilliCPU: milliCPU}}}
	}
	for _, tc := range []struct {
		name                     string
		from, to                 v1alpha1.NodeConfig
		usage                    Usage
		atOnce, settled, waiting string
	}{{
		name: "a device gains CPUs at once",
		from: reserving("0-1"), to: reserving("0"), usage: holding("numa0", "2"),
		atOnce: "1-3 4-7", settled: "1-3 4-7",
	}, {
		name: "a device loses CPUs at once, but keeps them for late claims",
		from: reserving("0"), to: reserving("0-1"), usage: unprepared("numa0", 2),
		atOnce: "2-3 4-7 (numa0 1)", settled: "2-3 4-7",
	}, {
		name: "an unprepared claim keeps the CPUs that it needs",
		from: reserving("0"), to: reserving("0-1"), usage: unprepared("numa0", 3),
		atOnce: "2-3 4-7 (numa0 1)", settled: "2-3 4-7 (numa0 1)",
	}, {
		name: "ordinary pods keep their CPU while the next one is held",
		from: reserving("0"), to: reserving("4"), usage: holding("numa1", "4"),
		atOnce: "1-3 5-7 (numa1 4)", settled: "1-3 5-7", waiting: "reserved CPUs 4 stay",
	}, {
		name: "ordinary pods keep no more than they had",
		from: reserving("0"), to: v1alpha1.NodeConfig{L3Devices: true, Reserved: v1alpha1.Reserved{CPUs: "4"}}, usage: holding("numa1", "4"),
		atOnce: "(numa0 1-3) (numa1 4-7)", settled: "1 2-3 (numa1 4-7)", waiting: "does not offer CPUs 0 yet",
	}, {
		name: "a split waits for the claims of that device only",
		from: reserving("0"), to: v1alpha1.NodeConfig{L3Devices: true}, usage: holding("numa0", "1"),
		atOnce: "(numa0 1-3) (numa1 4-7)", settled: "4-5 6-7 (numa0 1-3)", waiting: "device numa0 takes no new claims",
	}, {
		name: "a floor is a loss of free CPUs",
		from: reserving("0"), to: pooling("aa"), usage: holding("numa1", "4"),
		atOnce: "1-3 4-5 (numa1 6-7)", settled: "1-3 4-5 6-7",
	}, {
		name: "a floor waits for a held CPU",
		from: reserving("0"), to: pooling("aa"), usage: holding("numa1", "7"),
		atOnce: "1-3 4-5 (numa1 6-7)", settled: "1-3 4-5 6", waiting: "numa1-pool-a does not offer CPUs 7 yet",
	}, {
		name: "a floor waits for a promised CPU",
		from: reserving("0"), to: pooling("aa"), usage: unprepared("numa1", 3),
		atOnce: "1-3 4-5 (numa1 6-7)", settled: "1-3 4-5 (numa1 6-7)", waiting: "numa1-pool-a does not offer CPUs 6-7 yet",
	}, {
		name: "a cache that a floor takes all of keeps only what is held",
		from: v1alpha1.NodeConfig{L3Devices: true}, to: v1alpha1.NodeConfig{L3Devices: true, Pools: pooling("aa").Pools}, usage: holding("numa1-l3-3", "7"),
		atOnce: "1 2-3 4-5 (numa1-l3-3 6-7)", settled: "1 2-3 4-5 6 (numa1-l3-3 7)", waiting: "does not offer CPUs 7 yet",
	}, {
		name: "a removed pool keeps its floor for its claims",
		from: pooling("aa"), to: reserving("0"), usage: sharing(100),
		atOnce: "1-3 4-5 (numa1-pool-a 6-7)", settled: "1-3 4-5 (numa1-pool-a 6-7)", waiting: "numa1-pool-a takes no new claims",
	}, {
		name: "a pool shrinks if its claims fit",
		from: pooling("aa"), to: pooling("a"), usage: sharing(1000),
		atOnce: "1-3 4-5 7 (numa1-pool-a 6)", settled: "1-3 4-6 7",
	}, {
		name: "a pool waits to shrink until its claims fit",
		from: pooling("aa"), to: pooling("a"), usage: sharing(1001),
		atOnce: "1-3 4-5 7 (numa1-pool-a 6)", settled: "1-3 4-5 7 (numa1-pool-a 6)", waiting: "keeps CPUs 6 until its claims fit",
	}, {
		name: "pools trade places at once",
		from: pooling("a", "bb"), to: pooling("bb", "a"), usage: sharing(1000),
		atOnce: "1-3 4 6-7 5", settled: "1-3 4 6-7 5",
	}, {
		name: "a role waits for the claims of the device",
		from: reserving("0"), to: v1alpha1.NodeConfig{Roles: []v1alpha1.Role{{Name: "storage", NUMANodes: "0-1"}}}, usage: holding("numa1", "4"),
		atOnce: "(numa0 1-3) (numa1 4-7)", settled: "1-3 (numa1 4-7)", waiting: "device numa1 takes no new claims",
	}, {
		name: "idle time goes without retiring",
		from: v1alpha1.NodeConfig{Reclaimed: true}, to: reserving("0"), usage: unprepared("numa0-reclaimed", 0),
		atOnce: "1-3 4-7", settled: "1-3 4-7",
	}} {
		t.Run(tc.name, func(t *testing.T) {
			from, target := offerOf(t, tc.from), offerOf(t, tc.to)
			state := Next(State{Offer: from}, target, testMachine, tc.usage)
			if got := summary(state); got != tc.atOnce {
				t.Errorf("at once: %s, want %s", got, tc.atOnce)
			}
			if got, want := summary(Next(state, from, testMachine, tc.usage)), summary(State{Offer: from}); !strings.HasPrefix(got, want) {
				t.Errorf("after undoing the change: %s, want %s", got, want)
			}
			tc.usage.Settled = true
			state = Next(state, target, testMachine, tc.usage)
			if got := summary(state); got != tc.settled {
				t.Errorf("once settled: %s, want %s", got, tc.settled)
			}
			if got := strings.Join(state.Waiting(target, tc.usage), "; "); !strings.Contains(got, tc.waiting) || (got == "") != (tc.waiting == "") {
				t.Errorf("waiting for %q, want %q", got, tc.waiting)
			}
			if got, want := summary(Next(state, target, testMachine, Usage{Settled: true})), summary(State{Offer: target}); got != want {
				t.Errorf("without claims: %s, want %s", got, want)
			}
		})
	}
}

func TestResizeTakesNothingFromAClaim(t *testing.T) {
	offered := offerOf(t, v1alpha1.NodeConfig{Reserved: v1alpha1.Reserved{
		HugepagesPerNUMANode: map[int]v1alpha1.HugepageAmounts{1: {"1Gi": resource.MustParse("1Gi")}},
	}})
	onePage := Load{Hugepages: hugepage.Amounts{hugepage.Size1Gi: 1 << 30}}
	for _, tc := range []struct {
		name   string
		node   int
		load   Load
		wanted int64
		want   []int64
	}{
		{"an idle pool shrinks", 0, Load{}, 0, []int64{0}},
		{"claimed pages stay", 0, onePage, 0, []int64{1}},
		{"reserved pages beside claimed ones stay", 1, onePage, 0, nil},
		{"a pool grows into free memory", 0, Load{Memory: 512 << 20}, 4, []int64{3}},
		{"claimed memory stays", 0, Load{Memory: 1 << 30}, 4, nil},
	} {
		var got []int64
		usage := Usage{Allocated: map[string]Load{offer.MemoryDeviceName(tc.node): tc.load}, Settled: true}
		for _, pool := range Resize([]offer.HugepagePool{{NUMANode: tc.node, Size: hugepage.Size1Gi, Pages: tc.wanted}}, testMachine, offered, usage) {
			got = append(got, pool.Pages)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", tc.name, got, tc.want)
		}
	}
}
