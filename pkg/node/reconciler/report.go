package reconciler

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/roster"
)

func (r *Reconciler) reportTenant(outcome pin.Outcome, drifted []cgroup.Change, err error) {
	tenant, reporter := outcome.Tenant, r.opts.Reporter
	for _, claim := range tenant.Grants.Claims() {
		held := tenant.Grants.Of(claim.UID).Total()
		reporter.SetOwner(claim.UID, report.Pod{UID: tenant.UID, Namespace: tenant.Namespace, Name: tenant.Name})
		for _, g := range tenant.Grants.Of(claim.UID) {
			reporter.SetFence(claim.UID, g.Request, fenceOf(g, outcome.Fences))
		}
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
		if held.Reclaimed() > 0 {
			reporter.Set(claim.UID, v1alpha1.ReasonPlacementNotIdeal, stranded(r.Node(), held))
		}
		if held.Interleave {
			reporter.Set(claim.UID, v1alpha1.ReasonMemoryPolicyNotApplied, missedPolicy(tenant, claim.UID))
		}
		if len(drifted) > 0 {
			reporter.Warn(claim.UID, v1alpha1.ReasonDriftRepaired, describe(drifted[0]))
		}
	}
}

// fenceOf returns the fence in force around a grant's CPUs.
func fenceOf(g grant.Grant, fences []pin.Fenced) report.Fence {
	for _, fence := range fences {
		switch {
		case !fence.CPUs.Overlaps(g.CPUs):
		case fence.Partition == enforce.PartitionRoot:
			return report.Fence{Kind: v1alpha1.FencePartition}
		case fence.Partition == enforce.PartitionIsolated:
			return report.Fence{Kind: v1alpha1.FenceIsolatedPartition}
		default:
			return report.Fence{Kind: v1alpha1.FenceCPUSet, Obstacle: fence.Obstacle}
		}
	}
	return report.Fence{Kind: v1alpha1.FenceCPUSet}
}

func stranded(node enforce.Node, held grant.Resources) string {
	if i := slices.IndexFunc(held.Fractions, node.IsStranded); i >= 0 {
		return fmt.Sprintf("claims hold every CPU of NUMA node %d, so it gets next to no time, on other CPUs, until one ends", held.Fractions[i].NUMANode)
	}
	return ""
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
	for _, state := range r.pods {
		other := state.outcome
		if other.Tenant == nil || other.Tenant.UID == pod.UID {
			continue
		}
		for _, g := range other.Tenant.Grants {
			// A new pod has only its sandbox until the NRI plugin has confined it.
			if g.CPUs.Overlaps(left) && fenceOf(g, other.Fences).Kind == v1alpha1.FenceCPUSet && r.hasContainers(pod) {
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

func describe(change cgroup.Change) string {
	return fmt.Sprintf("%s of cgroup %s had been changed to %q, and was set to %q again", change.File, path.Base(change.Path), change.From, change.To)
}
