package reconciler

import (
	"context"
	"fmt"
	"path"
	"reflect"
	"slices"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/report"
)

// syncPod applies a pod's values, and reports what that brought to light.
func (r *Reconciler) syncPod(ctx context.Context, pod cgroup.Pod) {
	logger := klog.FromContext(ctx)
	outcome, err := r.opts.Node.Sync(ctx, pod)
	if ctx.Err() != nil {
		return
	}
	drifted := drift(r.applied[pod.UID], outcome)
	r.applied[pod.UID] = outcome

	var failure string
	if err != nil {
		failure = err.Error()
		r.opts.Metrics.ReconcileErrors.Inc()
		logger.Error(err, "Failed to set a pod's cgroups", "podUID", pod.UID)
	}
	for _, change := range drifted {
		r.opts.Metrics.DriftRepairs.WithLabelValues(change.File).Inc()
		logger.Info("Repaired drift", "cgroup", change.Path, "file", change.File, "found", change.From, "restored", change.To)
	}
	tenant := outcome.Tenant
	if tenant == nil {
		return
	}
	for _, claim := range tenant.Grants.Claims() {
		reporter := r.opts.Reporter
		reporter.SetOwner(claim.UID, report.Pod{UID: tenant.UID, Namespace: tenant.Namespace, Name: tenant.Name})
		reporter.Set(claim.UID, v1alpha1.ReasonEnforcementFailed, failure)
		if err == nil && tenant.Grants.Of(claim.UID).Total().Memory > 0 {
			reporter.Set(claim.UID, v1alpha1.ReasonMemoryExceedsClaim, outcome.MemoryOverrun)
		}
		if len(drifted) > 0 {
			reporter.Warn(claim.UID, v1alpha1.ReasonDriftRepaired, describe(drifted[0]))
		}
	}
}

// drift returns the changes that were needed although the desired values were
// the same as the time before.
func drift(before, now pin.Outcome) []cgroup.Change {
	var drifted []cgroup.Change
	for _, applied := range now.Cgroups {
		if len(applied.Changes) > 0 && slices.ContainsFunc(before.Cgroups, func(b pin.Applied) bool {
			return b.Path == applied.Path && reflect.DeepEqual(b.Values, applied.Values)
		}) {
			drifted = append(drifted, applied.Changes...)
		}
	}
	return drifted
}

func describe(change cgroup.Change) string {
	return fmt.Sprintf("%s of cgroup %s had been changed to %q, and was set to %q again", change.File, path.Base(change.Path), change.From, change.To)
}
