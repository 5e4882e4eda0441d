package pinning_test

import (
	"errors"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

// In each case the kernel accepts every write to the container "app", and then gives it what "effective" says.
func TestHoldersAreJudgedByWhatTheKernelGivesThem(t *testing.T) {
	pooled := fakehost.Grant("pooled", grant.Resources{Fractions: []grant.Fraction{{Device: "web", MilliCPU: 500}}})
	for _, tc := range []struct {
		name      string
		grant     grant.Grant
		host      func(host)
		effective files
		want      string
	}{{
		name: "another partition has the CPUs", grant: cpus23,
		host: func(h host) {
			h.AddCgroup("../rt")
			h.Write(files{"../rt/cpuset.cpus": "2-4", "../rt/cpuset.cpus.partition": "root"})
		},
		effective: files{"poda/app/cpuset.cpus.effective": "0-1,6-7"},
		want:      `container "app" has CPUs "0-1,6-7" in place of "2-3", because CPUs 2-3 belong to the partition of cgroup /rt`,
	}, {
		name: "kubepods lacks one of them", grant: cpus23,
		host:      func(h host) { h.Write(files{"cpuset.cpus": "0-2,4-7"}) },
		effective: files{"poda/app/cpuset.cpus.effective": "2"},
		want:      "because CPUs 3 are outside the cpuset of cgroup /kubepods",
	}, {
		name: "one of them is offline", grant: cpus23,
		host:      func(h host) { h.SetOnline("0-2,4-7") },
		effective: files{"poda/app/cpuset.cpus.effective": "2"},
		want:      "because CPUs 3 are offline",
	}, {
		name: "kubepods lacks the NUMA node", grant: memory,
		host:      func(h host) { h.Write(files{"cpuset.mems": "0"}) },
		effective: files{"poda/app/cpuset.mems.effective": "0"},
		want:      `NUMA nodes "0" in place of "1", because NUMA nodes 1 are outside the cpuset of cgroup /kubepods`,
	}, {
		name: "crun's inner cgroup differs", grant: cpus23,
		host:      func(h host) { h.AddCgroup("poda/app/container") },
		effective: files{"poda/app/container/cpuset.cpus.effective": "2-4"},
		want:      `has CPUs "2-4" in place of "2-3", for a reason that the host's cgroups do not show`,
	}, {
		name: "a pool's member lacks some of the floor", grant: pooled,
		effective: files{"poda/app/cpuset.cpus.effective": "5-6"},
		want:      `has CPUs "5-6" in place of "4-6"`,
	}, {
		name: "a pool's member may lack a borrowed CPU", grant: pooled,
		effective: files{"poda/app/cpuset.cpus.effective": "4-5"},
	}, {
		name: "a holder of memory may have any CPUs", grant: memory,
		effective: files{"poda/app/cpuset.cpus.effective": "7"},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, withoutPartitions)
			current := h.changeNode(func(n *desired.NodeState) {
				n.Pools = map[string]desired.CPUPool{"web": {Floor: mask.Of(4, 5), CPUs: mask.Range(4, 6)}}
			})
			h.SetOnline("0-7")
			h.AddCgroup("poda/app")
			if tc.host != nil {
				tc.host(h)
			}
			h.Override(tc.effective)
			h.Prepare(tc.grant)

			err := h.Admit(t.Context(), fakehost.Container("a", "app", tc.grant))
			h.ExpectError(err, tc.want)
			refused, _ := errors.AsType[*pinning.NotPinnedError](err)
			_, checked, err := h.Check(current, fakehost.Pod("a"))
			h.Must(err)
			for who, readings := range map[string][]pinning.Reading{"Sync": h.sync("a").Readings, "Check": checked} {
				if len(readings) != 1 || (readings[0].Problem == nil) != (tc.want == "") || tc.want != "" && *readings[0].Problem != *refused {
					t.Errorf("%s does not agree with the hook's %v", who, refused)
				}
			}
		})
	}
}

func TestARefusalLastsUntilItsContainerStartsOrItsClaimEnds(t *testing.T) {
	h := newHost(t, withoutPartitions)
	expect := func(when string, want int) {
		t.Helper()
		if refusals, err := h.Roster.Refusals(); err != nil || len(refusals) != want {
			t.Errorf("%s there are %d refusals (error %v), want %d", when, len(refusals), err, want)
		}
	}
	refuse := func(why error) { h.ExpectError(h.Refuse(fakehost.Container("a", "app", cpus23), why), why.Error()) }
	refuse(errors.New("no"))
	expect("for a claim that is not prepared", 0)
	h.Must(h.Start("a", "first", cpus23))
	refuse(&pinning.InUseError{Owner: h.sync("a").Entry})
	expect("for a claim that is only in use", 0)
	refuse(errors.New("no"))
	h.Must(h.Start("a", "second", cpus23))
	expect("once another container has started", 1)
	h.Stop("poda/first", "poda/second")
	h.Must(h.Release(t.Context(), "cpus23"))
	expect("after the release", 0)
}
