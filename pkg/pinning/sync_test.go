package pinning_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

// In each case the container "app" of pod "a" has started with the grants, and has been synced.
func TestSyncMakesTheChangesThatCheckAnnounces(t *testing.T) {
	for _, tc := range []struct {
		name   string
		grants grant.Set
		change func(host)
		// want has every file that must be written.
		want files
	}{{
		name:   "a pod that has its values is not written",
		grants: grant.Set{cpus23, memory, hugepages},
		change: func(host) {},
	}, {
		name:   "a new claim costs an ordinary pod one write",
		change: func(h host) { h.changeNode(func(n *desired.NodeState) { n.Unclaimed = mask.Of(0, 1) }) },
		want:   files{"poda/cpuset.cpus": "0-1"},
	}, {
		name:   "a new claim costs a pod with CPUs one write",
		grants: grant.Set{cpus23},
		change: func(h host) { h.changeNode(func(n *desired.NodeState) { n.Unclaimed = mask.Of(0, 1) }) },
		want:   files{"poda/cpuset.cpus": "0-3"},
	}, {
		name:   "what the kubelet overwrites in a resize is repaired",
		grants: grant.Set{cpus23, hugepages},
		change: func(h host) { h.Write(files{"poda/hugetlb.2MB.max": "0", "poda/app/cpu.max": "100000 100000"}) },
		want:   files{"poda/hugetlb.2MB.max": "4194304", "poda/app/cpu.max": "max"},
	}, {
		name:   "a new sidecar is kept off the held CPUs",
		grants: grant.Set{cpus23},
		change: func(h host) { h.AddCgroup("poda/sidecar") },
		want:   files{"poda/sidecar/cpuset.cpus": "0-1,4-7"},
	}, {
		name:   "a partition that has turned invalid is made again",
		grants: grant.Set{cpus23},
		change: func(h host) { h.Write(files{"poda/app/cpuset.cpus.partition": "root invalid (no CPUs)"}) },
		want:   files{"poda/app/cpuset.cpus.partition": "root"},
	}, {
		name:   "a squeeze rations reclaimed time",
		grants: grant.Set{reclaimed},
		change: func(h host) { h.changeNode(squeeze) },
		want:   files{"poda/app/cpu.max": "25000 99999"},
	}, {
		name:   "the end of a squeeze restores the kubelet's quota",
		grants: grant.Set{reclaimed},
		change: func(h host) {
			h.Write(files{"poda/app/cpu.max": "200000 100000"})
			h.changeNode(squeeze)
			h.sync("a")
			h.Must(h.Roster.SetNodeState(node))
		},
		want: files{"poda/app/cpu.max": "200000 100000"},
	}, {
		name:   "an ordinary container makes an idle pod compete again",
		grants: grant.Set{reclaimed},
		change: func(h host) { h.AddCgroup("poda/service") },
		want:   files{"poda/cpu.idle": "0", "poda/app/cpu.idle": "1", "poda/service/cpuset.cpus": "0-7"},
	}, {
		name:   "a pod that has ended is no error",
		grants: grant.Set{cpus23},
		change: func(h host) { h.Remove("poda") },
	}} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, withPartitions)
			h.Must(h.Start("a", "app", tc.grants...))
			h.sync("a")
			tc.change(h)

			current, err := h.Roster.NodeState()
			h.Must(err)
			announced, _, err := h.Check(current, fakehost.Pod("a"))
			h.Must(err)
			outcome := h.sync("a")
			var made []cgroup.Change
			for _, applied := range outcome.Cgroups {
				made = append(made, applied.Changes...)
			}
			for _, fence := range outcome.Fences {
				if fence.Created {
					made = append(made, fence.Change())
				}
			}
			if !slices.Equal(announced, made) || len(made) != len(tc.want) {
				t.Errorf("Check announced %v, and Sync made %v; want %v", announced, made, tc.want)
			}
			h.Expect(tc.want)
		})
	}
}

func TestSyncReportsTheFenceInForce(t *testing.T) {
	for _, tc := range []struct {
		name       string
		partitions bool
		change     func(host)
		want       desired.Partition
		obstacle   string
	}{
		{"a holder is a partition", withPartitions, func(host) {}, desired.PartitionRoot, ""},
		{"an old kernel has none", withoutPartitions, func(host) {}, "", "before Linux 6.7"},
		{"a node in a container has none", withPartitions, func(h host) { h.Write(files{"../cpuset.cpus.partition": "member"}) }, "", "as in kind"},
		{"turning partitions off dissolves one", withPartitions, func(h host) {
			h.changeNode(func(n *desired.NodeState) { n.NoPartitions = true })
		}, "", "turned off"},
		{"the kernel's refusal is passed on", withPartitions, func(h host) { h.ignoreWrites("poda/app/cpuset.cpus.partition") }, "", "the kernel refused"},
		{"a partition returns when a sharing container has ended", withPartitions, func(h host) {
			h.Must(h.Start("a", "second", cpus23))
			h.Stop("poda/second")
		}, desired.PartitionRoot, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, tc.partitions)
			h.Must(h.Start("a", "app", cpus23))
			tc.change(h)
			fences := h.sync("a").Fences
			if len(fences) != 1 {
				t.Fatalf("got %d fences", len(fences))
			}
			if got := fences[0]; got.Partition != tc.want || !strings.Contains(got.Obstacle, tc.obstacle) || (got.Obstacle == "") != (tc.obstacle == "") {
				t.Errorf("got %q (%s), want %q (%s)", got.Partition, got.Obstacle, tc.want, tc.obstacle)
			}
			if listed, err := h.Cgroups.Exclusive("/kubepods"); err != nil || listed.IsZero() != (tc.want == "") {
				t.Errorf("kubepods lists %q as exclusive (error %v)", listed, err)
			}
		})
	}
}

func TestSyncWritesContainersBeforeTheirPodAndGoesOnPastAFailure(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.Must(h.Start("a", "app", cpus23))
	h.Remove("poda/app/cpuset.cpus")
	h.Write(files{"poda/cpuset.cpus": ""})
	outcome, err := h.Sync(t.Context(), fakehost.Pod("a"))
	h.ExpectError(err, "cpuset.cpus")
	h.Expect(files{"poda/cpuset.cpus": "0-3,6-7"})
	if n := len(outcome.Cgroups); n != 3 || outcome.Cgroups[n-1].Path != fakehost.Pod("a").Path {
		t.Errorf("the outcome has %d cgroups, or the pod's is not the last", n)
	}
}

func TestSizeChangesOnlyWithAResize(t *testing.T) {
	for _, resize := range []files{nil, {"poda/cpu.weight": "79"}, {"poda/memory.max": "4096"}, {"poda/cpu.max": "300000 100000"}} {
		h := newHost(t, withoutPartitions)
		h.Write(files{"poda/cpu.max": "200000 100000"})
		h.Must(h.Start("a", "app", cpus23))
		before := h.sync("a").Size
		h.Write(resize)
		during, after := h.sync("a").Size, h.sync("a").Size
		if (before == during) != (resize == nil) || during != after {
			t.Errorf("with %v the size went from %+v to %+v, and then to %+v", resize, before, during, after)
		}
	}
}

func TestSyncReportsAMemoryLimitAboveTheClaim(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.Must(h.Start("a", "app", memory))
	if got := h.sync("a").MemoryOverrun; got != "" {
		t.Errorf("with the claim as its limit: %s", got)
	}
	h.Write(files{"poda/app/memory.max": "2147483648"})
	if got := h.sync("a").MemoryOverrun; !strings.Contains(got, "may use 2048Mi of memory but claims 1024Mi") {
		t.Errorf("with twice that: %q", got)
	}
}

func TestWritersWaitForTheRostersLock(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.lock()
	for name, write := range map[string]func(context.Context) error{
		"Admit":   func(ctx context.Context) error { return h.Admit(ctx, fakehost.Container("a", "app", cpus23)) },
		"Adopt":   func(ctx context.Context) error { return h.Adopt(ctx, nil) },
		"Release": func(ctx context.Context) error { return h.Release(ctx, "cpus23") },
		"Sync":    func(ctx context.Context) error { _, err := h.Sync(ctx, fakehost.Pod("a")); return err },
		"Tidy":    func(ctx context.Context) error { return h.Tidy(ctx) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		if err := write(ctx); err == nil || !strings.Contains(err.Error(), "deadline exceeded") {
			t.Errorf("%s returned %v", name, err)
		}
		cancel()
	}
}

func TestMigrateSetsOnlyTheMemoryOfOrdinaryPodsAndNeedsNoLock(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.Must(h.Start("a", "app", memory))
	protected := h.changeNode(protectMemory)
	h.lock()
	h.Migrate(protected, fakehost.Pod("a"))
	h.Migrate(protected, fakehost.Pod("b"))
	h.Expect(files{"poda/cpuset.mems": "", "podb/cpuset.mems": "0", "podb/cpuset.cpus": ""})
}

func TestConfineNewFollowsAClaimThatIsPreparedMeanwhile(t *testing.T) {
	h, current := newHost(t, withoutPartitions), node
	h.lock()
	h.Must(h.ConfineNew(fakehost.Pod("a"), func() desired.NodeState {
		defer func() { current.Unclaimed = mask.Of(0, 1) }()
		return current
	}))
	h.Expect(files{"poda/cpuset.cpus": "0-1"})
}

func TestContainerValuesStoresNothing(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.lock()
	values, err := h.ContainerValues(node, fakehost.Pod("a"), desired.Container{Name: "app", Grants: grant.Set{cpus23, hugepages}})
	if err != nil || values.CPUs != cpus23.CPUs {
		t.Errorf("got %+v, %v", values, err)
	}
	h.expectEntries()
	h.Expect(files{"poda/cpuset.cpus": "", "poda/hugetlb.2MB.max": "0"})
}

func TestTidyRemovesWhatEndedPodsLeaveBehind(t *testing.T) {
	h := newHost(t, withPartitions)
	h.Must(h.Start("a", "app", cpus23))
	h.Must(h.Start("b", "app", cpus45))
	h.AddCgroup("burstable")
	h.Write(files{"burstable/cpuset.cpus.exclusive": "6", "cpuset.cpus.exclusive": "2-6"})
	h.Remove("podb")

	stale, err := h.StaleExclusive()
	if err != nil || len(stale) != 2 || stale[0].Path != "/kubepods/burstable" || stale[1].CPUs != mask.Range(4, 6) {
		t.Errorf("got %v, %v; want CPU 6 in burstable, and then 4-6 in kubepods", stale, err)
	}
	h.DamageEntry("b")
	h.ExpectError(h.Tidy(t.Context()), "decode")
	h.Expect(files{"cpuset.cpus.exclusive": "2-6"})

	h.Must(h.Tidy(t.Context(), "b"))
	h.expectEntries("a")
	h.Expect(files{"burstable/cpuset.cpus.exclusive": "", "cpuset.cpus.exclusive": "2-3", "poda/app/cpuset.cpus.partition": "root"})
}

func TestResetGivesEveryPodTheWholeMachine(t *testing.T) {
	h := newHost(t, withPartitions)
	h.AddPod("ended")
	h.Stop("podended")
	h.Remove("podended/cpuset.cpus")
	h.Write(files{
		"../cpuset.mems.effective": "0-1", "cpuset.cpus.exclusive": "2-3",
		"poda/cpuset.cpus": "0-1", "poda/cpuset.mems": "0", "podb/cpuset.cpus": "0-1",
	})
	h.Must(h.Reset(t.Context(), node.Online))
	h.Expect(files{
		"cpuset.cpus.exclusive": "",
		"poda/cpuset.cpus":      "", "poda/cpuset.mems": "0-1", "podb/cpuset.cpus": "", "podb/cpuset.mems": "",
	})
}

func TestResetGivesBestEffortPodsTheirWeightBack(t *testing.T) {
	h := fakehost.New(t, true)
	h.AddCgroup("besteffort")
	h.AddCgroup("besteffort/poda")
	h.AddPod("b")
	h.Must(h.Roster.SetNodeState(desired.NodeState{BestEffortWeight: 100}))
	h.Must(h.Reset(t.Context(), mask.Of(0, 1)))
	h.Expect(files{"besteffort/poda/cpu.weight": "1", "podb/cpu.weight": "100"})
}
