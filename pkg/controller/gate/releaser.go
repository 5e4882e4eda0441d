// Package gate places the pods of AppGroups with the stock scheduler. [Admit] holds
// each new pod with a scheduling gate. A [Releaser] lets a group's pods go one at a
// time, each with the node affinity that package steer decides on, and waits to see
// where it lands before it decides on the next.
//
// No pod is held for good: whatever is missing or broken, it goes with an Event that
// says so. [Ungate] is for the pods that are left when no Releaser runs.
package gate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	component = "dranuma-controller"
	// clockPeriod is how soon a wait that has run out is noticed.
	clockPeriod    = 250 * time.Millisecond
	requestTimeout = 10 * time.Second
)

// Releaser releases gated pods, and writes the status of AppGroups and
// NetworkTopologies. Only one may run in a cluster.
type Releaser struct {
	opts    Options
	client  kubernetes.Interface
	custom  dynamic.Interface
	caches  caches
	metrics *metrics
	events  record.EventRecorder
	flights flights

	wake        chan struct{}
	statusStale atomic.Bool
	// warned has the last warning about each group and topology.
	warned map[types.UID]string
}

// NewReleaser returns a Releaser that reads nothing until it is started.
func NewReleaser(config *rest.Config, opts Options, registry prometheus.Registerer) (r *Releaser, err error) {
	r = &Releaser{opts: opts, metrics: newMetrics(registry), wake: make(chan struct{}, 1)}
	if r.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if r.custom, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if r.caches, err = newCaches(r.client, r.custom, opts, r.changed); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Releaser) changed() {
	r.statusStale.Store(true)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Start works until ctx ends. A manager calls it in the leader only.
func (r *Releaser) Start(ctx context.Context) error {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: r.client.CoreV1().Events("")})
	r.events = broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: component})

	var running sync.WaitGroup
	defer running.Wait()
	for _, source := range r.caches.all() {
		running.Go(func() { source.RunWithContext(ctx) })
	}
	running.Go(func() { wait.UntilWithContext(ctx, r.writeStatus, statusPeriod) })
	running.Go(func() { wait.UntilWithContext(ctx, r.releaseStrays, r.opts.Timeout) })

	for started := time.Now(); ctx.Err() == nil; {
		r.releaseDue(ctx, started)
		select {
		case <-ctx.Done():
		case <-r.wake:
		case <-time.After(clockPeriod):
		}
	}
	return nil
}

// releaseDue makes one pass over the gated pods.
func (r *Releaser) releaseDue(ctx context.Context, started time.Time) {
	held := r.caches.gatedPods()
	r.metrics.gated.Set(float64(held))
	if held == 0 {
		return
	}
	w := r.caches.snapshot(r.opts)
	w.started = started
	for _, next := range w.plan(r.flights.observe(w)) {
		err := r.release(ctx, next)
		// An admission policy may forbid the affinity, and still let the gate be lifted.
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || err != nil && w.overdue(next.pod) {
			err = r.release(ctx, unsteered(next.pod, reasonUnsteered, fmt.Sprintf("the API server did not accept its affinity: %.500v", err)))
		}
		if err != nil && ctx.Err() == nil {
			r.flights.fail(next.pod, time.Now())
			r.metrics.errors.Inc()
			klog.FromContext(ctx).Error(err, "Cannot release a pod", "pod", klog.KObj(next.pod))
		}
	}
}

func (r *Releaser) release(ctx context.Context, next release) error {
	patch, err := next.patch()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := r.client.CoreV1().Pods(next.pod.Namespace).Patch(ctx, next.pod.Name, types.MergePatchType, patch, patchOptions)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return nil // the cache is behind, and its update brings another pass
	case err != nil:
		return err
	}
	r.flights.released[pod.UID] = pod
	r.announce(ctx, next)
	return nil
}

// releaseStrays is for pods that lost their label while gated, which no cache shows.
func (r *Releaser) releaseStrays(ctx context.Context) {
	pods, err := Ungate(ctx, r.client, "!"+v1alpha1.LabelAppGroup)
	if err != nil && ctx.Err() == nil {
		r.metrics.errors.Inc()
		klog.FromContext(ctx).Error(err, "Cannot release the pods that have left their group")
	}
	for _, pod := range pods {
		r.announce(ctx, unsteered(pod, reasonNoGroup, "it no longer has the label "+v1alpha1.LabelAppGroup))
	}
}

func (r *Releaser) announce(ctx context.Context, done release) {
	r.events.Event(done.pod, done.reason.eventType(), string(done.reason), done.message)
	r.metrics.releases.WithLabelValues(string(done.reason)).Inc()
	r.metrics.held.Observe(time.Since(done.pod.CreationTimestamp.Time).Seconds())
	klog.FromContext(ctx).V(3).Info("Released a pod", "pod", klog.KObj(done.pod), "reason", done.reason, "message", done.message)
}
