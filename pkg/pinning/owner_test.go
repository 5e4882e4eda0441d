package pinning_test

import (
	"errors"
	"os"
	"testing"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

// In each case pod "a" has run with the claim cpus23, and then pod "b" asks for that claim and a free one.
func TestAClaimServesOnePodAtATime(t *testing.T) {
	const inUse = "claim default/cpus23 is in use by pod default/a"
	for _, tc := range []struct {
		name    string
		between func(host)
		wantErr string
	}{
		{"a running pod keeps its claim", func(host) {}, inUse},
		{"a pod keeps its claim while its container restarts", func(h host) { h.Remove("poda/app") }, inUse},
		{"a pod without processes loses its claim", func(h host) { h.Stop("poda", "poda/app") }, ""},
		{"a pod of CRI-O keeps its claim between two containers, when it has no process", func(h host) {
			h.AddCgroup("poda/crio-9f")
			h.Stop("poda", "poda/app", "poda/crio-9f")
		}, inUse},
		{"a pod whose cgroup is gone loses its claim", func(h host) { h.Remove("poda") }, ""},
		{"an owner with a damaged entry keeps its claim", func(h host) { h.DamageEntry("a") }, "decode"},
		{"a released claim serves nobody", func(h host) { h.Stop("poda/app"); h.Must(h.Release(h.t.Context(), "cpus23")) }, "not prepared"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h, grants := newHost(t, withPartitions), grant.Set{cpus45, cpus23}
			h.Prepare(grants...)
			h.Must(h.Start("a", "app", cpus23))
			tc.between(h)
			h.AddCgroup("podb/app")

			h.ExpectError(h.CheckGrants("b", grants), tc.wantErr)
			err := h.Admit(t.Context(), fakehost.Container("b", "app", grants...))
			h.ExpectError(err, tc.wantErr)
			if _, typed := errors.AsType[*pinning.InUseError](err); typed != (tc.wantErr == inUse) {
				t.Errorf("the error has type %T", err)
			}
			if err != nil {
				h.expectOwner("cpus45", "")
				h.Expect(files{"podb/app/cpuset.cpus": ""})
				return
			}
			h.expectOwner("cpus23", "b")
			h.expectEntries("b")
			h.Expect(files{"podb/app/cpuset.cpus.partition": "root", "cpuset.cpus.exclusive": "2-5"})
		})
	}
}

func TestTakingOverAClaimEndsTheFormerOwnersPartition(t *testing.T) {
	h := newHost(t, withPartitions)
	h.Must(h.Start("a", "app", cpus23))
	h.Stop("poda", "poda/app")
	h.Must(h.Start("b", "app", cpus23))
	h.Expect(files{"poda/app/cpuset.cpus.partition": "member", "poda/cpuset.cpus.exclusive": "", "podb/cpuset.cpus.exclusive": "2-3"})
}

// In each case the container "app" of pod "a" has started with the claim cpus23, which is then released.
func TestRelease(t *testing.T) {
	for _, tc := range []struct {
		name    string
		before  func(host)
		wantErr string
		entries []string
		want    files
	}{{
		name:    "a claim stays while its container runs",
		before:  func(host) {},
		wantErr: `container "app" of pod default/a still runs with the claim`,
		entries: []string{"a"},
		want:    files{"poda/app/cpuset.cpus.partition": "root"},
	}, {
		name:   "the last claim of a pod takes its entry and its partition along",
		before: func(h host) { h.Stop("poda/app") },
		want:   files{"poda/app/cpuset.cpus.partition": "member", "poda/cpuset.cpus.exclusive": "", "cpuset.cpus.exclusive": ""},
	}, {
		name:    "the pod's other claim keeps its partition",
		before:  func(h host) { h.Must(h.Start("a", "other", cpus45)); h.Stop("poda/app") },
		entries: []string{"a"},
		want:    files{"poda/other/cpuset.cpus.partition": "root", "cpuset.cpus.exclusive": "4-5"},
	}, {
		name:   "a pod whose cgroup is gone leaves no exclusive CPUs above it",
		before: func(h host) { h.Remove("poda") },
		want:   files{"cpuset.cpus.exclusive": ""},
	}, {
		name: "a claim ends although the kernel refuses to change the exclusive CPUs above it",
		before: func(h host) {
			h.Stop("poda/app")
			h.Remove("cpuset.cpus.exclusive")
			h.Must(os.Mkdir(h.Path("cpuset.cpus.exclusive"), 0o700))
		},
		want: files{"poda/cpuset.cpus.exclusive": ""},
	}, {
		name:    "a damaged entry stays while its pod runs",
		before:  func(h host) { h.DamageEntry("a") },
		wantErr: "decode",
		entries: []string{"a"},
	}, {
		name:   "a damaged entry goes once its pod has ended",
		before: func(h host) { h.DamageEntry("a"); h.AddCgroup("poda/crio-9f"); h.Stop("poda") },
		want:   files{"poda/cpuset.cpus.exclusive": ""},
	}, {
		name:   "a second release succeeds",
		before: func(h host) { h.Stop("poda/app"); h.Must(h.Release(h.t.Context(), "cpus23")) },
	}} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, withPartitions)
			h.Must(h.Start("a", "app", cpus23))
			tc.before(h)
			h.ExpectError(h.Release(t.Context(), "cpus23"), tc.wantErr)
			if _, err := h.Roster.Owner("cpus23"); errors.Is(err, roster.ErrNotPrepared) != (tc.wantErr == "") {
				t.Errorf("asking for the claim's owner gives the error %v", err)
			}
			h.expectEntries(tc.entries...)
			h.Expect(tc.want)
		})
	}
}
