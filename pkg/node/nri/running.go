package nri

import (
	"context"
	"errors"

	"github.com/containerd/nri/pkg/api"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Holders waits until the plugin has connected for the first time, and returns the holders that were running at that
// moment. If ctx ends first, Holders returns ctx's error. Any other error means that the grants in some container's OCI
// hooks could not be read, so the list is incomplete.
func (p *Plugin) Holders(ctx context.Context) ([]pinning.NewContainer, error) {
	select {
	case <-p.listed:
		return p.holders, p.holdersErr
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// runningHolders returns those of the runtime's containers that have grants and a cgroup.
func (p *Plugin) runningHolders(pods []*api.PodSandbox, containers []*api.Container) ([]pinning.NewContainer, error) {
	byID := map[string]*api.PodSandbox{}
	for _, sandbox := range pods {
		byID[sandbox.GetId()] = sandbox
	}
	var holders []pinning.NewContainer
	var errs error
	for _, container := range containers {
		sandbox := byID[container.GetPodSandboxId()]
		pod, ok := podOf(sandbox)
		grants, err := grant.FromHooks(hooksOf(container))
		if errs = errors.Join(errs, err); !ok || len(grants) == 0 {
			continue
		}
		// Skip a container that has no cgroup because it is created but not started. The hook will add it to the roster when
		// it starts.
		if name := p.Host.Cgroups.ContainerCgroup(pod, container.GetId()); name != "" {
			unadjusted := container.GetAnnotations()[roster.AdjustedAnnotation] == ""
			holders = append(holders, pinning.NewContainer{
				Pod: pod, Namespace: sandbox.GetNamespace(), PodName: sandbox.GetName(),
				Holder: roster.Holder{Name: container.GetName(), Cgroup: name, Grants: grants, Unadjusted: unadjusted},
			})
		}
	}
	return holders, errs
}
