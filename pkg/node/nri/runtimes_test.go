package nri

import (
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"

	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

func (n testNode) expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	n.ExpectError(err, want)
	if refusal, err := n.Roster.Refusal("exclusive"); err != nil || refusal == nil || !strings.Contains(refusal.Message, want) {
		t.Errorf("the claim's refusal is %+v (error %v)", refusal, err)
	}
}

func TestAContainerThatShouldHaveTheHookIsRefusedWithoutIt(t *testing.T) {
	n := newNode(t)
	n.plugin.Expected = func(pod status.Pod, container string) grant.Set {
		return map[string]grant.Set{"a/app": {exclusive}}[pod.UID+"/"+container]
	}
	_, _, err := n.plugin.CreateContainer(t.Context(), sandbox("a"), n.container("sidecar"))
	n.Must(err)
	_, _, err = n.plugin.CreateContainer(t.Context(), sandbox("a"), n.container("app"))
	n.expectRefusal(t, err, "enable_cdi")
}

func TestAContainerWhoseHookWasSkippedIsRefused(t *testing.T) {
	n := newNode(t)
	n.AddCgroup("poda/app")
	n.expectRefusal(t, n.plugin.StartContainer(t.Context(), sandbox("a"), n.container("app", exclusive)), "did not run")
}

func TestStartContainerConfinesAPodWhoseCPUsetSystemdCleared(t *testing.T) {
	n := newNode(t)
	n.Must(n.plugin.RunPodSandbox(t.Context(), sandbox("a")))
	n.Write(files{"poda/cpuset.cpus": ""})
	n.Must(n.plugin.StartContainer(t.Context(), sandbox("a"), n.container("app")))
	n.Expect(files{"poda/cpuset.cpus": "0,4-7"})
}

func TestUpdateContainerSendsNoEmptyUpdate(t *testing.T) {
	n := newNode(t)
	n.Must(n.Start("a", "holder", memory))
	n.Must(n.Start("a", "app"))
	requested := &api.LinuxResources{Cpu: &api.LinuxCPU{Quota: api.Int64(40_000), Period: api.UInt64(100_000)}}
	if updates, err := n.plugin.UpdateContainer(t.Context(), sandbox("a"), n.container("app"), requested); err != nil || updates != nil {
		t.Errorf("got %v, %v", updates, err)
	}
}

func TestUpdateContainerKeepsTheCPUsOfAHolderThatTheDaemonPinned(t *testing.T) {
	n, holder := newNode(t), fakehost.Container("a", "app", exclusive)
	holder.Holder.Unhooked = true
	n.AddCgroup("poda/app")
	n.Must(n.Admit(t.Context(), holder))
	updates, err := n.plugin.UpdateContainer(t.Context(), sandbox("a"), n.container("app"), nil)
	if err != nil || len(updates) != 1 || updates[0].GetLinux().GetResources().GetCpu().GetCpus() != "2-3" {
		t.Errorf("got %v, %v", updates, err)
	}
}

func TestUpdateContainerKeepsClaimedMemoryOutOfSwap(t *testing.T) {
	n := newNode(t)
	n.Must(n.Start("a", "app", memory))
	requested := &api.LinuxResources{Unified: map[string]string{"memory.swap.max": "4096"}}
	updates, err := n.plugin.UpdateContainer(t.Context(), sandbox("a"), n.container("app", memory), requested)
	if err != nil || len(updates) != 1 || filesOf(updates[0].GetLinux().GetResources())["memory.swap.max"] != "0" {
		t.Errorf("got %v, %v", updates, err)
	}
}

func TestARuntimeThatNamesNoPodsCgroupIsRefused(t *testing.T) {
	for parent, want := range map[string]string{"kubepods-poda.slice": "", "/kubepods/poda": "", "/": "cgroupsPerQOS"} {
		n, pod, stray := newNode(t), sandbox("a"), sandbox("b")
		pod.Linux.CgroupParent, stray.Linux.CgroupParent = parent, "/system.slice"
		_, err := n.plugin.Synchronize(t.Context(), []*api.PodSandbox{stray, pod}, nil)
		n.ExpectError(err, want)
		if ready := n.plugin.Ready() == nil; ready != (want == "") {
			t.Errorf("with the parent %s, ready is %t", parent, ready)
		}
	}
}

// crun makes a tiny quota of -1, so -1 is sent only to replace a quota that the container's spec has.
func TestAQuotaIsLiftedWithoutANegativeNumberWherePossible(t *testing.T) {
	n := newNode(t)
	container := n.container("app", exclusive)
	limited := &api.LinuxResources{Cpu: &api.LinuxCPU{Quota: api.Int64(200_000), Period: api.UInt64(100_000)}}
	container.Linux = &api.LinuxContainer{Resources: limited}
	adjustment, _, err := n.plugin.CreateContainer(t.Context(), sandbox("a"), container)
	adjusted := adjustment.GetLinux().GetResources()
	if quota := adjusted.GetCpu().GetQuota(); err != nil || quota == nil || quota.GetValue() != 0 {
		t.Errorf("a new container gets the quota %v (error %v)", quota, err)
	}
	n.Must(n.Start("a", "app", exclusive))
	for want, inSpec := range map[int64]*api.LinuxResources{0: adjusted, -1: limited} {
		container.Linux.Resources = inSpec
		updates, err := n.plugin.UpdateContainer(t.Context(), sandbox("a"), container, limited)
		n.Must(err)
		if quota := updates[0].GetLinux().GetResources().GetCpu().GetQuota(); quota == nil || quota.GetValue() != want {
			t.Errorf("an update has the quota %v, want %d", quota, want)
		}
	}
}
