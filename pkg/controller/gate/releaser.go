// Package gate carries out network-aware placement with the stock scheduler. The webhook
// [Admit] holds each new pod of an AppGroup with a scheduling gate. The leader then ungates an
// AppGroup's pods one at a time: it lifts the gate, adds the node affinity that package steer
// decides on, and waits to see which node the pod gets before it decides on the next pod. See
// [AddReleaser].
//
// A missing or invalid AppGroup or NetworkTopology never holds a pod for good: the pod is
// ungated with an Event that names the problem. [Ungate] is for the pods that are still
// gated after the controller has been removed.
//
// In the names of this package, to release a pod is to ungate it, and a group is an AppGroup.
package gate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	component = "dranuma-controller"
	// pollPeriod is the longest time between two checks for pods to ungate. A pod's timeout can expire without any object
	// changing, so watch events alone are not enough to trigger a check.
	pollPeriod     = 250 * time.Millisecond
	requestTimeout = 10 * time.Second
)

// releaser ungates the pods of AppGroups, and writes the status of AppGroups and NetworkTopologies.
type releaser struct {
	opts    Options
	client  kubernetes.Interface
	custom  dynamic.Interface
	caches  caches
	metrics *metrics
	events  record.EventRecorder
	recent  recentReleases

	wake        chan struct{}
	statusStale atomic.Bool
	// warned has the last warning sent for each AppGroup and NetworkTopology, to avoid repeating it.
	warned map[types.UID]string
}

// AddReleaser makes mgr, while it is the leader, ungate the pods of AppGroups and write the status of AppGroups and
// NetworkTopologies. Only one process in a cluster may do this at a time. The CRDs of the two kinds need not be
// installed. AddReleaser registers metrics, so a process may call it only once.
func AddReleaser(mgr manager.Manager, opts Options) (err error) {
	r := &releaser{opts: opts, metrics: newMetrics(), wake: make(chan struct{}, 1)}
	if r.client, err = kubernetes.NewForConfig(mgr.GetConfig()); err != nil {
		return err
	}
	if r.custom, err = dynamic.NewForConfig(mgr.GetConfig()); err != nil {
		return err
	}
	if r.caches, err = newCaches(r.client, r.custom, opts, r.changed); err != nil {
		return err
	}
	return mgr.Add(r)
}

func (r *releaser) changed() {
	r.statusStale.Store(true)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Start runs the informers, ungates pods, and writes the status of AppGroups and NetworkTopologies, until ctx ends.
func (r *releaser) Start(ctx context.Context) error {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: r.client.CoreV1().Events("")})
	r.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: component})

	var running sync.WaitGroup
	defer running.Wait()
	for _, informer := range r.caches.all() {
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	running.Go(func() { wait.UntilWithContext(ctx, r.writeStatus, statusPeriod) })
	running.Go(func() { wait.UntilWithContext(ctx, r.releaseUnlabelled, r.opts.Timeout) })

	for started := time.Now(); ctx.Err() == nil; {
		r.releaseDue(ctx, started)
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(pollPeriod):
		}
	}
	return nil
}

// releaseDue looks once at all gated pods, and ungates those whose wait is over. The given time is when this replica
// became the leader.
func (r *releaser) releaseDue(ctx context.Context, started time.Time) {
	held := r.caches.gatedPods()
	r.metrics.gated.Set(float64(held))
	if held == 0 {
		return
	}
	s := r.caches.snapshot(r.opts)
	s.started = started
	for _, next := range s.plan(r.recent.observe(s)) {
		err := r.release(ctx, next)
		// If the API server refused the patch, try again without node affinity: an admission policy may refuse the affinity,
		// and still allow a patch that only lifts the gate. Once the pod's timeout has passed, do so after any error.
		refused := apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
		failedWhenOverdue := err != nil && s.overdue(next.pod)
		if refused || failedWhenOverdue {
			cause := fmt.Sprintf("the API server did not accept its affinity: %.500v", err)
			err = r.release(ctx, unsteered(next.pod, reasonUnsteered, cause))
		}
		if err != nil && ctx.Err() == nil {
			r.recent.fail(next.pod, time.Now())
			r.metrics.errors.Inc()
			klog.FromContext(ctx).Error(err, "Cannot release a pod", "pod", klog.KObj(next.pod))
		}
	}
}

func (r *releaser) release(ctx context.Context, next release) error {
	patch, err := next.patch()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pods := r.client.CoreV1().Pods(next.pod.Namespace)
	pod, err := pods.Patch(ctx, next.pod.Name, types.MergePatchType, patch, patchOptions)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return nil // the informer's cache is stale, and its update will make releaseDue run again
	case err != nil:
		return err
	}
	r.recent.released[pod.UID] = pod
	r.report(ctx, next)
	return nil
}

// releaseUnlabelled ungates the pods that lost their AppGroup label while they were gated. It asks the API server,
// because the informer's cache holds only pods with that label.
func (r *releaser) releaseUnlabelled(ctx context.Context) {
	pods, err := Ungate(ctx, r.client, "!"+v1alpha1.LabelAppGroup)
	if err != nil && ctx.Err() == nil {
		r.metrics.errors.Inc()
		klog.FromContext(ctx).Error(err, "Cannot release the pods that have left their group")
	}
	for _, pod := range pods {
		r.report(ctx, unsteered(pod, reasonNoGroup, "it no longer has the label "+v1alpha1.LabelAppGroup))
	}
}

func (r *releaser) report(ctx context.Context, done release) {
	r.events.Event(done.pod, done.reason.eventType(), string(done.reason), done.message)
	r.metrics.releases.WithLabelValues(string(done.reason)).Inc()
	r.metrics.held.Observe(time.Since(done.pod.CreationTimestamp.Time).Seconds())
	klog.FromContext(ctx).V(3).Info("Released a pod",
		"pod", klog.KObj(done.pod), "reason", done.reason, "message", done.message)
}
