// Package nri is the daemon's plugin for the container runtime's Node Resource Interface. It keeps new pods off held
// CPUs. It also writes into a container's OCI spec the cgroup values that the hook will set, so that the runtime and
// systemd have the same values as the hook.
//
// The runtime goes on starting containers while the plugin is not connected. A holder therefore does not depend on the
// plugin for its CPUs, NUMA nodes, limits or partition, nor for its pod being the claim's only owner. The hook enforces
// all of those, or the holder does not start. These things do depend on the plugin:
//
//   - A new ordinary pod is kept off held CPUs, pools and promised memory from its start. Likewise, a sidecar is
//     kept off the CPUs that its own pod holds. Without the plugin, only partitions keep such containers off until
//     the reconciler's next pass.
//   - Memory is interleaved if the claim asks for that. Only the runtime can set a memory policy, so a holder that
//     was created without the plugin has no memory policy until it restarts.
//   - Node agents are recognised, by the namespace and labels of their sandboxes.
//   - A lost roster is rebuilt, from the runtime's list of containers. The daemon waits for that list before it
//     prepares a claim.
//   - A container with a claim is refused if the runtime does not run the hook, as when it has CDI turned off.
//     Without the plugin, such a container runs unpinned until package holders finds it.
//   - With unaccountedClaims set to Refuse, a pod whose requests are too low cannot take over a prepared claim.
//   - A container's environment variables list the CPUs of all its requests together.
//   - A command that is run in a container later, as by "kubectl exec", gets the claim's real-time priority limit too.
//
// The runtime disconnects a plugin that takes two seconds to answer. So no handler calls the API server or waits for a
// disk. Only StartContainer waits for the roster's lock, and RunPodSandbox for other pods to be moved, both briefly.
//
// The plugin updates a container only when the runtime asks about that container. An update that the runtime did not
// ask for can deadlock older runtimes.
package nri

import (
	"cmp"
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
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

// lockTimeout is how long StartContainer waits for the roster's lock. After that it leaves the pod's
// cgroups for the reconciler to set.
const lockTimeout = 500 * time.Millisecond

// admitTimeout is how long RunPodSandbox waits for the pod's NUMA nodes to be decided, and writeTimeout how long a
// handler then waits for its writes to cgroups.
const (
	admitTimeout = 900 * time.Millisecond
	writeTimeout = 900 * time.Millisecond
)

// Reconciler is what the plugin needs of package reconciler. None of the methods waits.
type Reconciler interface {
	RequestPass()
	RequestSync(cgroup.Pod)
	SetGuarded(connected bool)
}

// Options holds the parts of the daemon that a [Plugin] uses. All are required.
type Options struct {
	// Socket is the path of the runtime's NRI socket.
	Socket string
	// Expected returns the grants that a container should have according to its pod's spec, as far as that is known.
	// It must not wait.
	Expected func(pod status.Pod, container string) grant.Set
	// CheckAccounted fails if a pod may not take over a claim because its requests are too low. It must not wait.
	CheckAccounted func(pod status.Pod, claim grant.ClaimRef, placer *placement.Placer) error
	// AdmitPod puts a new pod's NUMA nodes into the node state. It fails if the pod may not start yet.
	AdmitPod   func(ctx context.Context, pod cgroup.Pod) error
	Host       pinning.Host
	State      *state.Store
	Reconciler Reconciler
	Reporter   *status.Reporter
	Metrics    *metrics.Metrics
}

// Plugin answers the container runtime's NRI calls about pods and containers, once [Plugin.Run] is called.
type Plugin struct {
	Options
	connected atomic.Bool
	// unsupported holds an error once the runtime has turned out to be one that the driver cannot work with.
	unsupported atomic.Pointer[error]
	// listed is closed when the runtime first lists its containers.
	listed   chan struct{}
	listOnce sync.Once
	// holders are the holders that were running when the plugin first connected. The field may be read only after p.listed
	// has been closed.
	holders []pinning.NewContainer
	// holdersErr is the error from finding the running holders at the first connection. [Plugin.Holders] returns it.
	holdersErr error
}

// New returns a plugin that is not connected yet.
func New(opts Options) *Plugin { return &Plugin{Options: opts, listed: make(chan struct{})} }

// Synchronize is called by the runtime at each new connection, with all pod sandboxes and containers. It gives the
// sandboxes to the [state.Store], which finds the node agents among them. It also asks the reconciler for a pass. Pods
// that started while the plugin was not connected may be on held CPUs, and the pass moves them off.
func (p *Plugin) Synchronize(
	ctx context.Context, sandboxes []*api.PodSandbox, containers []*api.Container,
) ([]*api.ContainerUpdate, error) {
	if err := checkParents(sandboxes); err != nil {
		p.unsupported.Store(&err)
		return nil, err
	}
	klog.FromContext(ctx).Info("Connected to the container runtime")
	known := map[string]state.Sandbox{}
	for _, sandbox := range sandboxes {
		known[sandbox.GetId()] = identityOf(sandbox)
	}
	p.State.SetSandboxes(known)
	p.listOnce.Do(func() {
		p.holders, p.holdersErr = p.runningHolders(sandboxes, containers)
		close(p.listed)
	})
	p.connected.Store(true)
	p.Metrics.NRIConnected.Set(1)
	p.Reconciler.SetGuarded(true)
	p.Reconciler.RequestPass()
	return nil, nil
}

// RunPodSandbox keeps a new pod off held CPUs and promised memory, before any of its containers exists. If it
// cannot, its error makes the runtime fail the sandbox, and the kubelet tries again.
func (p *Plugin) RunPodSandbox(ctx context.Context, sandbox *api.PodSandbox) error {
	pod, ok := podOf(sandbox)
	if !ok {
		return nil
	}
	p.State.AddSandbox(sandbox.GetId(), identityOf(sandbox))
	ctx, cancel := context.WithTimeout(ctx, admitTimeout)
	defer cancel()
	err := p.AdmitPod(ctx, pod)
	if err == nil {
		err = p.confine(pod)
	}
	if err != nil {
		p.State.RemoveSandbox(sandbox.GetId())
		return err
	}
	// If the pod is a node agent, ask the reconciler for a pass. The pass writes the node state to the roster, where the
	// hook looks up the node agents.
	if slices.Contains(p.State.NodeState().Agents, pod.UID) {
		p.Reconciler.RequestPass()
	}
	return nil
}

// RemovePodSandbox makes the [state.Store] forget a pod sandbox, so that a pod that has ended
// no longer counts as a node agent.
func (p *Plugin) RemovePodSandbox(_ context.Context, sandbox *api.PodSandbox) error {
	p.State.RemoveSandbox(sandbox.GetId())
	return nil
}

// CreateContainer puts a container's cpuset, limits, memory policy and environment into its OCI spec. It leaves the
// containers of ordinary pods alone. It refuses a container that should have the hook and does not, whose claim another
// pod owns, or whose grants are out of date. The hook would refuse the last two as well, but the kubelet retries a
// failed creation under any restartPolicy, and a failed start only if the policy allows.
func (p *Plugin) CreateContainer(
	_ context.Context, sandbox *api.PodSandbox, container *api.Container,
) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	grants, values, err := p.valuesOf(sandbox, container)
	if expected := p.Expected(refOf(sandbox), container.GetName()); len(grants) == 0 && len(expected) > 0 {
		err = p.refuse(sandbox, container, expected, cmp.Or(err, errNoCDI))
	}
	if err == nil {
		err = p.Host.CheckGrants(sandbox.GetUid(), grants)
	}
	if placer := p.State.Placer(); err == nil && len(grants) > 0 && placer.Offer.RefuseUnaccounted {
		err = p.CheckAccounted(refOf(sandbox), grants[0].Claim, placer)
	}
	if inUse, ok := errors.AsType[*pinning.InUseError](err); ok {
		p.Reporter.EmitClaimInUse(inUse.Claim, refOf(sandbox), inUse)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("dranuma: %w", err)
	}
	if values == nil {
		return nil, nil, nil
	}
	adjustment := &api.ContainerAdjustment{}
	setResources(adjustment, values, container.GetLinux().GetResources(), quotaUnset)
	if !values.Interleave.IsZero() {
		adjustment.SetLinuxMemoryPolicy(api.MpolMode_MPOL_INTERLEAVE, values.Interleave.String())
	}
	if priority := uint64(grants.Total().RealtimeLimit()); priority > 0 {
		adjustment.AddRlimit(pinning.RlimitRealtime, priority, priority)
	}
	adjustment.AddAnnotation(roster.AdjustedAnnotation, "true")
	for _, v := range cdi.Env(grants) {
		if v.Name == v1alpha1.EnvPoolCPUs {
			// Use the pools' current floors, not those in the grants, because a change of the NodeConfig may have moved the
			// pools since the claim was prepared.
			v.Value = p.State.NodeState().Floors(grants.Total().Fractions).String()
		}
		adjustment.AddEnv(v.Name, v.Value)
	}
	return adjustment, nil, nil
}

// StartContainer is called when a new container has its cgroup but has not run yet. If the container's pod has grants,
// StartContainer syncs the pod. The sync sets the cgroup values that an OCI spec cannot express. A container with no
// grant of its own depends on the sync for those values, because the hook does not run for it. If the sync fails, the
// reconciler tries again.
//
// StartContainer refuses a container whose hook the runtime has skipped. CRI-O only logs that
// refusal, and the container is then left to package holders.
func (p *Plugin) StartContainer(ctx context.Context, sandbox *api.PodSandbox, container *api.Container) error {
	pod, ok := podOf(sandbox)
	if !ok {
		return nil
	}
	entry, err := p.Host.Roster.Pod(pod.UID)
	// The error of grantsOf is ignored, because CreateContainer or the hook has refused the container if there is one.
	if grants, _ := grantsOf(container); len(grants) > 0 && err == nil && !entry.Lists(container.GetId()) {
		return fmt.Errorf("dranuma: %w", p.refuse(sandbox, container, grants, errNoHook))
	}
	if entry == nil && err == nil {
		return p.confineAgain(pod)
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if err := withinWriteTimeout(func() error { _, err := p.Host.Sync(ctx, pod); return err }); err != nil {
		klog.FromContext(ctx).V(2).Info("Leaving a new container to the reconciler",
			"pod", klog.KRef(sandbox.GetNamespace(), sandbox.GetName()), "err", err)
		p.Reconciler.RequestSync(pod)
	}
	return nil
}

// PostStartContainer has the reconciler take over a pod with grants, once one of its containers runs. The reconciler
// then calls systemd and has the claims' status written. Any earlier, that work would slow the container's start.
func (p *Plugin) PostStartContainer(_ context.Context, sandbox *api.PodSandbox, _ *api.Container) error {
	if pod, ok := podOf(sandbox); ok {
		if entry, err := p.Host.Roster.Pod(pod.UID); entry != nil || err != nil {
			p.Reconciler.RequestSync(pod)
		}
	}
	return nil
}

// confineAgain restores the cpuset of an ordinary pod if systemd has cleared it. The kernel lets systemd do that while
// the pod has no process, which with CRI-O is the case until a container is created.
func (p *Plugin) confineAgain(pod cgroup.Pod) error {
	if cpus, err := p.Host.Cgroups.CPUs(pod.Path); err != nil || !cpus.IsZero() {
		return nil
	}
	return p.confine(pod)
}

func (p *Plugin) confine(pod cgroup.Pod) error {
	if err := withinWriteTimeout(func() error { return p.Host.ConfineNew(pod, p.State.NodeState) }); err != nil {
		return fmt.Errorf("dranuma: keep the pod off exclusive CPUs: %w", err)
	}
	return nil
}

// withinWriteTimeout runs a function that writes cgroups, and stops waiting for it after writeTimeout. A write to any
// cpuset can block for as long as the kernel is migrating another cgroup's pages.
func withinWriteTimeout(write func() error) error {
	done := make(chan error, 1)
	go func() { done <- write() }()
	select {
	case err := <-done:
		return err
	case <-time.After(writeTimeout):
		return errors.New("the kernel is busy, as when it migrates the pages of another pod")
	}
}

// refuse has the reason why a container may not start shown on the claims of the given grants, and returns the reason.
func (p *Plugin) refuse(sandbox *api.PodSandbox, container *api.Container, grants grant.Set, why error) error {
	pod, _ := podOf(sandbox)
	return p.Host.Refuse(pinning.NewContainer{
		Pod: pod, Namespace: sandbox.GetNamespace(), PodName: sandbox.GetName(),
		Holder: roster.Holder{Name: container.GetName(), Grants: grants},
	}, why)
}

// UpdateContainer is called for an in-place resize. It writes the driver's cpuset and limits for the container into the
// update. Otherwise the resources that the kubelet requested would replace them.
func (p *Plugin) UpdateContainer(
	_ context.Context, sandbox *api.PodSandbox, container *api.Container, requested *api.LinuxResources,
) ([]*api.ContainerUpdate, error) {
	_, values, err := p.valuesOf(sandbox, container)
	if err != nil {
		return nil, fmt.Errorf("dranuma: %w", err)
	}
	if values == nil {
		return nil, nil
	}
	update := &api.ContainerUpdate{ContainerId: container.GetId()}
	var noQuota int64 = quotaUnset
	if container.GetLinux().GetResources().GetCpu().GetQuota().GetValue() > 0 {
		noQuota = quotaLifted
	}
	if setResources(update, values, requested, noQuota); update.GetLinux() == nil {
		// NRI would take an update that sets nothing for empty resources, and drop those that the kubelet requested.
		return nil, nil
	}
	return []*api.ContainerUpdate{update}, nil
}

// PostUpdateContainer is called after an in-place resize. It asks the reconciler to sync the pod's cgroups, and asks
// the [status.Reporter] to warn if the pod's new requests and limits disagree with its claims.
func (p *Plugin) PostUpdateContainer(_ context.Context, sandbox *api.PodSandbox, container *api.Container) error {
	if pod, ok := podOf(sandbox); ok {
		p.Reconciler.RequestSync(pod)
	}
	grants, _ := grantsOf(container) // ignore the error: UpdateContainer refuses a resize if grantsOf fails
	p.Reporter.CheckPodSpecs(grants.Claims())
	return nil
}

// valuesOf returns a container's grants, and the cgroup values to put in its OCI spec. The values are nil
// for a container of an ordinary pod.
func (p *Plugin) valuesOf(sandbox *api.PodSandbox, container *api.Container) (grant.Set, *desired.Values, error) {
	grants, err := grantsOf(container)
	if err != nil {
		return nil, nil, err
	}
	pod, _ := podOf(sandbox)
	values, err := p.Host.ContainerValues(p.State.NodeState(), pod, desired.Container{
		Name: container.GetName(), Cgroup: p.Host.Cgroups.ContainerCgroup(pod, container.GetId()), Grants: grants,
	})
	return grants, values, err
}
