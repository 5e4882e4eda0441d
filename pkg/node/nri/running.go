package nri

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/containerd/nri/pkg/api"

	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/roster"
)

// survey is the holders that were running when the plugin first connected.
type survey struct {
	holders []pin.Arrival
	err     error
}

// Holders waits for the first connection, and returns the containers that ran
// with grants then. It answers once.
func (p *Plugin) Holders(ctx context.Context) ([]pin.Arrival, error) {
	select {
	case s := <-p.surveyed:
		return s.holders, s.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Plugin) survey(sandboxes []*api.PodSandbox, containers []*api.Container) survey {
	byID := map[string]*api.PodSandbox{}
	for _, sandbox := range sandboxes {
		byID[sandbox.GetId()] = sandbox
	}
	var s survey
	for _, container := range containers {
		sandbox := byID[container.GetPodSandboxId()]
		pod, ok := podOf(sandbox)
		grants, err := grant.FromHooks(hooksOf(container))
		if s.err = errors.Join(s.err, err); !ok || len(grants) == 0 {
			continue
		}
		// A container that is only created has no cgroup; its hook is yet to run.
		children, _ := p.Node.Cgroups.Children(pod.Path)
		i := slices.IndexFunc(children, func(name string) bool {
			return strings.Contains(name, container.GetId()) && !strings.Contains(name, "conmon")
		})
		if i >= 0 {
			s.holders = append(s.holders, pin.Arrival{Pod: pod, Namespace: sandbox.GetNamespace(), PodName: sandbox.GetName(), Holder: roster.Holder{
				Name: container.GetName(), Cgroup: children[i], Grants: grants,
				Unadjusted: container.GetAnnotations()[roster.AdjustedAnnotation] == "",
			}})
		}
	}
	return s
}
