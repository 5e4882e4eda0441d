package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// statusPeriod is the least time between two writes of a status.
const statusPeriod = time.Second

// nextStatus moves a time only with what it is the time of, so that a status
// does not change because it was written.
func (g *group) nextStatus(pods []*corev1.Pod, now time.Time) diktyo.AppGroupStatus {
	next := g.status
	next.RunningWorkloads, next.TopologyOrder = 0, nil
	if g.graph != nil {
		next.TopologyOrder = g.graph.Order()
		for _, pod := range pods {
			if _, member := g.graph.WorkloadOf(pod); !member {
				continue
			}
			if pod.Status.Phase == corev1.PodRunning {
				next.RunningWorkloads++
			}
			if next.ScheduleStartTime.IsZero() || pod.CreationTimestamp.Before(&next.ScheduleStartTime) {
				next.ScheduleStartTime = pod.CreationTimestamp
			}
		}
	}
	if !slices.Equal(next.TopologyOrder, g.status.TopologyOrder) {
		next.TopologyCalculationTime = metav1.NewTime(now)
	}
	return next
}

// problem returns what the owner of a group should know, or nil.
func (g *group) problem() error {
	if g.err != nil || len(g.graph.Foreign()) == 0 {
		return g.err
	}
	first := g.graph.Foreign()[0]
	return fmt.Errorf("workloads of other namespaces are ignored, such as %.80q in %.80q; give those an AppGroup there", first.Name, first.Namespace)
}

func (r *Releaser) writeStatus(ctx context.Context) {
	if !r.statusStale.Swap(false) {
		return
	}
	w := r.caches.snapshot(r.opts)
	if w.loading {
		r.statusStale.Store(true)
		return
	}
	r.metrics.setLinks(w)

	warned := map[types.UID]string{}
	warn := func(kind schema.GroupVersionKind, object metav1.ObjectMeta, problem error) {
		if problem == nil {
			return
		}
		if warned[object.UID] = problem.Error(); r.warned[object.UID] != problem.Error() {
			reference := &corev1.ObjectReference{
				APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID,
			}
			r.events.Event(reference, corev1.EventTypeWarning, "InvalidSpec", problem.Error())
		}
	}
	var errs []error
	for key, g := range w.groups {
		warn(diktyo.AppGroupVersion.WithKind("AppGroup"), g.ObjectMeta, g.problem())
		errs = append(errs, patchStatus(ctx, r.custom.Resource(diktyo.AppGroups), g.ObjectMeta, g.status, g.nextStatus(w.pods[key], w.now)))
	}
	for _, t := range w.topologies {
		warn(diktyo.NetworkTopologyVersion.WithKind("NetworkTopology"), t.ObjectMeta, t.err)
		next := diktyo.NetworkTopologyStatus{NodeCount: int64(len(w.nodes)), WeightCalculationTime: t.written}
		errs = append(errs, patchStatus(ctx, r.custom.Resource(diktyo.NetworkTopologies), t.ObjectMeta, t.status, next))
	}
	r.warned = warned
	if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
		r.statusStale.Store(true)
		r.metrics.errors.Inc()
		klog.FromContext(ctx).Error(err, "Cannot write a status")
	}
}

// patchStatus writes what differs, if anything does.
func patchStatus[S any](ctx context.Context, api dynamic.NamespaceableResourceInterface, object metav1.ObjectMeta, old, next S) error {
	before, errBefore := json.Marshal(old)
	after, errAfter := json.Marshal(next)
	difference, errDifference := jsonpatch.CreateMergePatch(before, after)
	if err := errors.Join(errBefore, errAfter, errDifference); err != nil || string(difference) == "{}" {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "status": %s}`, object.ResourceVersion, difference)
	_, err := api.Namespace(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, patch, patchOptions, "status")
	if apierrors.IsNotFound(err) {
		// Upstream's CRDs have no status subresource.
		_, err = api.Namespace(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, patch, patchOptions)
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("%s/%s: %w", object.Namespace, object.Name, err)
	}
	return nil
}
