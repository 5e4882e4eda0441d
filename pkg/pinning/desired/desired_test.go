package desired

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

const mi = 1 << 20

var (
	list = mask.MustParse
	node = NodeState{Online: list("0-15"), Unclaimed: list("0-1,10-15"), AlwaysMems: list("250")}

	full      = grantOf("full", grant.Resources{CPUs: list("2-5"), Mems: list("0"), Memory: 1024 * mi, Hugepages: pages(64)})
	cpuOnly   = grantOf("cpu", grant.Resources{CPUs: list("6-7")})
	farMemory = grantOf("memory", grant.Resources{Mems: list("1"), Memory: 512 * mi, Hugepages: pages(32)})
)

func grantOf(request string, r grant.Resources) grant.Grant {
	return grant.Grant{Claim: grant.ClaimRef{UID: "uid"}, Request: request, Resources: r}
}

func pages(mebibytes int64) hugepage.Amounts {
	return hugepage.Amounts{hugepage.Size2Mi: mebibytes * mi}
}

// podOf returns a pod with one container for each set of grants.
func podOf(containers ...grant.Set) Pod {
	var pod Pod
	for _, grants := range containers {
		pod.Grants = pod.Grants.With(grants...)
		pod.Containers = append(pod.Containers, Container{Name: "app", Grants: grants})
	}
	return pod
}

func TestFor(t *testing.T) {
	fullValues := Values{CPUs: list("2-5"), Mems: list("0,250"), Unthrottled: true, Memory: Bound{Default: 1024 * mi}, NoSwap: true, Hugepages: pages(64)}
	fullPod := Values{CPUs: list("0-5,10-15"), Unthrottled: true, Hugepages: pages(64)}
	withSpec := podOf(grant.Set{full}, nil)
	withSpec.SpecHugepages = pages(96)
	withQuota := podOf(grant.Set{cpuOnly}, nil)
	withQuota.SpecQuota = 2500
	cpuPod := Values{CPUs: list("0-1,6-7,10-15"), Unthrottled: true}
	with := func(r grant.Resources) Pod { return podOf(grant.Set{grantOf("cpu", cpuOnly.Plus(r))}) }

	for _, tc := range []struct {
		name string
		pod  Pod
		want PodState
	}{{
		name: "an ordinary pod gets the unclaimed CPUs and nothing else",
		want: PodState{Pod: Values{CPUs: node.Unclaimed}},
	}, {
		name: "a sidecar keeps its quota and gains neither CPUs nor hugepages",
		pod:  podOf(grant.Set{full}, nil),
		want: PodState{Pod: fullPod, Containers: []Values{fullValues, {CPUs: list("0-1,6-15"), HugepagesAtMost: pages(0)}}},
	}, {
		name: "a shared request counts once for the pod",
		pod:  podOf(grant.Set{full}, grant.Set{full}),
		want: PodState{Pod: fullPod, Containers: []Values{fullValues, fullValues}},
	}, {
		name: "the pod keeps its values between containers",
		pod:  Pod{Grants: grant.Set{full}},
		want: PodState{Pod: fullPod},
	}, {
		name: "a container gets the union of its requests",
		pod:  podOf(grant.Set{full, cpuOnly, farMemory}),
		want: PodState{
			Pod:        Values{CPUs: list("0-7,10-15"), Unthrottled: true, Hugepages: pages(96)},
			Containers: []Values{{CPUs: list("2-7"), Mems: list("0-1,250"), Unthrottled: true, Memory: Bound{Default: 1536 * mi}, NoSwap: true, Hugepages: pages(96)}},
		},
	}, {
		name: "CPUs alone leave memory free",
		pod:  podOf(grant.Set{cpuOnly}),
		want: PodState{Pod: Values{CPUs: list("0-1,6-7,10-15"), Unthrottled: true}, Containers: []Values{{CPUs: list("6-7"), Unthrottled: true}}},
	}, {
		name: "a container without a limit takes over the quota that its pod loses",
		pod:  withQuota,
		want: PodState{Pod: cpuPod, Containers: []Values{{CPUs: list("6-7"), Unthrottled: true}, {CPUs: list("0-5,8-15"), Quota: Bound{Default: 2500}}}},
	}, {
		name: "a claim can leave a container its quota",
		pod:  with(grant.Resources{KeepQuota: true}),
		want: PodState{Pod: cpuPod, Containers: []Values{{CPUs: list("6-7"), Quota: Bound{RemoveAbove: 2000}}}},
	}, {
		name: "a cap holds the container that it names",
		pod:  with(grant.Resources{Caps: map[string]grant.Cap{"app": {MilliCPU: 500, Memory: mi}, "other": {MilliCPU: 100}}}),
		want: PodState{Pod: cpuPod, Containers: []Values{{CPUs: list("6-7"), Quota: Bound{AtMost: 500, RemoveAbove: 2000}, Memory: Bound{AtMost: mi}}}},
	}, {
		name: "a cap of all its CPUs throttles nothing",
		pod:  with(grant.Resources{Caps: map[string]grant.Cap{"app": {MilliCPU: 2000}}}),
		want: PodState{Pod: cpuPod, Containers: []Values{{CPUs: list("6-7"), Unthrottled: true}}},
	}, {
		name: "memory alone leaves CPUs and quota ordinary",
		pod:  podOf(grant.Set{farMemory}),
		want: PodState{
			Pod:        Values{CPUs: node.Unclaimed, Hugepages: pages(32)},
			Containers: []Values{{Mems: list("1,250"), Memory: Bound{Default: 512 * mi}, NoSwap: true, Hugepages: pages(32)}},
		},
	}, {
		name: "hugepages that the spec asks for are not taken away",
		pod:  withSpec,
		want: PodState{
			Pod:        Values{CPUs: fullPod.CPUs, Unthrottled: true, Hugepages: pages(96)},
			Containers: []Values{fullValues, {CPUs: list("0-1,6-15"), HugepagesAtMost: pages(96)}},
		},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, For(node, tc.pod), cmp.Transformer("list", mask.Set.String), cmpopts.IgnoreFields(PodState{}, "Fences")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFences(t *testing.T) {
	afterInit := podOf(grant.Set{full}, grant.Set{full})
	afterInit.Containers[0].Stopped = true
	isolating := func(cpus string) NodeState { return NodeState{Isolated: list(cpus)} }
	for _, tc := range []struct {
		name     string
		node     NodeState
		pod      Pod
		want     []Partition
		obstacle string
	}{
		{"each holder gets a partition, and a sidecar none", node, podOf(grant.Set{full}, grant.Set{cpuOnly}, nil), []Partition{PartitionRoot, PartitionRoot, ""}, ""},
		{"containers that share CPUs get none", node, podOf(grant.Set{full}, grant.Set{full, cpuOnly}), []Partition{"", ""}, "share CPUs"},
		{"a container that has ended shares nothing", node, afterInit, []Partition{"", PartitionRoot}, ""},
		{"isolated CPUs stay isolated", isolating("6-9"), podOf(grant.Set{cpuOnly}), []Partition{PartitionIsolated}, ""},
		{"a mix of isolated and other CPUs gets none", isolating("6-9"), podOf(grant.Set{full, cpuOnly}), []Partition{""}, "both isolated and other"},
		{"the admin can turn them off", NodeState{NoPartitions: true}, podOf(grant.Set{full}), []Partition{""}, "turned off"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for i, got := range For(tc.node, tc.pod).Fences {
				if got.Partition != tc.want[i] || !strings.Contains(got.Obstacle, tc.obstacle) || (got.Obstacle == "") != (tc.obstacle == "") {
					t.Errorf("container %d: got %q (%s), want %q (%s)", i, got.Partition, got.Obstacle, tc.want[i], tc.obstacle)
				}
			}
		})
	}
}

func TestMemoryOverrun(t *testing.T) {
	shared := podOf(grant.Set{full}, grant.Set{full}, nil)
	for _, tc := range []struct {
		name   string
		limits MemoryLimits
		want   string
	}{
		{"limits within the claim are fine, whatever a sidecar has", MemoryLimits{Unlimited, []int64{512 * mi, 512 * mi, Unlimited}}, ""},
		{"a fraction of a mebibyte is rounding", MemoryLimits{1024*mi + 4096, []int64{Unlimited, Unlimited, 0}}, ""},
		{"one container can exceed it", MemoryLimits{Unlimited, []int64{2048 * mi, 0, 0}}, "may use 2048Mi of memory but claims 1024Mi"},
		{"containers can exceed it together", MemoryLimits{Unlimited, []int64{1024 * mi, 1024 * mi, 0}}, "2048Mi of memory together"},
		{"a pod-level limit caps them", MemoryLimits{1024 * mi, []int64{1024 * mi, Unlimited, 0}}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := MemoryOverrun(shared, tc.limits); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
