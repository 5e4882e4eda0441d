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
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// retryPeriod is how often every pod is checked although it has not changed. It costs no call to the API server.
const retryPeriod = 30 * time.Second

// Options holds the parts of the daemon that a [Watcher] uses. All are required.
type Options struct {
	NodeName string
	Client   kubernetes.Interface
	Ledger   *ledger.Ledger
	Host     pinning.Host
	Reporter *status.Reporter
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
	startWatch := source.WatchFuncWithContext
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		events, err := startWatch(ctx, options)
		if err == nil {
			opts.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonPodWatchFailed, "")
		}
		return events, err
	}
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
	handler := cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, isInInitialList bool) {
			// The daemon checks every prepared claim when it starts.
			if pod, ok := object.(*corev1.Pod); ok && !isInInitialList {
				w.checkAllocations(pod)
			}
			check(object)
		},
		UpdateFunc: func(_, object any) { check(object) },
	}
	_, err := w.pods.AddEventHandler(handler)
	if err := errors.Join(err, w.pods.SetTransform(trim), w.pods.SetWatchErrorHandlerWithContext(w.failed)); err != nil {
		return err
	}
	w.pods.RunWithContext(ctx)
	return nil
}

// checkAllocations has the claims that a new pod names read again, if they are prepared already. The kubelet does not
// prepare such a claim a second time, although it may have been allocated anew since a pod was deleted by force.
func (w *Watcher) checkAllocations(pod *corev1.Pod) {
	for _, grants := range grantsByContainer(pod, w.Ledger.Records()) {
		w.Reporter.CheckPodSpecs(grants.Claims())
	}
}

// failed is called when listing or watching the pods has failed. It warns on the Node if the daemon lacks the right,
// because unlike an outage of the API server, that shows nowhere else and does not pass by itself.
func (w *Watcher) failed(ctx context.Context, reflector *cache.Reflector, err error) {
	if cache.DefaultWatchErrorHandler(ctx, reflector, err); apierrors.IsForbidden(err) {
		w.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonPodWatchFailed, "the daemon may not watch the node's pods, so a "+
			"container that starts without the hook would run unpinned and unnoticed; "+
			"let the daemon list and watch pods, as the chart does")
	}
}

// Expected returns the grants that a container of a pod should have. It returns none for a pod that the watcher has
// yet to hear of. It never waits, so NRI handlers may call it.
func (w *Watcher) Expected(ref status.Pod, container string) grant.Set {
	if pod := w.pod(ref); pod != nil {
		return grantsByContainer(pod, w.Ledger.Records())[container]
	}
	return nil
}

// CheckAccounted is [status.CheckAccounted] for a pod that is about to take over a prepared claim, for which the
// kubelet makes no call to prepare. It passes a pod that the watcher has yet to hear of, and a pod that owns the claim
// already. It never waits, so NRI handlers may call it.
func (w *Watcher) CheckAccounted(ref status.Pod, claim grant.ClaimRef, placer *placement.Placer) error {
	pod := w.pod(ref)
	if owner, _ := w.Host.Roster.Owner(claim.UID); pod == nil || owner == ref.UID {
		return nil
	}
	err := status.CheckAccounted(pod, w.Ledger.Records(), placer)
	if err != nil {
		w.Reporter.EmitUnaccounted(claim, ref, err)
	}
	return err
}

// pod returns the trimmed copy of a pod, or nil if the watcher has yet to hear of the pod.
func (w *Watcher) pod(ref status.Pod) *corev1.Pod {
	object, _, _ := w.pods.GetStore().GetByKey(cache.NewObjectName(ref.Namespace, ref.Name).String())
	if pod, ok := object.(*corev1.Pod); ok && string(pod.UID) == ref.UID {
		return pod
	}
	return nil
}

// Pods returns the pods that the watcher has heard of, and whether it has listed the node's pods yet. The pods have
// only their names, claims, emptyDirs and requests; see [trim]. Pods never waits, and the caller must not change the
// result's elements.
func (w *Watcher) Pods() (pods []*corev1.Pod, isListed bool) {
	isListed = w.pods.HasSynced()
	for _, object := range w.pods.GetStore().List() {
		if pod, ok := object.(*corev1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods, isListed
}
