package pinning_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

func TestAdmit(t *testing.T) {
	for _, tc := range []struct {
		name       string
		partitions bool
		before     func(host)
		grants     grant.Set
		want       files
		wantErr    string
	}{{
		name:   "a holder gets its CPUs and memory, and loses its quota",
		before: func(h host) { h.Write(files{"poda/cpu.max": "200000 100000", "poda/app/cpu.max": "200000 100000"}) },
		grants: grant.Set{cpus23, memory},
		want: files{
			"poda/app/cpuset.cpus": "2-3", "poda/app/cpuset.mems": "1", "poda/app/memory.max": "1073741824", "poda/app/cpu.max": "max",
			"poda/cpuset.cpus": "0-3,6-7", "poda/cpu.max": "max", "poda/sandbox/cpuset.cpus": "0-1,4-7",
		},
	}, {
		name:   "hugepages are for the holder, and not for the rest of its pod",
		grants: grant.Set{hugepages},
		want:   files{"poda/hugetlb.2MB.max": "4194304", "poda/app/hugetlb.2MB.rsvd.max": "4194304", "poda/sandbox/hugetlb.2MB.max": "0"},
	}, {
		name:   "a pod that is kept off the NUMA node of its claim gets it for the holder alone",
		before: func(h host) { h.changeNode(protectMemory) },
		grants: grant.Set{hugepages},
		want:   files{"poda/cpuset.mems": "0-1", "poda/sandbox/cpuset.mems": "0", "poda/app/cpuset.mems": "1"},
	}, {
		name:   "a pod's hugetlb limit is what it claims and what its other containers request",
		before: func(h host) { h.setHugetlb("16777216", 2<<20) },
		grants: grant.Set{hugepages},
		want:   files{"poda/hugetlb.2MB.max": "6291456", "poda/hugetlb.2MB.rsvd.max": "6291456", "poda/sandbox/hugetlb.2MB.max": "2097152"},
	}, {
		name: "a hugetlb limit is not set below what is in use",
		before: func(h host) {
			h.setHugetlb("16777216", 0)
			h.Write(files{"poda/hugetlb.2MB.current": "8388608"})
		},
		grants: grant.Set{hugepages},
		want:   files{"poda/hugetlb.2MB.max": "8388608", "poda/hugetlb.2MB.rsvd.max": "4194304"},
	}, {
		name:   "a pod that lists no CPUs is moved off the holder's",
		grants: grant.Set{cpus23},
		want:   files{"podb/cpuset.cpus": "0-1,6-7"},
	}, {
		name:   "a pod that lists one of the holder's CPUs is moved",
		before: func(h host) { h.Write(files{"podb/cpuset.cpus": "0-2"}) },
		grants: grant.Set{cpus23},
		want:   files{"podb/cpuset.cpus": "0-1,6-7"},
	}, {
		name:   "a pod that is off the holder's CPUs is not touched, even if its entry is damaged",
		before: func(h host) { h.Write(files{"podb/cpuset.cpus": "0"}); h.DamageEntry("b") },
		grants: grant.Set{cpus23},
		want:   files{"podb/cpuset.cpus": "0"},
	}, {
		name:   "an empty pod without a cpuset is no obstacle",
		before: func(h host) { h.Remove("podb/cpuset.cpus"); h.Stop("podb") },
		grants: grant.Set{cpus23},
	}, {
		name:   "no pod is moved for a holder without CPUs",
		grants: grant.Set{memory},
		want:   files{"podb/cpuset.cpus": ""},
	}, {
		name:       "a partition is listed in every ancestor, and leaves moving other pods to the kernel",
		partitions: true,
		grants:     grant.Set{cpus23},
		want: files{
			"poda/app/cpuset.cpus.partition": "root", "poda/app/cpuset.cpus.exclusive": "2-3",
			"poda/cpuset.cpus.exclusive": "2-3", "cpuset.cpus.exclusive": "2-3", "podb/cpuset.cpus": "",
		},
	}, {
		name:       "isolated CPUs make an isolated partition",
		partitions: true,
		before:     func(h host) { h.changeNode(func(n *desired.NodeState) { n.Isolated = mask.Of(2, 3) }) },
		grants:     grant.Set{cpus23},
		want:       files{"poda/app/cpuset.cpus.partition": "isolated"},
	}, {
		name:       "if the kernel refuses the partition, other pods are moved instead",
		partitions: true,
		before:     func(h host) { h.ignoreWrites("poda/app/cpuset.cpus.partition") },
		grants:     grant.Set{cpus23},
		want:       files{"cpuset.cpus.exclusive": "", "podb/cpuset.cpus": "0-1,6-7"},
	}, {
		name:       "sharing CPUs ends a sibling's partition, and moves other pods off all of the sibling's CPUs",
		partitions: true,
		before:     func(h host) { h.Must(h.Start("a", "first", cpus23, cpus45)); h.Write(files{"podb/cpuset.cpus": "4-7"}) },
		grants:     grant.Set{cpus23},
		want: files{
			"poda/first/cpuset.cpus.partition": "member", "poda/app/cpuset.cpus.partition": "member",
			"cpuset.cpus.exclusive": "", "podb/cpuset.cpus": "0-1,6-7",
		},
	}, {
		name:       "the app takes over the partition of an init container that has ended",
		partitions: true,
		before:     func(h host) { h.Must(h.Start("a", "init", cpus23)); h.Stop("poda/init") },
		grants:     grant.Set{cpus23},
		want:       files{"poda/init/cpuset.cpus.partition": "member", "poda/app/cpuset.cpus.partition": "root", "cpuset.cpus.exclusive": "2-3"},
	}, {
		name:    "a holder is refused if another pod stays on its CPUs",
		before:  func(h host) { h.ignoreWrites("podb/cpuset.cpus") },
		grants:  grant.Set{cpus23},
		wantErr: "pod b could not be moved off CPUs 2-3",
	}, {
		name: "a holder is refused if another pod has fallen back to its parent's CPUs",
		before: func(h host) {
			h.Write(files{"podb/cpuset.cpus": "0-1,6-7"})
			h.Override(files{"podb/cpuset.cpus.effective": "2-5"})
		},
		grants:  grant.Set{cpus23},
		wantErr: "pod b could not be moved off CPUs 2-3",
	}, {
		name:    "a holder is refused if a limit does not hold",
		before:  func(h host) { h.ignoreWrites("poda/app/hugetlb.2MB.max") },
		grants:  grant.Set{hugepages},
		wantErr: `hugetlb.2MB.max of cgroup /kubepods/poda/app reads "" after it was set to "4194304"`,
	}, {
		name:   "claimed memory is kept out of swap",
		grants: grant.Set{memory},
		want:   files{"poda/app/memory.swap.max": "0", "poda/sandbox/memory.swap.max": "max"},
	}, {
		name:   "a kernel that cannot limit swap is no obstacle",
		before: func(h host) { h.Remove("poda/app/memory.swap.max") },
		grants: grant.Set{memory},
	}, {
		name: "with crun the values hold in the cgroup that has the process, too",
		before: func(h host) {
			h.AddCgroup("poda/app/container")
			h.Write(files{
				"poda/app/cpu.max": "200000 100000", "poda/app/container/cpu.max": "200000 100000",
				"poda/app/container/hugetlb.2MB.max": "0", "poda/app/container/memory.max": "2147483648",
			})
		},
		grants: grant.Set{cpus23, hugepages, memory},
		want: files{
			"poda/app/cpuset.cpus": "2-3", "poda/app/container/cpuset.cpus": "2-3", "poda/app/cpu.max": "max",
			"poda/app/container/cpu.max": "max", "poda/app/container/hugetlb.2MB.max": "4194304",
			"poda/app/memory.max": "max", "poda/app/container/memory.max": "2147483648",
		},
	}, {
		name: "a controller that crun did not enable in that cgroup is no obstacle",
		before: func(h host) {
			h.AddCgroup("poda/app/container")
			h.Remove("poda/app/container/hugetlb.2MB.max")
		},
		grants: grant.Set{hugepages},
		want:   files{"poda/app/hugetlb.2MB.max": "4194304"},
	}, {
		name:   "CRI-O's monitor does not keep a pod from being idle",
		before: func(h host) { h.AddCgroup("poda/crio-conmon-app.scope") },
		grants: grant.Set{reclaimed},
		want:   files{"poda/cpu.idle": "1"},
	}, {
		name:   "CRI-O's monitor is kept off the holder's CPUs",
		before: func(h host) { h.AddCgroup("poda/crio-conmon-app.scope") },
		grants: grant.Set{cpus23},
		want:   files{"poda/crio-conmon-app.scope/cpuset.cpus": "0-1,4-7"},
	}, {
		name:    "the grant of an earlier allocation is refused",
		before:  func(h host) { h.Prepare(fakehost.Grant("cpus23", cpus45.Resources)) },
		grants:  grant.Set{cpus23},
		want:    files{"poda/app/cpuset.cpus": ""},
		wantErr: "an earlier allocation of claim default/cpus23",
	}, {
		name:   "a claim that an earlier release prepared has no grants to compare with",
		before: func(h host) { h.Must(os.RemoveAll(filepath.Join(h.RunDir, "grants"))) },
		grants: grant.Set{cpus23},
		want:   files{"poda/app/cpuset.cpus": "2-3"},
	}, {
		name:    "a holder is refused if one of its values cannot be set",
		before:  func(h host) { h.Remove("poda/app/cpuset.cpus") },
		grants:  grant.Set{cpus23},
		wantErr: "set the cgroups of pod a",
	}, {
		name:    "a holder is refused if its cgroup is gone",
		before:  func(h host) { h.Remove("poda/app") },
		grants:  grant.Set{cpus23},
		wantErr: "/kubepods/poda/app does not exist",
	}, {
		name:    "hugepages are refused without the hugetlb controller",
		before:  func(h host) { h.Remove("poda/hugetlb.2MB.max") },
		grants:  grant.Set{hugepages},
		wantErr: "needs the hugetlb cgroup controller",
	}, {
		name:    "a holder is refused while the roster has no node state",
		before:  func(h host) { h.Must(os.Remove(filepath.Join(h.RunDir, "node.json"))) },
		grants:  grant.Set{cpus23},
		wantErr: "node.json",
	}} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, tc.partitions)
			h.AddCgroup("poda/app")
			h.Prepare(tc.grants...)
			if tc.before != nil {
				tc.before(h)
			}
			h.ExpectError(h.Admit(t.Context(), fakehost.Container("a", "app", tc.grants...)), tc.wantErr)
			h.Expect(tc.want)
		})
	}
}

func TestAdmittingAgainKeepsWhatTheKubeletHadSet(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.changeNode(squeeze)
	h.AddCgroup("poda/app")
	h.Write(files{"poda/app/cpu.max": "200000 100000"})
	h.Prepare(reclaimed, hugepages)
	admit := func() pinning.Outcome {
		h.Must(h.Admit(t.Context(), fakehost.Container("a", "app", reclaimed, hugepages)))
		return h.sync("a")
	}
	first, second := admit().Entry, admit().Entry
	if !reflect.DeepEqual(first, second) || second.Holders[0].SpecQuota != 2000 {
		t.Errorf("the entry went from %+v to %+v", first, second)
	}
}

func TestAdmitDropsEndedHoldersButKeepsTheirGrants(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.Must(h.Start("a", "init", cpus45))
	h.Remove("poda/init")
	h.Must(h.Start("a", "app", cpus23))
	if holders := h.sync("a").Entry.Holders; len(holders) != 1 || holders[0].Name != "app" {
		t.Errorf("the holders are %+v", holders)
	}
	h.Expect(files{"poda/cpuset.cpus": "0-7", "poda/sandbox/cpuset.cpus": "0-1,6-7"})
}

func TestAdoptRegistersRunningHoldersAndSkipsEndedPods(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.AddCgroup("poda/app")
	h.Must(h.Adopt(t.Context(), []pinning.NewContainer{fakehost.Container("ended", "app", cpus45), fakehost.Container("a", "app", cpus23)}))
	h.expectEntries("a")
	h.expectOwner("cpus23", "a")
	h.Expect(files{"poda/app/cpuset.cpus": ""})
	h.sync("a")
	h.Expect(files{"poda/app/cpuset.cpus": "2-3"})
}

func TestAdoptDoesNotTakeARaisedHugetlbLimitForTheSpecs(t *testing.T) {
	for _, fromSpec := range []string{"0", "2097152", "4194304", "8388608"} {
		h := newHost(t, withoutPartitions)
		h.Write(files{"poda/hugetlb.2MB.max": fromSpec})
		h.Must(h.Start("a", "app", hugepages))
		h.Must(h.Roster.RemovePod("a"))
		h.AddCgroup("poda/sidecar")
		h.Must(h.Adopt(t.Context(), []pinning.NewContainer{fakehost.Container("a", "app", hugepages)}))
		h.sync("a")
		h.Expect(files{"poda/sidecar/hugetlb.2MB.max": fromSpec})
	}
}
