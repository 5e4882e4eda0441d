package desired

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

func TestBestEffortPodsOutweighIdleOnesOnlyWhileTheNodeReclaims(t *testing.T) {
	batch := grantOf("batch", grant.Resources{Fractions: []grant.Fraction{{Reclaimed: true, MilliCPU: 1000, CPUs: list("0-3")}}})
	node := NodeState{Online: list("0-7"), Unclaimed: list("0-3")}
	for _, step := range []struct {
		reclaiming bool
		want       int64
	}{{false, 0}, {true, 100}, {false, 1}, {false, 1}} {
		node.BestEffortWeight = NextBestEffortWeight(node.BestEffortWeight, step.reclaiming)
		for name, pod := range map[string]Pod{"ordinary": {}, "holder": podOf(grant.Set{cpuOnly})} {
			if got := For(node, pod).Pod.Priority; got != (Priority{}) {
				t.Errorf("%+v: the %s pod of another class has %+v", step, name, got)
			}
			if pod.BestEffort = true; For(node, pod).Pod.Priority != (Priority{Weight: step.want, WasIdle: step.want > 0}) {
				t.Errorf("%+v: the %s pod has %+v", step, name, For(node, pod).Pod.Priority)
			}
		}
		idle, mixed := podOf(grant.Set{batch}), podOf(grant.Set{batch}, nil, nil)
		idle.BestEffort, mixed.BestEffort, mixed.SpecWeight = true, true, 1
		if got := For(node, idle).Pod.Priority; got != (Priority{Idle: true}) {
			t.Errorf("%+v: the reclaimed pod has %+v", step, got)
		}
		if got := For(node, mixed).Pod.Priority.Weight; got != max(1, step.want) {
			t.Errorf("%+v: the reclaimed pod with a sidecar has the weight %d", step, got)
		}
	}
}

func TestForOnSharedCPUs(t *testing.T) {
	// The pool has borrowed CPU 13. Claims hold 2-9.
	pooled := NodeState{Online: list("0-15"), Unclaimed: list("0-1,10-12"), Pools: map[string]CPUPool{"web": {Floor: list("14-15"), CPUs: list("13-15")}}}
	with := func(change func(*NodeState)) NodeState {
		n := pooled
		change(&n)
		return n
	}
	fraction := func(f grant.Fraction) grant.Grant {
		return grantOf(f.Device, grant.Resources{Fractions: []grant.Fraction{f}})
	}
	web := fraction(grant.Fraction{Device: "web", NUMANode: 1, MilliCPU: 500})
	batch := fraction(grant.Fraction{Device: "batch", NUMANode: 1, Reclaimed: true, MilliCPU: 2000, CPUs: list("8-15")})
	limitedBatch := podOf(grant.Set{batch})
	limitedBatch.Containers[0].SpecQuota = 3000
	idlePod, free := Values{CPUs: list("0-1,10-15"), Priority: Priority{Idle: true}}, Ration{Spec: Unlimited}
	weighty := func(pod Pod) Pod {
		pod.SpecWeight = 313
		return pod
	}
	closed := with(func(n *NodeState) { n.PodMems, n.AllMems = map[string]mask.Set{"": list("0")}, list("0-1") })
	agents := with(func(n *NodeState) { n.Agents, n.AgentCPUs = []string{"a", "b"}, list("0") })

	for _, tc := range []struct {
		name string
		node NodeState
		pod  Pod
		want PodState
	}{{
		name: "a pool's member runs on what it has borrowed too, and its sidecar on none of it",
		node: pooled, pod: podOf(grant.Set{web}, nil),
		want: PodState{
			Pod:        Values{CPUs: list("0-1,10-15"), Priority: Priority{Weight: 20}},
			Containers: []Values{{CPUs: list("13-15"), Priority: Priority{Weight: 20}}, {CPUs: list("0-12")}},
		},
	}, {
		name: "beside exclusive CPUs it gets the union, unthrottled",
		node: pooled, pod: podOf(grant.Set{web, cpuOnly}),
		want: PodState{
			Pod:        Values{CPUs: list("0-1,6-7,10-15"), Unthrottled: true, Priority: Priority{Weight: 100}},
			Containers: []Values{{CPUs: list("6-7,13-15"), Unthrottled: true, Priority: Priority{Weight: 100}}},
		},
	}, {
		name: "a member of a pool that has no CPUs runs with ordinary pods",
		node: with(func(n *NodeState) { n.Pools = nil }), pod: podOf(grant.Set{web}),
		want: PodState{
			Pod:        Values{CPUs: pooled.Unclaimed, Priority: Priority{Weight: 20}},
			Containers: []Values{{CPUs: pooled.Unclaimed, Priority: Priority{Weight: 20}}},
		},
	}, {
		name: "reclaimed time is idle, on every unheld CPU of its NUMA node",
		node: pooled, pod: podOf(grant.Set{batch}),
		want: PodState{Pod: idlePod, Containers: []Values{{CPUs: list("10-15"), Priority: Priority{Weight: 80, WasIdle: true}, Ration: free}}},
	}, {
		name: "a squeeze gives it a part of its claim, and remembers its own quota",
		node: with(func(n *NodeState) { n.Rations = map[int]int64{1: 250} }), pod: limitedBatch,
		want: PodState{Pod: idlePod, Containers: []Values{{CPUs: list("10-15"), Priority: Priority{Weight: 80, WasIdle: true}, Ration: Ration{Squeezed: 500, Spec: 3000}}}},
	}, {
		name: "the hardest squeeze leaves it alive",
		node: with(func(n *NodeState) { n.Rations = map[int]int64{1: 0} }), pod: podOf(grant.Set{batch}),
		want: PodState{Pod: idlePod, Containers: []Values{{CPUs: list("10-15"), Priority: Priority{Weight: 80, WasIdle: true}, Ration: Ration{Squeezed: 10, Spec: Unlimited}}}},
	}, {
		name: "a squeeze on another NUMA node passes it by",
		node: with(func(n *NodeState) { n.Rations = map[int]int64{0: 0} }), pod: podOf(grant.Set{batch}),
		want: PodState{Pod: idlePod, Containers: []Values{{CPUs: list("10-15"), Priority: Priority{Weight: 80, WasIdle: true}, Ration: free}}},
	}, {
		name: "in a pod that is not idle it stays out of pools",
		node: pooled, pod: podOf(grant.Set{batch}, grant.Set{cpuOnly}),
		want: PodState{
			Pod:        Values{CPUs: list("0-1,6-7,10-12"), Unthrottled: true, Priority: Priority{Weight: 80, WasIdle: true}},
			Containers: []Values{{CPUs: list("10-12"), Priority: Priority{Idle: true}, Ration: free}, {CPUs: list("6-7"), Unthrottled: true}},
		},
	}, {
		name: "a service beside a reclaimed sidecar keeps its priority",
		node: pooled, pod: weighty(podOf(grant.Set{batch}, nil, nil)),
		want: PodState{
			Pod:        Values{CPUs: pooled.Unclaimed, Priority: Priority{Weight: 313, WasIdle: true}},
			Containers: []Values{{CPUs: list("10-12"), Priority: Priority{Idle: true}, Ration: free}, {CPUs: list("0-12")}, {CPUs: list("0-12")}},
		},
	}, {
		name: "a service beside a small member of a pool keeps its priority",
		node: pooled, pod: weighty(podOf(grant.Set{web}, nil, nil)),
		want: PodState{
			Pod:        Values{CPUs: list("0-1,10-15"), Priority: Priority{Weight: 313}},
			Containers: []Values{{CPUs: list("13-15"), Priority: Priority{Weight: 20}}, {CPUs: list("0-12")}, {CPUs: list("0-12")}},
		},
	}, {
		name: "reclaimed time on a NUMA node that is all held is next to nothing elsewhere",
		node: NodeState{Online: pooled.Online, Unclaimed: list("0-1")}, pod: podOf(grant.Set{batch}),
		want: PodState{
			Pod:        Values{CPUs: list("0-1"), Priority: Priority{Idle: true}},
			Containers: []Values{{CPUs: list("0-1"), Priority: Priority{Weight: 80, WasIdle: true}, Ration: Ration{Squeezed: 10, Spec: Unlimited}}},
		},
	}, {
		name: "a pod that is not listed gets all NUMA nodes", node: closed, pod: Pod{UID: "other"}, want: PodState{Pod: Values{CPUs: pooled.Unclaimed, Mems: list("0-1")}},
	}, {
		name: "a pod's NUMA nodes apply to each container that claims no memory", node: closed, pod: podOf(grant.Set{cpuOnly}, nil),
		want: PodState{
			Pod:        Values{CPUs: list("0-1,6-7,10-12"), Mems: list("0"), Unthrottled: true},
			Containers: []Values{{CPUs: list("6-7"), Mems: list("0"), Unthrottled: true}, {CPUs: list("0-5,8-15"), Mems: list("0")}},
		},
	}, {
		name: "a node agent gets the reserved CPUs", node: agents, pod: Pod{UID: "b"}, want: PodState{Pod: Values{CPUs: list("0")}},
	}, {
		name: "other pods are no agents", node: agents, pod: Pod{UID: "c"}, want: PodState{Pod: Values{CPUs: pooled.Unclaimed}},
	}, {
		name: "protected memory is left to the container that claimed it",
		node: with(func(n *NodeState) {
			n.PodMems, n.AllMems, n.AlwaysMems = map[string]mask.Set{"": list("0,250")}, list("0-1,250"), list("250")
			n.ProtectMemory = true
		}),
		pod: podOf(grant.Set{grantOf("memory", grant.Resources{Mems: list("1"), Memory: mi})}, nil),
		want: PodState{
			Pod:        Values{CPUs: pooled.Unclaimed, Mems: list("0-1,250"), MemoryLow: mi},
			Containers: []Values{{Mems: list("1,250"), Memory: Bound{Default: mi}, NoSwap: true, MemoryLow: mi}, {Mems: list("0,250")}},
		},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, For(tc.node, tc.pod), cmp.Transformer("list", mask.Set.String), cmpopts.IgnoreFields(PodState{}, "Fences")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}

	if fence := For(pooled, podOf(grant.Set{web, cpuOnly})).Fences[0]; fence.Partition != "" || !strings.Contains(fence.Obstacle, "shared CPUs") {
		t.Errorf("a container with exclusive and pool CPUs has the fence %q (%s)", fence.Partition, fence.Obstacle)
	}
}
