package reconciler

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// reportClaims passes the result of a sync on to the status of each of the pod's claims. err is the
// error of the sync. Setting an empty message clears a warning.
func (r *Reconciler) reportClaims(outcome pinning.Outcome, drifted []cgroup.Change, err error) {
	entry, reporter := outcome.Entry, r.Reporter
	for _, claim := range entry.Grants.Claims() {
		held := entry.Grants.Of(claim.UID).Total()
		reporter.SetOwner(claim.UID, status.Pod{UID: entry.UID, Namespace: entry.Namespace, Name: entry.Name})
		for _, g := range entry.Grants.Of(claim.UID) {
			readings := readingsOf(g, outcome.Readings)
			reporter.SetFence(claim.UID, g.Request, cmp.Or(displacement(readings), fenceOf(g, outcome.Fences)))
			reporter.SetEffective(claim.UID, g.Request, effectiveOf(readings))
		}
		reporter.SetWarning(claim.UID, v1alpha1.ReasonNotPinned, notPinnedWarning(outcome.Readings, claim.UID))
		reporter.SetWarning(claim.UID, v1alpha1.ReasonHookNotRun, unhookedWarning(entry, claim.UID))
		failure := r.unconfinedWarning(held)
		if err != nil {
			failure = err.Error()
		}
		reporter.SetWarning(claim.UID, v1alpha1.ReasonEnforcementFailed, failure)
		if err == nil && held.Memory > 0 {
			reporter.SetWarning(claim.UID, v1alpha1.ReasonMemoryExceedsClaim, outcome.MemoryOverrun)
		}
		if held.Reclaimed() > 0 {
			reporter.SetWarning(claim.UID, v1alpha1.ReasonPlacementNotIdeal, strandedWarning(r.State.NodeState(), held))
		}
		if held.Interleave {
			reporter.SetWarning(claim.UID, v1alpha1.ReasonMemoryPolicyNotApplied, missedPolicyWarning(entry, claim.UID))
		}
		reporter.SetNotApplied(claim.UID, "loadBalancing", whyBalanced(entry.Grants.Of(claim.UID), outcome.Fences))
		reporter.SetNotApplied(claim.UID, "realtimePriority", whyNotRealtime(entry, claim.UID))
		if len(drifted) > 0 {
			reporter.EmitWarning(claim.UID, v1alpha1.ReasonDriftRepaired, driftWarning(drifted[0]))
		}
	}
}

// unconfinedWarning returns a warning if a pod could not be kept off what a claim holds, and otherwise "". It always
// names the one with the lowest UID, so that the message stays the same from sync to sync.
func (r *Reconciler) unconfinedWarning(held grant.Resources) string {
	for _, uid := range slices.Sorted(maps.Keys(r.unconfined)) {
		if !held.CPUs.IsZero() {
			return "another pod may be on the claim's CPUs: " + r.unconfined[uid].Error()
		}
		if mems, isConfined := r.State.Inputs().Protection.PodMems[uid]; isConfined && !mems.Contains(held.Mems) {
			return "another pod may be on the claim's NUMA nodes: " + r.unconfined[uid].Error()
		}
	}
	return ""
}

// fenceOf returns the fence in force around a grant's CPUs, as the claim's status shows it. While no
// container runs with the grant, the fence is the cpusets of the other pods.
func fenceOf(g grant.Grant, fences []pinning.ContainerFence) status.Fence {
	for _, fence := range fences {
		switch {
		case !fence.CPUs.Overlaps(g.CPUs):
		case fence.Partition == desired.PartitionRoot:
			return status.Fence{Kind: v1alpha1.FencePartition}
		case fence.Partition == desired.PartitionIsolated:
			return status.Fence{Kind: v1alpha1.FenceIsolatedPartition}
		default:
			return status.Fence{Kind: v1alpha1.FenceCPUSet, Obstacle: fence.Obstacle}
		}
	}
	return status.Fence{Kind: v1alpha1.FenceCPUSet}
}

// strandedWarning returns a warning if a claim has reclaimed time on a NUMA node whose CPUs are all held by exclusive
// claims, so that no such time is left. Otherwise it returns "". The "held" parameter is the total of the claim's
// grants.
func strandedWarning(node desired.NodeState, held grant.Resources) string {
	if i := slices.IndexFunc(held.Fractions, node.IsStranded); i >= 0 {
		return fmt.Sprintf("claims hold every CPU of NUMA node %d, so it gets next to no time, on other CPUs, until one ends",
			held.Fractions[i].NUMANode)
	}
	return ""
}

// missedPolicyWarning returns a warning if the claim asks for interleaved memory, but one of its holders lacks the
// memory policy. Only the NRI plugin can ask for that policy, and not every runtime passes it on. If there is no such
// holder, missedPolicyWarning returns "".
func missedPolicyWarning(entry *roster.PodEntry, claimUID string) string {
	for _, holder := range entry.Holders {
		switch {
		case !holder.Grants.Of(claimUID).Total().Interleave:
		case holder.Unadjusted:
			return fmt.Sprintf("container %q started while the driver was away, "+
				"so its memory is not interleaved; restart it", holder.Name)
		case holder.NoMemoryPolicy:
			return fmt.Sprintf("the container runtime gave container %q no memory policy, so its memory is not interleaved; "+
				"use containerd 2.3 or later, or start the program with numactl --interleave", holder.Name)
		}
	}
	return ""
}

// unhookedWarning returns a warning if one of the claim's holders started without the hook, and otherwise "".
func unhookedWarning(entry *roster.PodEntry, claimUID string) string {
	for _, holder := range entry.Holders {
		if holder.Unhooked && len(holder.Grants.Of(claimUID)) > 0 {
			return fmt.Sprintf("the container runtime started container %q without the driver's hook, so it ran unpinned "+
				"until the daemon pinned it, and may lack its variables and hugepage mounts; "+
				"set enable_cdi = true in containerd's configuration, and restart the container", holder.Name)
		}
	}
	return ""
}

// reportRefusals shows on each claim why a container was last kept from starting with it, and removes the warnings of
// refusals that the roster no longer has.
func (r *Reconciler) reportRefusals() error {
	refusals, err := r.Host.Roster.Refusals()
	for _, uid := range r.refused {
		if refusals[uid] == nil {
			r.Reporter.SetRefusal(uid, status.Pod{}, "")
		}
	}
	for uid, refusal := range refusals {
		pod := status.Pod{UID: refusal.PodUID, Namespace: refusal.Namespace, Name: refusal.PodName}
		r.Reporter.SetRefusal(uid, pod, refusal.Message)
	}
	r.refused = slices.Collect(maps.Keys(refusals))
	return err
}

// reportIntrusion checks whether a sync has just moved the given pod off CPUs that another pod's claim holds. If so, it
// puts a warning on that claim, unless a partition protected the CPUs or the claim's pod has ended. The hook moved all
// other pods off those CPUs when their holder started, so this pod must have got onto them afterwards.
func (r *Reconciler) reportIntrusion(pod cgroup.Pod, outcome pinning.Outcome) {
	removed := removedCPUs(pod, outcome, r.State.NodeState().Online)
	if removed.IsZero() {
		return
	}
	for _, last := range r.pods {
		other := last.outcome
		if other.Entry == nil || other.Entry.UID == pod.UID {
			continue
		}
		for _, g := range other.Entry.Grants {
			exposed := g.CPUs.Overlaps(removed) && fenceOf(g, other.Fences).Kind == v1alpha1.FenceCPUSet
			// Do not warn about a pod that has only its sandbox. A new pod's cpuset has all CPUs until the driver narrows it,
			// and that is harmless so early.
			if exposed && r.hasContainers(pod) && !r.Host.Cgroups.IsEmpty(other.Entry.Path) {
				r.Reporter.EmitWarning(g.Claim.UID, v1alpha1.ReasonDriftRepaired, fmt.Sprintf(
					"the pod with UID %s could run on CPUs %s, and was moved off them", pod.UID, g.CPUs.Intersect(removed)))
			}
		}
	}
}

// hasContainers reports whether a pod has a process, and any container besides its sandbox.
func (r *Reconciler) hasContainers(pod cgroup.Pod) bool {
	children, _ := r.Host.Cgroups.Children(pod.Path) // none, if the pod has ended
	return len(slices.DeleteFunc(children, cgroup.IsMonitor)) > 1 && !r.Host.Cgroups.IsEmpty(pod.Path)
}

// removedCPUs returns the CPUs that a sync took out of a pod's cpuset. An empty cpuset counts as
// having had all online CPUs.
func removedCPUs(pod cgroup.Pod, outcome pinning.Outcome, online mask.Set) mask.Set {
	for _, applied := range outcome.Cgroups {
		for _, change := range applied.Changes {
			if change.Path == pod.Path && change.File == cgroup.FileCPUs {
				before, _ := mask.Parse(change.From) // empty if the old value is not a list of CPUs
				return cmp.Or(before, online).Minus(applied.Values.CPUs)
			}
		}
	}
	return mask.Set{}
}

func driftWarning(change cgroup.Change) string {
	return fmt.Sprintf("%s of cgroup %s had been changed to %q, and was set to %q again",
		change.File, path.Base(change.Path), change.From, change.To)
}
