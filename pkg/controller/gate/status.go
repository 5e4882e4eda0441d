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

// statusPeriod is the shortest time between two updates of the status of AppGroups and NetworkTopologies.
const statusPeriod = time.Second

// nextStatus returns the status that an AppGroup should have. It updates TopologyCalculationTime only if TopologyOrder,
// the order in which workloads are ungated, has changed. If the time were always updated, each write of the status
// would cause a watch event and so another write, without end.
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

// problem returns an error if the AppGroup is invalid or lists workloads of other namespaces, and otherwise nil. The
// error's text is meant for a warning Event on the AppGroup.
func (g *group) problem() error {
	if g.err != nil || len(g.graph.Foreign()) == 0 {
		return g.err
	}
	first := g.graph.Foreign()[0]
	return fmt.Errorf("workloads of other namespaces are ignored, such as %.80q in %.80q; "+
		"give those an AppGroup there", first.Name, first.Namespace)
}

// writeStatus updates the status of every AppGroup and NetworkTopology, and the gauge of unused bandwidth. If an
// AppGroup or NetworkTopology has a new problem, such as an invalid spec, writeStatus sends an Event for it. It does
// this work only if a watched object has changed since the previous call, or if that call failed.
func (r *releaser) writeStatus(ctx context.Context) {
	if !r.statusStale.Swap(false) {
		return
	}
	s := r.caches.snapshot(r.opts)
	if s.loading {
		r.statusStale.Store(true)
		return
	}
	r.metrics.setLinks(s)

	warned := map[types.UID]string{}
	warn := func(version schema.GroupVersion, kind string, object metav1.ObjectMeta, problem error) {
		if problem == nil {
			return
		}
		if warned[object.UID] = problem.Error(); r.warned[object.UID] != problem.Error() {
			reference := &corev1.ObjectReference{
				APIVersion: version.String(), Kind: kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID,
			}
			r.events.Event(reference, corev1.EventTypeWarning, "InvalidSpec", problem.Error())
		}
	}
	var errs []error
	for key, g := range s.groups {
		warn(diktyo.AppGroupVersion, "AppGroup", g.ObjectMeta, g.problem())
		next := g.nextStatus(s.pods[key], s.now)
		errs = append(errs, patchStatus(ctx, r.custom.Resource(diktyo.AppGroups), g.ObjectMeta, g.status, next))
	}
	for _, t := range s.topologies {
		warn(diktyo.NetworkTopologyVersion, "NetworkTopology", t.ObjectMeta, t.err)
		next := diktyo.NetworkTopologyStatus{NodeCount: int64(len(s.nodes)), WeightCalculationTime: t.weightsChanged}
		errs = append(errs, patchStatus(ctx, r.custom.Resource(diktyo.NetworkTopologies), t.ObjectMeta, t.status, next))
	}
	r.warned = warned
	if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
		r.statusStale.Store(true)
		r.metrics.errors.Inc()
		klog.FromContext(ctx).Error(err, "Cannot write a status")
	}
}

// patchStatus changes an object's status from old to next. It patches only the fields that differ, and sends nothing if
// none do. If the object has changed or been deleted since it was read, patchStatus returns nil, because the watch
// event for that change makes writeStatus run again.
func patchStatus[S any](
	ctx context.Context, api dynamic.NamespaceableResourceInterface, object metav1.ObjectMeta, old, next S,
) error {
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
		// Try again on the object itself, in case there is no status subresource. The CRDs in our chart have that
		// subresource, but the user may have installed the Diktyo project's CRDs, which lack it.
		_, err = api.Namespace(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, patch, patchOptions)
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("%s/%s: %w", object.Namespace, object.Name, err)
	}
	return nil
}
