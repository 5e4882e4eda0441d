package holders

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// pinUnhooked pins the pod's running containers that should have grants, and that the roster does not list.
func (w *Watcher) pinUnhooked(ctx context.Context, pod *corev1.Pod) (errs error) {
	entry, err := w.Host.Roster.Pod(string(pod.UID))
	if err != nil {
		return nil // The reconciler reports a damaged entry.
	}
	expected, tree := grantsByContainer(pod, w.Ledger.Records()), w.Host.Cgroups
	for _, container := range pod.Status.ContainerStatuses {
		_, id, _ := strings.Cut(container.ContainerID, "://")
		grants := expected[container.Name]
		if running := container.State.Running != nil && id != ""; !running || len(grants) == 0 || entry.Lists(id) {
			continue
		}
		all, err := tree.Pods()
		i := slices.IndexFunc(all, func(p cgroup.Pod) bool { return p.UID == string(pod.UID) })
		if i < 0 {
			return err
		}
		holder := roster.Holder{
			Name: container.Name, Cgroup: tree.ContainerCgroup(all[i], id), Grants: grants, Unadjusted: true, Unhooked: true,
		}
		// A pod's status shows the end of a container late, so the container may have no process or no cgroup any more.
		switch {
		case holder.Cgroup != "" && !tree.IsEmpty(all[i].Container(holder.Cgroup)):
			unhooked := pinning.NewContainer{Pod: all[i], Namespace: pod.Namespace, PodName: pod.Name, Holder: holder}
			errs = errors.Join(errs, w.pin(ctx, unhooked))
		case holder.Cgroup == "" && entry == nil && !tree.IsEmpty(all[i].Path):
			w.warnNotPinned(pod.Name, holder, "has no cgroup on the host that the daemon could pin; "+
				"use a RuntimeClass that runs runc or crun, and create the pod again")
		}
	}
	return errs
}

// pin admits a running container as the hook would have, and kills the container if the hook would have refused it.
func (w *Watcher) pin(ctx context.Context, c pinning.NewContainer) error {
	logger := klog.FromContext(ctx).WithValues("pod", klog.KRef(c.Namespace, c.PodName), "container", c.Holder.Name)
	err := w.Host.Admit(ctx, c)
	switch inUse, isInUse := errors.AsType[*pinning.InUseError](err); {
	case err == nil:
		logger.Info("Pinned a container that started without the hook")
		w.RequestSync(c.Pod)
		return nil
	case isInUse:
		w.Reporter.EmitClaimInUse(inUse.Claim, status.Pod{UID: c.Pod.UID, Namespace: c.Namespace, Name: c.PodName}, inUse)
	case !errors.As(err, new(*pinning.NotPinnedError)):
		// The fault may be the daemon's own, such as a lost roster, and that is no reason to kill a workload.
		w.warnNotPinned(c.PodName, c.Holder, "the daemon has failed to pin it: "+err.Error())
		return err
	}
	logger.Error(w.Host.Refuse(c, err), "Killing a container that started without the hook")
	return w.Host.Cgroups.Kill(c.Pod.Container(c.Holder.Cgroup))
}

// warnNotPinned warns about a container that has been neither pinned nor killed. The reconciler removes the warning if
// a holder is later pinned in that pod.
func (w *Watcher) warnNotPinned(podName string, holder roster.Holder, why string) {
	message := fmt.Sprintf("container %q of pod %s started without the driver's hook, and %s", holder.Name, podName, why)
	for _, claim := range holder.Grants.Claims() {
		w.Reporter.SetWarning(claim.UID, v1alpha1.ReasonNotPinned, message)
	}
}
