// Package holders finds the containers that name a prepared claim, but that the hook has not reached.
//
// The hook is part of a claim's CDI spec, so a runtime that ignores CDI starts such a container like any other, and
// nothing on the node shows that it is a holder. Only its pod's spec does. A [Watcher] therefore watches the node's
// pods in the API server. The NRI plugin asks the Watcher before a container is created, and refuses the container.
// One that starts all the same, as while the daemon is down, is pinned by the Watcher, or killed if it cannot be.
package holders

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// retryPeriod is how often every pod is checked although it has not changed. It costs no call to the API server.
const retryPeriod = 30 * time.Second

// Options holds the parts of the daemon that a [Watcher] uses. All are required.
type Options struct {
	NodeName string
	Client   kubernetes.Interface
	Ledger   *ledger.Ledger
	Host     pinning.Host
	Metrics  *metrics.Metrics
	// RequestSync is called for a pod in which the watcher has pinned a container, so that its claims' status says so.
	RequestSync func(cgroup.Pod)
}

// Watcher knows which grants each container on the node should have, once [Watcher.Run] has listed the node's pods.
type Watcher struct {
	Options
	pods cache.SharedInformer
}

// New returns a watcher that knows no pods yet.
func New(opts Options) *Watcher {
	onNode := fields.OneTermEqualSelector("spec.nodeName", opts.NodeName)
	source := cache.NewListWatchFromClient(opts.Client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, onNode)
	return &Watcher{Options: opts, pods: cache.NewSharedInformer(source, &corev1.Pod{}, retryPeriod)}
}

// Run watches the node's pods until ctx ends. It must be called only once the roster lists every holder that the hook
// has admitted.
func (w *Watcher) Run(ctx context.Context) error {
	check := func(object any) {
		pod, ok := object.(*corev1.Pod)
		if !ok || len(pod.Spec.ResourceClaims) == 0 {
			return
		}
		if err := w.pinUnhooked(ctx, pod); err != nil && ctx.Err() == nil {
			w.Metrics.ReconcileErrors.Inc()
			klog.FromContext(ctx).Error(err, "Failed to check that a pod's holders are pinned", "pod", klog.KObj(pod))
		}
	}
	handler := cache.ResourceEventHandlerFuncs{AddFunc: check, UpdateFunc: func(_, object any) { check(object) }}
	_, err := w.pods.AddEventHandler(handler)
	if err = errors.Join(err, w.pods.SetTransform(trim)); err == nil {
		w.pods.RunWithContext(ctx)
	}
	return err
}

// Expected returns the grants that a container of a pod should have. It returns none for a pod that the watcher has
// yet to hear of. It never waits, so NRI handlers may call it.
func (w *Watcher) Expected(ref status.Pod, container string) grant.Set {
	object, _, _ := w.pods.GetStore().GetByKey(cache.NewObjectName(ref.Namespace, ref.Name).String())
	if pod, ok := object.(*corev1.Pod); ok && string(pod.UID) == ref.UID {
		return grantsByContainer(pod, w.Ledger.Records())[container]
	}
	return nil
}

// pinUnhooked pins the pod's running containers that should have grants, and that the roster does not list.
func (w *Watcher) pinUnhooked(ctx context.Context, pod *corev1.Pod) (errs error) {
	entry, err := w.Host.Roster.Pod(string(pod.UID))
	if err != nil {
		return nil // The reconciler reports a damaged entry.
	}
	expected := grantsByContainer(pod, w.Ledger.Records())
	for _, container := range pod.Status.ContainerStatuses {
		_, id, _ := strings.Cut(container.ContainerID, "://")
		grants := expected[container.Name]
		if running := container.State.Running != nil && id != ""; running && len(grants) > 0 && !entry.Lists(id) {
			holder := roster.Holder{Name: container.Name, Grants: grants, Unadjusted: true, Unhooked: true}
			errs = errors.Join(errs, w.pin(ctx, pod, id, holder))
		}
	}
	return errs
}

// pin admits a container as the hook would have, given the runtime's id of the container. It does nothing if the
// container has ended, which a pod's status shows only later.
func (w *Watcher) pin(ctx context.Context, pod *corev1.Pod, id string, holder roster.Holder) error {
	tree := w.Host.Cgroups
	all, err := tree.Pods()
	i := slices.IndexFunc(all, func(p cgroup.Pod) bool { return p.UID == string(pod.UID) })
	if i < 0 {
		return err
	}
	holder.Cgroup = tree.ContainerCgroup(all[i], id)
	path := all[i].Container(holder.Cgroup)
	if holder.Cgroup == "" || tree.IsEmpty(path) {
		return nil
	}
	logger := klog.FromContext(ctx).WithValues("pod", klog.KObj(pod), "container", holder.Name)
	container := pinning.NewContainer{Pod: all[i], Namespace: pod.Namespace, PodName: pod.Name, Holder: holder}
	switch err := w.Host.Admit(ctx, container); {
	case err == nil:
		logger.Info("Pinned a container that started without the hook")
		w.RequestSync(container.Pod)
		return nil
	case errors.As(err, new(*pinning.InUseError)) || errors.As(err, new(*pinning.NotPinnedError)):
		logger.Error(w.Host.Refuse(container, err), "Killing a container that started without the hook")
		return tree.Kill(path)
	default:
		// The fault may be the daemon's own, such as a lost roster, and that is no reason to kill a workload.
		return err
	}
}
