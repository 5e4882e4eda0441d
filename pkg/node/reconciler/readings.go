package reconciler

import (
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// readingsOf returns the readings of the containers that run with a grant.
func readingsOf(g grant.Grant, all []pinning.Reading) (readings []*pinning.Reading) {
	isSameRequest := func(other grant.Grant) bool { return other.Claim == g.Claim && other.Request == g.Request }
	for i := range all {
		if slices.ContainsFunc(all[i].Grants, isSameRequest) {
			readings = append(readings, &all[i])
		}
	}
	return readings
}

// effectiveOf returns the CPUs and NUMA nodes that any of the containers can use.
func effectiveOf(readings []*pinning.Reading) status.Effective {
	var all desired.Cpuset
	for _, reading := range readings {
		all.CPUs, all.Mems = all.CPUs.Union(reading.Effective.CPUs), all.Mems.Union(reading.Effective.Mems)
	}
	return status.Effective{CPUs: all.CPUs.String(), Mems: all.Mems.String()}
}

// displacement returns the fence to show if one of the containers lacks some of its CPUs, and otherwise the zero Fence.
// Whatever that container's cpuset.cpus.partition says, no partition protects a CPU that the container does not have.
func displacement(readings []*pinning.Reading) status.Fence {
	for _, reading := range readings {
		if reading.Problem != nil && !reading.Expected.Lacking(reading.Effective).CPUs.IsZero() {
			return status.Fence{Kind: v1alpha1.FenceCPUSet, Obstacle: reading.Problem.Cause, Displaced: true}
		}
	}
	return status.Fence{}
}

// notPinnedWarning returns a warning if a container that runs with the claim does not have what it was granted, and
// otherwise "". Offline CPUs that the claim holds are left to the warning CPUOffline.
func notPinnedWarning(readings []pinning.Reading, claimUID string) string {
	for i := range readings {
		problem := readings[i].Problem
		if problem != nil && !problem.Offline && len(readings[i].Grants.Of(claimUID)) > 0 {
			return problem.Error()
		}
	}
	return ""
}
