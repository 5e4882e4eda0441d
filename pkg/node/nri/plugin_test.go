package nri

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

type files = fakehost.Files

const pool = "numa0-pool-web"

// NUMA node 0 has CPUs 0-3, of which 0 is reserved, 1 is a pool, and a claim holds 2-3.
// NUMA node 1 has CPUs 4-7.
var (
	placer = placement.NewPlacer(synthetic.Spec{Sockets: 2, Cores: 4}.Machine(), &offer.Offer{
		Ordinary: mask.Range(0, 7), Reserved: mask.Of(0), NodeAgents: []v1alpha1.NodeAgent{{Namespace: "kube-system"}},
		Devices: []offer.Device{{Name: pool, Tier: v1alpha1.TierShared, CPUs: mask.Of(1), MaxCPUs: 1}},
	})
	exclusive = fakehost.Grant("exclusive", grant.Resources{CPUs: mask.Of(2, 3)})
	memory    = fakehost.Grant("memory", grant.Resources{Mems: mask.Of(1), Memory: 1 << 30})
	hugepages = fakehost.Grant("hugepages", grant.Resources{Mems: mask.Of(1), Hugepages: hugepage.Amounts{hugepage.Size2Mi: 4 << 20}})
	reclaimed = fakehost.Grant("reclaimed", grant.Resources{Fractions: []grant.Fraction{{Reclaimed: true, MilliCPU: 1000, CPUs: mask.Range(0, 3)}}})
	// The pool was on CPU 7 when this claim was prepared.
	pooled = fakehost.Grant("pooled", grant.Resources{Fractions: []grant.Fraction{{Device: pool, MilliCPU: 500, CPUs: mask.Of(7)}}})
)

// syncLog is a Reconciler that keeps the UIDs of the pods that it is asked to sync.
type syncLog struct{ uids []string }

func (*syncLog) RequestPass()                 {}
func (*syncLog) SetGuarded(bool)              {}
func (l *syncLog) RequestSync(pod cgroup.Pod) { l.uids = append(l.uids, pod.UID) }

// testNode is a plugin on a made-up host that has the pod with UID "a".
type testNode struct {
	*fakehost.Host
	plugin *Plugin
	events chan string
}

func newNode(t *testing.T) testNode {
	t.Helper()
	h, m, events := fakehost.New(t, true), metrics.New(), record.NewFakeRecorder(10)
	records, _, err := ledger.Open(t.TempDir())
	h.Must(err)
	_, err = records.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
		return &placement.Record{ClaimRef: exclusive.Claim, Shares: []placement.Share{{Resources: exclusive.Resources}}}, nil
	})
	h.Must(err)
	store := state.Restore(h.Roster, records, placer, true)
	h.Must(store.Commit())
	h.Prepare(exclusive, memory, hugepages, reclaimed, pooled)
	h.AddPod("a")
	return testNode{Host: h, events: events.Events, plugin: New(Options{
		Host: h.Host, State: store, Metrics: m, Expected: func(status.Pod, string) grant.Set { return nil },
		AdmitPod:   func(context.Context, cgroup.Pod) error { return nil },
		Reconciler: &syncLog{}, Reporter: status.New("node", nil, events, m),
	})}
}

// protectMemory closes NUMA node 1 to memory that no claim covers.
func (n testNode) protectMemory() {
	n.Must(n.plugin.State.SetProtection(state.Protection{PodMems: map[string]mask.Set{"a": mask.Of(0)}, HasConfined: true}))
}

// lockRoster holds the roster's lock until the test ends.
func (n testNode) lockRoster(t *testing.T) {
	unlock, err := n.Roster.Lock(t.Context())
	n.Must(err)
	t.Cleanup(unlock)
}

// container returns a container of pod "a", with the hooks that CDI adds for the grants.
func (n testNode) container(name string, grants ...grant.Grant) *api.Container {
	c := &api.Container{Id: name, Name: name, PodSandboxId: "a", Hooks: &api.Hooks{}}
	for _, g := range grants {
		args, err := grant.Input{RunDir: n.RunDir, Grant: g}.Args()
		n.Must(err)
		c.Hooks.CreateRuntime = append(c.Hooks.CreateRuntime, &api.Hook{Path: "/bin/" + grant.HookName, Args: args})
	}
	return c
}

func sandbox(uid string) *api.PodSandbox {
	linux := &api.LinuxPodSandbox{CgroupParent: fakehost.Pod(uid).Path}
	return &api.PodSandbox{Id: uid, Uid: uid, Namespace: "default", Name: uid, Linux: linux}
}

// filesOf returns what the runtime writes for resources, by the names of the files.
func filesOf(resources *api.LinuxResources) files {
	out := files{"cpuset.cpus": resources.GetCpu().GetCpus(), "cpuset.mems": resources.GetCpu().GetMems()}
	if quota := resources.GetCpu().GetQuota(); quota != nil {
		out["cpu.max"] = strconv.FormatInt(quota.GetValue(), 10) + " 100000"
		if quota.GetValue() <= 0 {
			out["cpu.max"] = "max 100000"
		}
	}
	if limit := resources.GetMemory().GetLimit(); limit != nil {
		out["memory.max"] = strconv.FormatInt(limit.GetValue(), 10)
	}
	maps.Copy(out, resources.GetUnified())
	maps.DeleteFunc(out, func(_, content string) bool { return content == "" })
	return out
}

// inApp returns the same contents as files of the container "app" in pod "a".
func inApp(byName files) files {
	out := files{}
	for name, content := range byName {
		out["poda/app/"+name] = content
	}
	return out
}

func (n testNode) sync(t *testing.T) {
	t.Helper()
	_, err := n.Sync(t.Context(), fakehost.Pod("a"))
	n.Must(err)
}

func TestCreateContainerSetsWhatTheHookAndTheReconcilerKeep(t *testing.T) {
	for _, tc := range []struct {
		name   string
		before func(testNode)
		grants grant.Set
		want   files
	}{{
		name: "a container of an ordinary pod is left alone",
		want: files{},
	}, {
		name:   "a holder gets its CPUs and memory, and no quota",
		grants: grant.Set{exclusive, memory},
		want:   files{"cpuset.cpus": "2-3", "cpuset.mems": "1", "cpu.max": "max 100000", "memory.max": "1073741824"},
	}, {
		name:   "hugepages are limited through unified keys",
		grants: grant.Set{hugepages},
		want:   files{"cpuset.mems": "1", "hugetlb.2MB.max": "4194304", "hugetlb.2MB.rsvd.max": "4194304"},
	}, {
		name: "a sidecar stays off the held CPUs, and takes over the pod's quota",
		before: func(n testNode) {
			n.Write(files{"poda/cpu.max": "300000 100000"})
			n.Must(n.Start("a", "holder", exclusive))
		},
		want: files{"cpuset.cpus": "0-1,4-7", "cpu.max": "300000 100000"},
	}, {
		name:   "CPUs in a sibling's partition are left to the hook",
		before: func(n testNode) { n.Must(n.Start("a", "first", exclusive)) },
		grants: grant.Set{exclusive},
		want:   files{"cpu.max": "max 100000"},
	}, {
		name:   "protectMemory closes a NUMA node to a sidecar",
		before: func(n testNode) { n.protectMemory(); n.Must(n.Start("a", "holder", memory)) },
		want:   files{"cpuset.mems": "0"},
	}, {
		name:   "reclaimed time in an idle pod includes the pools",
		grants: grant.Set{reclaimed},
		want:   files{"cpuset.cpus": "0-1", "cpu.weight": "40"},
	}, {
		name:   "reclaimed time beside an ordinary container stays out of the pools",
		before: func(n testNode) { n.Must(n.Start("a", "service")) },
		grants: grant.Set{reclaimed},
		want:   files{"cpuset.cpus": "0"},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			n := newNode(t)
			if tc.before != nil {
				tc.before(n)
			}
			adjustment, updates, err := n.plugin.CreateContainer(t.Context(), sandbox("a"), n.container("app", tc.grants...))
			n.Must(err)
			got := filesOf(adjustment.GetLinux().GetResources())
			if diff := cmp.Diff(tc.want, got); diff != "" || len(updates) > 0 {
				t.Errorf("%d updates, and (-want +got):\n%s", len(updates), diff)
			}
			if marked := adjustment.GetAnnotations()[roster.AdjustedAnnotation] != ""; marked != (len(tc.want) > 0) {
				t.Errorf("marked as adjusted: %t", marked)
			}

			n.AddCgroup("poda/app")
			n.Write(inApp(got))
			if len(tc.grants) > 0 {
				n.Must(n.Admit(t.Context(), fakehost.Container("a", "app", tc.grants...)))
				n.Expect(inApp(got))
			}
			n.sync(t)
			n.Expect(inApp(got))
		})
	}
}

func TestUpdateContainerSetsWhatTheReconcilerKeeps(t *testing.T) {
	capped := fakehost.Grant("memory", memory.Plus(grant.Resources{Caps: map[string]grant.Cap{"app": {MilliCPU: 500, Memory: 1 << 20}}}))
	for _, tc := range []struct {
		name string
		// others are the grants of a second container, if there is one.
		grants, others grant.Set
		// resized is what the kubelet has written to the pod's cgroup before the update.
		resized   files
		requested *api.LinuxResources
		want      files
	}{{
		name:      "a holder keeps its CPUs, and gets no quota",
		grants:    grant.Set{exclusive},
		requested: &api.LinuxResources{Cpu: &api.LinuxCPU{Quota: api.Int64(200_000), Period: api.UInt64(100_000)}},
		want:      files{"cpuset.cpus": "2-3", "cpuset.mems": "0", "cpu.max": "max 100000"},
	}, {
		name:   "a cap lowers what the kubelet asks for",
		grants: grant.Set{capped},
		requested: &api.LinuxResources{
			Cpu:    &api.LinuxCPU{Quota: api.Int64(200_000), Period: api.UInt64(100_000)},
			Memory: &api.LinuxMemory{Limit: api.Int64(1 << 30)},
		},
		want: files{"cpuset.mems": "1", "cpu.max": "50000 100000", "memory.max": "1048576"},
	}, {
		name:   "the only container on reclaimed time is not taken for its own sibling",
		grants: grant.Set{reclaimed},
		want:   files{"cpuset.cpus": "0-1", "cpuset.mems": "0", "cpu.weight": "40"},
	}, {
		name:    "a sidecar takes over the pod's new quota",
		others:  grant.Set{exclusive},
		resized: files{"poda/cpu.max": "400000 100000"},
		want:    files{"cpuset.cpus": "0-1,4-7", "cpuset.mems": "0", "cpu.max": "400000 100000"},
	}} {
		t.Run(tc.name, func(t *testing.T) {
			n := newNode(t)
			n.protectMemory()
			if tc.others != nil {
				n.Must(n.Start("a", "other", tc.others...))
			}
			n.Must(n.Start("a", "app", tc.grants...))
			n.sync(t)
			n.Write(tc.resized)

			updates, err := n.plugin.UpdateContainer(t.Context(), sandbox("a"), n.container("app", tc.grants...), tc.requested)
			if err != nil || len(updates) != 1 || updates[0].GetContainerId() != "app" {
				t.Fatalf("got %v, %v; want one update, of the container itself", updates, err)
			}
			got := filesOf(updates[0].GetLinux().GetResources())
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			n.Write(inApp(got))
			n.sync(t)
			n.Expect(inApp(got))
		})
	}
}

func TestUpdateContainerLeavesAnOrdinaryPodAlone(t *testing.T) {
	n := newNode(t)
	if updates, err := n.plugin.UpdateContainer(t.Context(), sandbox("a"), n.container("app"), nil); err != nil || updates != nil {
		t.Errorf("got %v, %v", updates, err)
	}
}

func TestCreateContainerSetsInterleavingAndThePoolsPresentCPUs(t *testing.T) {
	n := newNode(t)
	interleaved := fakehost.Grant("memory", grant.Resources{Mems: mask.Of(0, 1), Memory: 1 << 30, Interleave: true})
	n.Prepare(interleaved)
	adjustment, _, err := n.plugin.CreateContainer(t.Context(), sandbox("a"), n.container("app", interleaved, pooled))
	n.Must(err)
	if policy := adjustment.GetLinux().GetMemoryPolicy(); policy.GetMode() != api.MpolMode_MPOL_INTERLEAVE || policy.GetNodes() != "0-1" {
		t.Errorf("the memory policy is %v", policy)
	}
	env := map[string]string{}
	for _, v := range adjustment.GetEnv() {
		env[v.GetKey()] = v.GetValue()
	}
	if diff := cmp.Diff(map[string]string{v1alpha1.EnvPoolCPUs: "1", v1alpha1.EnvMems: "0-1"}, env); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCreateContainerRefuses(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(testNode, *api.Container)
		want   string
		events int
	}{{
		name:   "a claim that another pod owns, and tells the claim and the pod",
		change: func(n testNode, _ *api.Container) { n.AddPod("b"); n.Must(n.Start("b", "app", exclusive)) },
		want:   "in use by pod default/b", events: 2,
	}, {
		name:   "a claim that is not prepared",
		change: func(n testNode, _ *api.Container) { n.Must(n.Roster.RemoveClaim("exclusive")) },
		want:   "not prepared",
	}, {
		name:   "the grant of an earlier allocation",
		change: func(n testNode, _ *api.Container) { n.Prepare(fakehost.Grant("exclusive", memory.Resources)) },
		want:   "an earlier allocation",
	}, {
		name: "a CDI device that the runtime did not apply",
		change: func(_ testNode, c *api.Container) {
			c.Hooks, c.CDIDevices = nil, []*api.CDIDevice{{Name: cdi.DeviceID("exclusive", "main")}}
		},
		want: "enable_cdi",
	}, {
		name:   "a hook of a later release",
		change: func(_ testNode, c *api.Container) { c.Hooks.CreateRuntime[0].Args[1] = `{"version":99}` },
		want:   "newer release",
	}, {
		name:   "a pod whose entry cannot be read",
		change: func(n testNode, _ *api.Container) { n.DamageEntry("a") },
		want:   "decode",
	}} {
		t.Run(tc.name, func(t *testing.T) {
			n := newNode(t)
			container := n.container("app", exclusive)
			tc.change(n, container)
			_, _, err := n.plugin.CreateContainer(t.Context(), sandbox("a"), container)
			n.ExpectError(err, tc.want)
			if !strings.HasPrefix(err.Error(), "dranuma: ") || len(n.events) != tc.events {
				t.Errorf("got %q and %d Events; want the driver's name and %d", err, len(n.events), tc.events)
			}
		})
	}
}

func TestCreateContainerAdjustsAHolderWhosePodsCgroupIsUnknown(t *testing.T) {
	n, pod := newNode(t), sandbox("a")
	pod.Linux.CgroupParent = "/elsewhere"
	adjustment, _, err := n.plugin.CreateContainer(t.Context(), pod, n.container("app", exclusive, hugepages))
	if cpus := adjustment.GetLinux().GetResources().GetCpu().GetCpus(); err != nil || cpus != "2-3" {
		t.Errorf("got CPUs %q, %v", cpus, err)
	}
}

func TestRunPodSandbox(t *testing.T) {
	for _, tc := range []struct {
		name    string
		change  func(testNode, *api.PodSandbox)
		want    files
		wantErr string
		agents  []string
	}{{
		name:   "an ordinary pod is kept off held CPUs and pools",
		change: func(testNode, *api.PodSandbox) {},
		want:   files{"poda/cpuset.cpus": "0,4-7", "poda/cpuset.mems": ""},
	}, {
		name:   "protectMemory closes a NUMA node to the pod",
		change: func(n testNode, _ *api.PodSandbox) { n.protectMemory() },
		want:   files{"poda/cpuset.mems": "0"},
	}, {
		name:   "a node agent gets the reserved CPUs",
		change: func(_ testNode, s *api.PodSandbox) { s.Namespace = "kube-system" },
		want:   files{"poda/cpuset.cpus": "0"}, agents: []string{"a"},
	}, {
		name:   "a second sandbox leaves a pod the CPUs that it holds",
		change: func(n testNode, _ *api.PodSandbox) { n.Must(n.Start("a", "app", exclusive)); n.Remove("poda/app") },
		want:   files{"poda/cpuset.cpus": "0,2-7"},
	}, {
		name:   "a sandbox outside the kubelet's cgroups is left alone",
		change: func(_ testNode, s *api.PodSandbox) { s.Linux.CgroupParent = "/system.slice" },
		want:   files{"poda/cpuset.cpus": ""},
	}, {
		name:    "a pod that cannot be confined is refused and forgotten",
		change:  func(n testNode, s *api.PodSandbox) { s.Namespace = "kube-system"; n.Remove("poda/cpuset.cpus") },
		wantErr: "keep the pod off exclusive CPUs",
	}} {
		t.Run(tc.name, func(t *testing.T) {
			n, pod := newNode(t), sandbox("a")
			tc.change(n, pod)
			n.ExpectError(n.plugin.RunPodSandbox(t.Context(), pod), tc.wantErr)
			n.Expect(tc.want)
			if got := n.plugin.State.NodeState().Agents; !slices.Equal(got, tc.agents) {
				t.Errorf("the agents are %q, want %q", got, tc.agents)
			}
			n.Must(n.plugin.RemovePodSandbox(t.Context(), pod))
			if got := n.plugin.State.NodeState().Agents; len(got) > 0 {
				t.Errorf("after the sandbox's removal the agents are %q", got)
			}
		})
	}
}

func TestStartContainerKeepsASidecarFromItsPodsHugepages(t *testing.T) {
	n := newNode(t)
	n.Must(n.Start("a", "holder", hugepages))
	n.Must(n.Start("a", "app"))
	n.Must(n.plugin.StartContainer(t.Context(), sandbox("a"), n.container("app")))
	n.Expect(files{"poda/app/hugetlb.2MB.max": "0"})
}

func TestTheReconcilerHearsOfAHolderOnlyOnceItRuns(t *testing.T) {
	n := newNode(t)
	asked, app := n.plugin.Reconciler.(*syncLog), n.container("app", memory)
	n.Must(n.Start("a", "app", memory))
	n.Must(n.plugin.StartContainer(t.Context(), sandbox("a"), app))
	if len(asked.uids) > 0 {
		t.Errorf("before the start, the reconciler was asked to sync %v", asked.uids)
	}
	n.AddPod("ordinary")
	n.Must(n.plugin.PostStartContainer(t.Context(), sandbox("ordinary"), n.container("other")))
	n.Must(n.plugin.PostStartContainer(t.Context(), sandbox("a"), app))
	if !slices.Equal(asked.uids, []string{"a"}) {
		t.Errorf("the reconciler was asked to sync %v, want only the holder's pod", asked.uids)
	}
}

func TestHandlersAnswerWhileTheRosterIsLocked(t *testing.T) {
	n := newNode(t)
	n.Must(n.Start("a", "app", memory))
	n.lockRoster(t)
	// The runtime would drop the plugin long before this deadline.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	pod, container := sandbox("a"), n.container("app", memory)

	n.Must(n.plugin.RunPodSandbox(ctx, pod))
	_, _, err := n.plugin.CreateContainer(ctx, pod, container)
	n.Must(err)
	n.Must(n.plugin.StartContainer(ctx, pod, container))
	_, err = n.plugin.UpdateContainer(ctx, pod, container, nil)
	n.Must(err)
	n.Must(ctx.Err())
}

func TestHoldersAreThoseThatRanAtTheFirstConnection(t *testing.T) {
	n := newNode(t)
	for _, name := range []string{"cri-containerd-adjusted.scope", "crio-conmon-missed.scope", "crio-missed.scope", "sidecar"} {
		n.AddCgroup("poda/" + name)
	}
	adjusted, orphan := n.container("adjusted", exclusive), n.container("orphan", pooled)
	adjusted.Annotations, orphan.PodSandboxId = map[string]string{roster.AdjustedAnnotation: "true"}, "unknown"
	containers := []*api.Container{adjusted, n.container("missed", memory), n.container("sidecar"), n.container("created", hugepages), orphan}
	agent := sandbox("b")
	agent.Namespace = "kube-system"

	n.ExpectError(n.plugin.Ready(), "not connected")
	for _, running := range [][]*api.Container{containers, nil} {
		updates, err := n.plugin.Synchronize(t.Context(), []*api.PodSandbox{sandbox("a"), agent}, running)
		if err != nil || updates != nil {
			t.Fatalf("got %v, %v", updates, err)
		}
	}
	n.Must(n.plugin.Ready())

	want := []pinning.NewContainer{fakehost.Container("a", "adjusted", exclusive), fakehost.Container("a", "missed", memory)}
	want[0].Holder.Cgroup = "cri-containerd-adjusted.scope"
	want[1].Holder.Cgroup, want[1].Holder.Unadjusted = "crio-missed.scope", true
	got, err := n.plugin.Holders(t.Context())
	n.Must(err)
	if diff := cmp.Diff(want, got, cmp.Transformer("list", mask.Set.String)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if agents := n.plugin.State.NodeState().Agents; !slices.Equal(agents, []string{"b"}) {
		t.Errorf("the agents are %q", agents)
	}
}

func TestHoldersFailsOnAHookThatCannotBeRead(t *testing.T) {
	n := newNode(t)
	container := n.container("app", exclusive)
	container.Hooks.CreateRuntime[0].Args[1] = "{"
	_, err := n.plugin.Synchronize(t.Context(), []*api.PodSandbox{sandbox("a")}, []*api.Container{container})
	n.Must(err)
	_, err = n.plugin.Holders(t.Context())
	n.ExpectError(err, "decode the hook's input")
}
