package nri

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/containerd/nri/pkg/api"

	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/node/preflight"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

var (
	errNoCDI = errors.New("the container runtime did not apply the claim's CDI device, " +
		"so the container would run unpinned; set enable_cdi = true in its configuration")
	errNoHook = errors.New("the container runtime did not run the claim's createRuntime hook on the container's " +
		"cgroup, so the container would run unpinned; use a RuntimeClass that runs runc or crun")
)

// identityOf returns a pod sandbox's pod UID, namespace and labels, which decide whether the pod is a node agent.
func identityOf(sandbox *api.PodSandbox) state.Sandbox {
	return state.Sandbox{PodUID: sandbox.GetUid(), Namespace: sandbox.GetNamespace(), Labels: sandbox.GetLabels()}
}

// refOf returns the UID, namespace and name of a sandbox's pod.
func refOf(sandbox *api.PodSandbox) status.Pod {
	return status.Pod{UID: sandbox.GetUid(), Namespace: sandbox.GetNamespace(), Name: sandbox.GetName()}
}

// checkParents returns an error if there are sandboxes, and none of them is in the cgroup of a pod. The daemon could
// then keep no new pod off held CPUs. One is enough, because a sandbox that the kubelet did not ask for has no pod.
func checkParents(sandboxes []*api.PodSandbox) error {
	isPod := func(sandbox *api.PodSandbox) bool { _, ok := podOf(sandbox); return ok }
	if len(sandboxes) == 0 || slices.ContainsFunc(sandboxes, isPod) {
		return nil
	}
	const cause = "the container runtime names no pod's cgroup as the parent of a sandbox, but cgroups such as %q"
	return &preflight.Error{
		Cause: fmt.Errorf(cause, sandboxes[0].GetLinux().GetCgroupParent()),
		Fix:   "set cgroupsPerQOS: true in the kubelet's configuration, and use containerd or CRI-O",
	}
}

// podOf returns the cgroup of a sandbox's pod. It reports false if the sandbox's cgroup
// parent is not the path of a pod's cgroup; then only the result's UID can be relied on.
func podOf(sandbox *api.PodSandbox) (cgroup.Pod, bool) {
	parent := cgroup.PathOfParent(sandbox.GetLinux().GetCgroupParent())
	pod, _, ok := cgroup.PodOf(parent)
	return cmp.Or(pod, cgroup.Pod{UID: sandbox.GetUid(), Path: parent}), ok
}

// grantsOf returns a container's grants, which it reads from the arguments of the container's OCI hooks. It fails if
// the container names one of the driver's CDI devices but has no grant, which means that the runtime ignores CDI.
func grantsOf(container *api.Container) (grant.Set, error) {
	grants, err := grant.FromHooks(hooksOf(container))
	isOurs := func(device *api.CDIDevice) bool { return cdi.IsDeviceID(device.GetName()) }
	if err == nil && len(grants) == 0 && slices.ContainsFunc(container.GetCDIDevices(), isOurs) {
		return nil, errNoCDI
	}
	return grants, err
}

func hooksOf(container *api.Container) []grant.Hook {
	var hooks []grant.Hook
	for _, hook := range container.GetHooks().GetCreateRuntime() {
		hooks = append(hooks, grant.Hook{Path: hook.GetPath(), Args: hook.GetArgs()})
	}
	return hooks
}
