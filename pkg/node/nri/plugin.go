// Package nri is the NRI plugin. It confines new pods, and puts the values that
// the hook will set into each container's OCI spec, so that the runtime and
// systemd agree with them.
//
// The runtime drops a plugin that takes two seconds, and carries on without it.
// So no handler calls the API server or waits for a disk, and no promise rests
// on a handler being called. The plugin never sends an update unasked, which can
// deadlock older runtimes, and never updates a container but the one in hand.
package nri

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/nri/pkg/api"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/agents"
	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/reconciler"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/roster"
)

// lockBudget is how long a handler waits for the roster's lock before it leaves
// the work to the reconciler.
const lockBudget = 500 * time.Millisecond

// Options are what a [Plugin] works with.
type Options struct {
	Socket     string
	Node       pin.Node
	Agents     *agents.Registry
	Reconciler *reconciler.Reconciler
	Reporter   *report.Reporter
	Metrics    *metrics.Metrics
}

// Plugin handles the runtime's events once [Plugin.Run] is called.
type Plugin struct {
	Options
	connected  atomic.Bool
	unfit      atomic.Pointer[error]
	surveyOnce sync.Once
	surveyed   chan survey
}

// New returns a plugin.
func New(opts Options) *Plugin { return &Plugin{Options: opts, surveyed: make(chan survey, 1)} }

// Synchronize has the pods that started while the plugin was away confined.
func (p *Plugin) Synchronize(ctx context.Context, sandboxes []*api.PodSandbox, containers []*api.Container) ([]*api.ContainerUpdate, error) {
	klog.FromContext(ctx).Info("Connected to the container runtime")
	known := map[string]agents.Sandbox{}
	for _, sandbox := range sandboxes {
		known[sandbox.GetId()] = identityOf(sandbox)
	}
	p.Agents.Reset(known)
	p.surveyOnce.Do(func() { p.surveyed <- p.survey(sandboxes, containers) })
	p.connected.Store(true)
	p.Metrics.NRIConnected.Set(1)
	p.Reconciler.Kick()
	return nil, nil
}

// RunPodSandbox confines a pod before any of its containers exists. It fails the
// sandbox rather than let it onto held CPUs; the kubelet tries again.
func (p *Plugin) RunPodSandbox(_ context.Context, sandbox *api.PodSandbox) error {
	pod, ok := podOf(sandbox)
	if !ok {
		return nil
	}
	p.Agents.Add(sandbox.GetId(), identityOf(sandbox))
	if err := p.Node.ConfineNew(pod, p.Reconciler.Node); err != nil {
		p.Agents.Remove(sandbox.GetId())
		return fmt.Errorf("dranuma: keep the pod off exclusive CPUs: %w", err)
	}
	if slices.Contains(p.Reconciler.Node().Agents, pod.UID) {
		p.Reconciler.Kick()
	}
	return nil
}

// RemovePodSandbox forgets a sandbox.
func (p *Plugin) RemovePodSandbox(_ context.Context, sandbox *api.PodSandbox) error {
	p.Agents.Remove(sandbox.GetId())
	return nil
}

// CreateContainer gives a container its values, or refuses it a claim that
// another pod owns.
func (p *Plugin) CreateContainer(_ context.Context, sandbox *api.PodSandbox, container *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	grants, err := grantsOf(container)
	if err == nil {
		err = p.Node.CheckOwner(sandbox.GetUid(), grants.Claims())
	}
	if inUse := (*pin.InUseError)(nil); errors.As(err, &inUse) {
		p.Reporter.Refused(inUse.Claim, report.Pod{UID: sandbox.GetUid(), Namespace: sandbox.GetNamespace(), Name: sandbox.GetName()}, inUse)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("dranuma: %w", err)
	}
	values, ok, err := p.desired(sandbox, container, grants)
	if !ok {
		return nil, nil, err
	}
	adjustment := &api.ContainerAdjustment{}
	setResources(adjustment, values, container.GetLinux().GetResources())
	if !values.Interleave.IsZero() {
		adjustment.SetLinuxMemoryPolicy(api.MpolMode_MPOL_INTERLEAVE, values.Interleave.String())
	}
	adjustment.AddAnnotation(roster.AdjustedAnnotation, "true")
	for _, v := range cdi.Env(grants) {
		if v.Name == v1alpha1.EnvPoolCPUs {
			// The config may have moved the pools since prepare.
			v.Value = p.Reconciler.Node().Floors(grants.Total().Fractions).String()
		}
		adjustment.AddEnv(v.Name, v.Value)
	}
	return adjustment, nil, nil
}

// StartContainer sets what an OCI spec cannot say on a container whose pod holds
// a claim. The container has its cgroup by now, but has not run.
func (p *Plugin) StartContainer(ctx context.Context, sandbox *api.PodSandbox, _ *api.Container) error {
	pod, ok := podOf(sandbox)
	if !ok {
		return nil
	}
	if tenant, err := p.Node.Roster.Tenant(pod.UID); tenant == nil && err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lockBudget)
	defer cancel()
	if _, err := p.Node.Sync(ctx, pod); err != nil {
		klog.FromContext(ctx).V(2).Info("Leaving a new container to the reconciler", "pod", klog.KRef(sandbox.GetNamespace(), sandbox.GetName()), "err", err)
	}
	p.Reconciler.KickPod(pod)
	return nil
}

// UpdateContainer keeps a container's values through an in-place resize, in
// which the kubelet sends its own again.
func (p *Plugin) UpdateContainer(_ context.Context, sandbox *api.PodSandbox, container *api.Container, requested *api.LinuxResources) ([]*api.ContainerUpdate, error) {
	grants, err := grantsOf(container)
	if err != nil {
		return nil, fmt.Errorf("dranuma: %w", err)
	}
	values, ok, err := p.desired(sandbox, container, grants)
	if !ok {
		return nil, err
	}
	update := &api.ContainerUpdate{ContainerId: container.GetId()}
	setResources(update, values, requested)
	return []*api.ContainerUpdate{update}, nil
}

// PostUpdateContainer has the pod checked after a resize.
func (p *Plugin) PostUpdateContainer(_ context.Context, sandbox *api.PodSandbox, container *api.Container) error {
	if pod, ok := podOf(sandbox); ok {
		p.Reconciler.KickPod(pod)
	}
	grants, _ := grantsOf(container) // UpdateContainer has refused those that fail
	p.Reporter.Review(grants.Claims())
	return nil
}

// desired returns the values of a container with these grants. It reports false
// on an error, and for the containers of an ordinary pod, which have none.
func (p *Plugin) desired(sandbox *api.PodSandbox, container *api.Container, grants grant.Set) (enforce.Values, bool, error) {
	tenant, err := p.Node.Roster.Tenant(sandbox.GetUid())
	if err != nil {
		return enforce.Values{}, false, fmt.Errorf("dranuma: %w", err)
	}
	pod := enforce.Pod{Grants: grants, Containers: []enforce.Container{{Name: container.GetName(), Grants: grants}}}
	if tenant != nil {
		pod.Grants, pod.SpecQuota = tenant.Grants.With(grants...), tenant.SpecQuota
	}
	if len(pod.Grants) == 0 {
		return enforce.Values{}, false, nil
	}
	values := enforce.Desired(p.Reconciler.Node(), pod).Containers[0]
	if tenant != nil && p.Node.Shares(tenant, grants.Total().CPUs) {
		// The CPUs may be in a partition, which the runtime cannot dissolve. The
		// hook does, and then sets them.
		values.CPUs = mask.Set{}
	}
	return values, true, nil
}
