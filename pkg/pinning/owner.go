package pinning

import (
	"context"
	"errors"
	"fmt"

	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// InUseError says that a pod cannot use a claim, because another pod owns the claim.
type InUseError struct {
	Claim grant.ClaimRef
	Owner *roster.PodEntry
}

func (e *InUseError) Error() string {
	return fmt.Sprintf("claim %s is in use by pod %s/%s; a claim serves one pod at a time, "+
		"so wait for that pod to end, or give each pod its own claim with a ResourceClaimTemplate",
		e.Claim, e.Owner.Namespace, e.Owner.Name)
}

// CheckGrants tells in advance whether [Host.Admit] would let a pod use these grants. It returns an error if a claim is
// not prepared or a grant is out of date, and an [InUseError] if another running pod owns one of the claims. It changes
// nothing and does not wait for the roster's lock.
func (h Host) CheckGrants(podUID string, grants grant.Set) error {
	if _, err := h.formerOwners(podUID, grants.Claims()); err != nil {
		return err
	}
	return h.checkCurrent(grants)
}

// Release is the roster's part of unpreparing a claim. It removes the claim from the roster and from its owner's
// entry, so that no container can start with the claim. It fails while a container still runs with the claim,
// which can happen after a forced deletion of the pod. It succeeds if the roster does not list the claim.
func (h Host) Release(ctx context.Context, claimUID string) error {
	unlock, err := h.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	owner, err := h.owner(claimUID)
	unreadable := err != nil && !errors.Is(err, roster.ErrNotPrepared)
	if unreadable && !h.forgetOwnerIfEnded(claimUID) {
		return err
	}
	if owner != nil {
		if err := h.removeGrants(owner, claimUID); err != nil {
			return err
		}
	}
	return h.Roster.RemoveClaim(claimUID)
}

// forgetOwnerIfEnded removes the roster entry of the pod that owns a claim, and reports whether it
// did. It does not read the entry, so a claim can be unprepared even if the entry is corrupt. It
// removes nothing while any process runs in that pod. It cannot wait for [cgroup.Tree.HasEnded], because CRI-O removes
// a pod's sandbox only after the pod's claims have been unprepared.
func (h Host) forgetOwnerIfEnded(claimUID string) bool {
	podUID, ownerErr := h.Roster.Owner(claimUID)
	pods, podsErr := h.Cgroups.Pods()
	if ownerErr != nil || podsErr != nil {
		return false
	}
	for _, pod := range pods {
		if pod.UID != podUID {
			continue
		}
		if !h.Cgroups.IsEmpty(pod.Path) {
			return false
		}
		_ = h.Cgroups.ClearExclusive(pod.Path) // See removePartitions for why a failure does not matter.
	}
	return h.forgetPod(podUID) == nil
}

// takeClaims makes a pod the owner of the claims, and removes the entries, partitions and
// shared hugetlbfs of former owners. It takes no claim if a running pod owns one of them.
func (h Host) takeClaims(podUID string, claims []grant.ClaimRef) error {
	former, err := h.formerOwners(podUID, claims)
	if err != nil {
		return err
	}
	for _, entry := range former {
		h.removePartitions(entry.Pod, entry.Holders, entry.Grants.Total().CPUs)
		if err := h.forgetPod(entry.UID); err != nil {
			return err
		}
	}
	return h.setOwner(podUID, claims)
}

// setOwner records a pod as the owner of the claims, whoever owned them before.
func (h Host) setOwner(podUID string, claims []grant.ClaimRef) error {
	for _, claim := range claims {
		if err := h.Roster.SetOwner(claim.UID, podUID); err != nil {
			return err
		}
	}
	return nil
}

// formerOwners returns the roster entries of the pods, other than podUID, that are recorded as the
// owner of one of the claims. They must all have ended, and otherwise the error is an
// [InUseError]. A pod stays the owner for as long as it has its sandbox, and so while its containers restart.
func (h Host) formerOwners(podUID string, claims []grant.ClaimRef) ([]*roster.PodEntry, error) {
	var former []*roster.PodEntry
	for _, claim := range claims {
		owner, err := h.owner(claim.UID)
		if err != nil {
			return nil, fmt.Errorf("claim %s: %w", claim, err)
		}
		if owner == nil || owner.UID == podUID {
			continue
		}
		ended, err := h.Cgroups.HasEnded(owner.Pod)
		if err != nil {
			return nil, err
		}
		if !ended {
			return nil, &InUseError{Claim: claim, Owner: owner}
		}
		former = append(former, owner)
	}
	return former, nil
}

// owner returns the roster entry of the pod that owns a claim. It returns nil if no pod has started a container with
// the claim. It also returns nil if the last owner has no entry any more, or has no grant of the claim in its entry.
func (h Host) owner(claimUID string) (*roster.PodEntry, error) {
	podUID, err := h.Roster.Owner(claimUID)
	if err != nil || podUID == "" {
		return nil, err
	}
	entry, err := h.Roster.Pod(podUID)
	if err != nil || entry == nil || len(entry.Grants.Of(claimUID)) == 0 {
		return nil, err
	}
	return entry, nil
}

// removeGrants removes a claim's grants from the roster entry of the claim's owner. It also removes the holders that
// had those grants, and dissolves their partitions. If no grant is left, it removes the whole entry. It fails if one
// of those holders still runs.
func (h Host) removeGrants(entry *roster.PodEntry, claimUID string) error {
	var stopped, others []roster.Holder
	for _, holder := range entry.Holders {
		if len(holder.Grants.Of(claimUID)) == 0 {
			others = append(others, holder)
			continue
		}
		live, err := h.Cgroups.Populated(entry.Container(holder.Cgroup))
		if err != nil {
			return err
		}
		if live {
			return fmt.Errorf("container %q of pod %s/%s still runs with the claim, which stays held until it has stopped",
				holder.Name, entry.Namespace, entry.Name)
		}
		stopped = append(stopped, holder)
	}
	h.removePartitions(entry.Pod, stopped, entry.Grants.Of(claimUID).Total().CPUs)
	entry.Holders, entry.Grants = others, entry.Grants.Without(claimUID)
	if len(entry.Grants) == 0 {
		return h.forgetPod(entry.UID)
	}
	return h.Roster.SetPod(entry)
}
