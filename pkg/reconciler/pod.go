package reconciler

import (
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/roster"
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

	if err != nil {
		r.opts.Metrics.ReconcileErrors.Inc()
		logger.Error(err, "Failed to set a pod's cgroups", "podUID", pod.UID)
	}
	for _, change := range drifted {
		r.opts.Metrics.DriftRepairs.WithLabelValues(change.File).Inc()
		logger.Info("Repaired drift", "cgroup", change.Path, "file", change.File, "found", change.From, "restored", change.To)
	}
	delete(r.unconfined, pod.UID)
	if outcome.Tenant != nil {
		r.reportTenant(outcome, drifted, err)
	} else if err != nil {
		r.unconfined[pod.UID] = err
	}
	r.reportIntrusion(pod, outcome)
}

func (r *Reconciler) reportTenant(outcome pin.Outcome, drifted []cgroup.Change, err error) {
	tenant, reporter := outcome.Tenant, r.opts.Reporter
	for _, claim := range tenant.Grants.Claims() {
		held := tenant.Grants.Of(claim.UID).Total()
		reporter.SetOwner(claim.UID, report.Pod{UID: tenant.UID, Namespace: tenant.Namespace, Name: tenant.Name})
		var failure string
		if err != nil {
			failure = err.Error()
		} else if len(r.unconfined) > 0 && !held.CPUs.IsZero() {
			failure = "another pod may be on the claim's CPUs: " + r.unconfined[slices.Min(slices.Collect(maps.Keys(r.unconfined)))].Error()
		}
		reporter.Set(claim.UID, v1alpha1.ReasonEnforcementFailed, failure)
		if err == nil && held.Memory > 0 {
			reporter.Set(claim.UID, v1alpha1.ReasonMemoryExceedsClaim, outcome.MemoryOverrun)
		}
		if held.Interleave {
			reporter.Set(claim.UID, v1alpha1.ReasonMemoryPolicyNotApplied, missedPolicy(tenant, claim.UID))
		}
		if len(drifted) > 0 {
			reporter.Warn(claim.UID, v1alpha1.ReasonDriftRepaired, describe(drifted[0]))
		}
	}
}

func missedPolicy(tenant *roster.Tenant, claimUID string) string {
	for _, holder := range tenant.Holders {
		if holder.Unadjusted && holder.Grants.Of(claimUID).Total().Interleave {
			return fmt.Sprintf("container %q started while the driver was away, so its memory is not interleaved; restart it", holder.Name)
		}
	}
	return ""
}

// reportIntrusion tells the claims whose CPUs a pod has just been moved off. The
// hook cleared those CPUs before it recorded their tenant, so the pod came later.
func (r *Reconciler) reportIntrusion(pod cgroup.Pod, outcome pin.Outcome) {
	left := cpusLeft(pod, outcome, r.Node().Online)
	if left.IsZero() {
		return
	}
	for _, other := range r.applied {
		if other.Tenant == nil || other.Tenant.UID == pod.UID {
			continue
		}
		for _, g := range other.Tenant.Grants {
			// A new pod has only its sandbox until the NRI plugin has confined it.
			if g.CPUs.Overlaps(left) && r.hasContainers(pod) {
				r.opts.Reporter.Warn(g.Claim.UID, v1alpha1.ReasonDriftRepaired,
					fmt.Sprintf("the pod with UID %s could run on CPUs %s, and was moved off them", pod.UID, g.CPUs.Intersect(left)))
			}
		}
	}
}

func (r *Reconciler) hasContainers(pod cgroup.Pod) bool {
	children, _ := r.opts.Node.Cgroups.Children(pod.Path) // none, if it has ended
	return len(children) > 1
}

// cpusLeft returns the CPUs that a sync took out of a pod's cpuset.
func cpusLeft(pod cgroup.Pod, outcome pin.Outcome, online mask.Set) mask.Set {
	for _, applied := range outcome.Cgroups {
		for _, change := range applied.Changes {
			if change.Path != pod.Path || change.File != cgroup.FileCPUs {
				continue
			}
			if before, err := mask.Parse(change.From); err == nil && !before.IsZero() {
				return before.Minus(applied.Values.CPUs)
			}
			return online.Minus(applied.Values.CPUs)
		}
	}
	return mask.Set{}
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
