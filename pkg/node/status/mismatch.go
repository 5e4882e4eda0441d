package status

import (
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

const mismatchFix = "a claim cannot be resized, so undo any resize, or start the pod again with a claim of that size"

// mismatch returns the message of a ClaimMismatch warning, or "" if there is nothing to warn of. A mismatch is a
// request or limit in the pod's spec that has no effect because the claim overrides it, as after an in-place resize.
func (p *podGrants) mismatch(claim *resourceapi.ResourceClaim) string {
	allPinned := true
	for _, c := range p.containers {
		if message := p.containerMismatch(c, claim); message != "" {
			return message + "; " + mismatchFix
		}
		allPinned = allPinned && onlyExclusiveCPUs(c.Grants)
	}
	// Pod-level resources are shared by all containers. A pod-level CPU request above the claimed CPUs is a mismatch only
	// if every container is pinned to exclusive CPUs, so that none could use the excess.
	if p.pod.Spec.Resources == nil || !allPinned || p.all.Of(string(claim.UID)).Total().CPUs.IsZero() {
		return ""
	}
	if asked, cpus := p.pod.Spec.Resources.Requests.Cpu(), p.all.Total().CPUs.Len(); asked.CmpInt64(int64(cpus)) > 0 {
		return fmt.Sprintf("pod %s asks for %s CPUs but its containers are pinned to %d; %s",
			p.pod.Name, asked, cpus, mismatchFix)
	}
	return ""
}

// containerMismatch says which request or limit of one container the claim overrides, or returns "" if none.
func (p *podGrants) containerMismatch(c Container, claim *resourceapi.ResourceClaim) string {
	fromClaim, limits := c.Grants.Of(string(claim.UID)), c.Resources.Limits
	allowed := fromClaim.Total().Caps[c.Name]
	aboveCPUCap := allowed.MilliCPU > 0 && limits.Cpu().MilliValue() > allowed.MilliCPU
	aboveMemoryCap := allowed.Memory > 0 && limits.Memory().Value() > allowed.Memory
	switch {
	case !c.LongRunning:
		return ""
	case aboveCPUCap || aboveMemoryCap:
		return fmt.Sprintf("container %q has a higher limit than the claim's containerLimits allow", c.Name)
	case p.schedulerCounts || fromClaim.Total().CPUs.IsZero() || !onlyExclusiveCPUs(c.Grants):
		return ""
	}
	held := c.Grants.Total()
	cpus := int64(held.CPUs.Len())
	if asked := c.Resources.Requests.Cpu(); asked.CmpInt64(cpus) > 0 {
		return fmt.Sprintf("container %q asks for %s CPUs but is pinned to %d", c.Name, asked, cpus)
	}
	// The driver removes the CFS quota of a pinned container, so a CPU limit below its number of CPUs has no effect. That
	// gets a warning, unless the low limit is to be expected: where several containers share the CPUs, or where the
	// scheduler rounded the claim up.
	sharesCPUs := slices.ContainsFunc(p.containers, func(other Container) bool {
		return other.LongRunning && other.Name != c.Name && other.Grants.Total().CPUs.Overlaps(held.CPUs)
	})
	lowLimit := !limits.Cpu().IsZero() && limits.Cpu().MilliValue() < cpus*1000-roundedUp(claim, fromClaim)
	if lowLimit && !sharesCPUs && !held.KeepQuota {
		return fmt.Sprintf("container %q asks for %s CPUs but is pinned to %d, with no CPU limit", c.Name, limits.Cpu(), cpus)
	}
	return ""
}

// onlyExclusiveCPUs reports whether a container with these grants runs on exclusive CPUs and on no shared ones.
func onlyExclusiveCPUs(grants grant.Set) bool {
	held := grants.Total()
	return !held.CPUs.IsZero() && len(held.Fractions) == 0
}

// roundedUp returns how many milli-CPUs the scheduler allocated beyond what the claim asked for, as when the scheduler
// rounds up to whole cores. It counts only the claim's requests that the given grants belong to.
func roundedUp(claim *resourceapi.ResourceClaim, grants grant.Set) (milliCPU int64) {
	if claim.Status.Allocation == nil {
		return 0
	}
	capacities := map[string]*resourceapi.CapacityRequirements{}
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil {
			capacities[request.Name] = request.Exactly.Capacity
		}
		for _, sub := range request.FirstAvailable {
			capacities[request.Name+"/"+sub.Name] = sub.Capacity
		}
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		capacity := capacities[result.Request]
		if capacity != nil && hasRequest(grants, resourceclaim.BaseRequestRef(result.Request)) {
			consumed, requested := result.ConsumedCapacity[v1alpha1.CapacityCPU], capacity.Requests[v1alpha1.CapacityCPU]
			milliCPU += consumed.MilliValue() - requested.MilliValue()
		}
	}
	return milliCPU
}
