package pin

import (
	"context"
	"errors"
	"fmt"

	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/roster"
)

// InUseError refuses a claim to a pod because another pod owns it.
type InUseError struct {
	Claim grant.Claim
	Owner *roster.Tenant
}

func (e *InUseError) Error() string {
	return fmt.Sprintf("claim %s is in use by pod %s/%s; a claim serves one pod at a time, so wait for that pod to end, or give each pod its own claim with a ResourceClaimTemplate",
		e.Claim, e.Owner.Namespace, e.Owner.Name)
}

// CheckOwner returns the error with which [Node.Admit] would now refuse these
// claims to a pod. It changes nothing and does not wait for the lock.
func (n Node) CheckOwner(podUID string, claims []grant.Claim) error {
	_, err := n.formerOwners(podUID, claims)
	return err
}

// Release ends the use of a claim, so that no container can start with it. It
// fails while one still runs with it, as after a forced deletion.
func (n Node) Release(ctx context.Context, claimUID string) error {
	unlock, err := n.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	owner, err := n.owner(claimUID)
	if err != nil && !errors.Is(err, roster.ErrNotPrepared) && !n.forgetIfEnded(claimUID) {
		return err
	}
	if owner != nil {
		if err := n.leave(owner, claimUID); err != nil {
			return err
		}
	}
	return n.Roster.RemoveClaim(claimUID)
}

// forgetIfEnded drops the unreadable entry of a claim's owner, and reports whether
// it could, which it cannot while anything runs in that pod.
func (n Node) forgetIfEnded(claimUID string) bool {
	podUID, ownerErr := n.Roster.Owner(claimUID)
	pods, podsErr := n.Cgroups.Pods()
	if ownerErr != nil || podsErr != nil {
		return false
	}
	for _, pod := range pods {
		if pod.UID != podUID {
			continue
		}
		if live, err := n.Cgroups.Populated(pod.Path); live || err != nil || n.Cgroups.SetExclusive(pod.Path, mask.Set{}) != nil {
			return false
		}
	}
	return n.Roster.RemoveTenant(podUID) == nil
}

// takeClaims makes a pod the owner of all of the claims, or of none.
func (n Node) takeClaims(podUID string, claims []grant.Claim) error {
	former, err := n.formerOwners(podUID, claims)
	if err != nil {
		return err
	}
	for _, tenant := range former {
		if err := n.unfence(tenant, tenant.Holders, tenant.Grants.Total().CPUs); err != nil {
			return err
		}
		if err := n.Roster.RemoveTenant(tenant.UID); err != nil {
			return err
		}
	}
	for _, claim := range claims {
		if err := n.Roster.SetOwner(claim.UID, podUID); err != nil {
			return err
		}
	}
	return nil
}

// formerOwners returns the other pods that owned the claims and are gone, or an
// [InUseError] if one is still there. A pod's sandbox keeps its cgroup
// populated, so it stays the owner while its containers restart.
func (n Node) formerOwners(podUID string, claims []grant.Claim) ([]*roster.Tenant, error) {
	var former []*roster.Tenant
	for _, claim := range claims {
		owner, err := n.owner(claim.UID)
		if err != nil {
			return nil, fmt.Errorf("claim %s: %w", claim, err)
		}
		if owner == nil || owner.UID == podUID {
			continue
		}
		live, err := n.Cgroups.Populated(owner.Path)
		if err != nil {
			return nil, err
		}
		if live {
			return nil, &InUseError{Claim: claim, Owner: owner}
		}
		former = append(former, owner)
	}
	return former, nil
}

// owner returns the pod that has the claim among its grants, or nil.
func (n Node) owner(claimUID string) (*roster.Tenant, error) {
	podUID, err := n.Roster.Owner(claimUID)
	if err != nil || podUID == "" {
		return nil, err
	}
	tenant, err := n.Roster.Tenant(podUID)
	if err != nil || tenant == nil || len(tenant.Grants.Of(claimUID)) == 0 {
		return nil, err
	}
	return tenant, nil
}

// leave takes a claim from its owner, unless a container still runs with it.
func (n Node) leave(tenant *roster.Tenant, claimUID string) error {
	var stopped, others []roster.Holder
	for _, holder := range tenant.Holders {
		if len(holder.Grants.Of(claimUID)) == 0 {
			others = append(others, holder)
			continue
		}
		live, err := n.Cgroups.Populated(tenant.Container(holder.Cgroup))
		if err != nil {
			return err
		}
		if live {
			return fmt.Errorf("container %q of pod %s/%s still runs with the claim, which stays held until it has stopped", holder.Name, tenant.Namespace, tenant.Name)
		}
		stopped = append(stopped, holder)
	}
	if err := n.unfence(tenant, stopped, tenant.Grants.Of(claimUID).Total().CPUs); err != nil {
		return err
	}
	tenant.Holders, tenant.Grants = others, tenant.Grants.Without(claimUID)
	if len(tenant.Grants) == 0 {
		return n.Roster.RemoveTenant(tenant.UID)
	}
	return n.Roster.SetTenant(tenant)
}

// Forget drops the entry of a pod whose cgroup is gone, which frees its claims
// for another pod even if the entry cannot be read.
func (n Node) Forget(ctx context.Context, podUID string) error {
	unlock, err := n.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return n.Roster.RemoveTenant(podUID)
}
