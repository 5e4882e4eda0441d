package audit

import (
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/grant"
)

const mismatchFix = "a claim cannot be resized, so undo any resize, or start the pod again with a claim of that size"

// mismatch says which amount of the pod's spec the claim overrides.
func (s *subject) mismatch(claim *resourceapi.ResourceClaim) string {
	for _, c := range s.containers {
		if own := c.grants.Of(string(claim.UID)); c.lasting && len(own) > 0 {
			if message := s.containerMismatch(c, own, claim); message != "" {
				return message + "; " + mismatchFix
			}
		}
	}
	allPinned := !slices.ContainsFunc(s.containers, func(c container) bool {
		own := c.grants.Total()
		return own.CPUs.IsZero() || len(own.Fractions) > 0
	})
	if s.pod.Spec.Resources != nil && allPinned && !s.held.Of(string(claim.UID)).Total().CPUs.IsZero() {
		if asked, cpus := s.pod.Spec.Resources.Requests.Cpu(), int64(s.held.Total().CPUs.Len()); asked.CmpInt64(cpus) > 0 {
			return fmt.Sprintf("pod %s asks for %s CPUs but its containers are pinned to %d; %s", s.pod.Name, asked, cpus, mismatchFix)
		}
	}
	return ""
}

// containerMismatch is mismatch for a container that has own from the claim.
func (s *subject) containerMismatch(c container, own grant.Set, claim *resourceapi.ResourceClaim) string {
	held, limits := c.grants.Total(), c.Resources.Limits
	if limit := own.Total().Caps[c.Name]; limit.MilliCPU > 0 && limits.Cpu().MilliValue() > limit.MilliCPU || limit.Memory > 0 && limits.Memory().Value() > limit.Memory {
		return fmt.Sprintf("container %q has a higher limit than the claim's containerLimits allow", c.Name)
	}
	if s.mapped || own.Total().CPUs.IsZero() || len(held.Fractions) > 0 {
		return ""
	}
	cpus := int64(held.CPUs.Len())
	if asked := c.Resources.Requests.Cpu(); asked.CmpInt64(cpus) > 0 {
		return fmt.Sprintf("container %q asks for %s CPUs but is pinned to %d", c.Name, asked, cpus)
	}
	shares := slices.ContainsFunc(s.containers, func(o container) bool {
		return o.lasting && o.Name != c.Name && o.grants.Total().CPUs.Overlaps(held.CPUs)
	})
	if limit := limits.Cpu(); !shares && !held.KeepQuota && !limit.IsZero() && limit.MilliValue() < cpus*1000-roundedUp(claim, own) {
		return fmt.Sprintf("container %q asks for %s CPUs but is pinned to %d, with no CPU limit", c.Name, limit, cpus)
	}
	return ""
}

// roundedUp returns the milli-CPUs that the scheduler added to some requests.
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
		named := slices.ContainsFunc(grants, func(g grant.Grant) bool { return g.Request == resourceclaim.BaseRequestRef(result.Request) })
		if capacity := capacities[result.Request]; named && capacity != nil {
			consumed, requested := result.ConsumedCapacity[v1alpha1.CapacityCPU], capacity.Requests[v1alpha1.CapacityCPU]
			milliCPU += consumed.MilliValue() - requested.MilliValue()
		}
	}
	return milliCPU
}
