package nri

import (
	"errors"
	"slices"

	"github.com/containerd/nri/pkg/api"

	"github.com/dranuma/dranuma/pkg/agents"
	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/grant"
)

func identityOf(sandbox *api.PodSandbox) agents.Sandbox {
	return agents.Sandbox{PodUID: sandbox.GetUid(), Namespace: sandbox.GetNamespace(), Labels: sandbox.GetLabels()}
}

func podOf(sandbox *api.PodSandbox) (cgroup.Pod, bool) {
	pod, _, ok := cgroup.PodOf(sandbox.GetLinux().GetCgroupParent())
	return pod, ok
}

// grantsOf returns the grants in the hooks that CDI gave a container.
func grantsOf(container *api.Container) (grant.Set, error) {
	grants, err := grant.FromHooks(hooksOf(container))
	named := slices.ContainsFunc(container.GetCDIDevices(), func(d *api.CDIDevice) bool { return cdi.IsDeviceID(d.GetName()) })
	if err == nil && named && len(grants) == 0 {
		return nil, errors.New("the container runtime did not apply the claim's CDI device, so the container would run unpinned; set enable_cdi = true in its configuration")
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
