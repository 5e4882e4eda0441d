package pinning

import (
	"errors"

	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Refuse notes in the roster why a container may not start, so that the daemon can show that on the container's
// claims. It returns the given error, together with any failure to note it. It does not wait for the roster's lock.
//
// An [InUseError] is not noted, because nothing is wrong with the claim or with the pod that owns it.
func (h Host) Refuse(container NewContainer, why error) error {
	if _, inUse := errors.AsType[*InUseError](why); inUse {
		return why
	}
	refusal := roster.Refusal{
		PodUID: container.Pod.UID, Namespace: container.Namespace, PodName: container.PodName,
		Container: container.Holder.Name, Message: why.Error(),
	}
	for _, claim := range container.Holder.Grants.Claims() {
		why = errors.Join(why, h.Roster.SetRefusal(claim.UID, refusal))
	}
	return why
}

// clearRefusals removes the refusals that a container's start has made out of date. The refusal of another container
// of the same pod stays, because that container may still be unable to start.
func (h Host) clearRefusals(container NewContainer) (errs error) {
	for _, claim := range container.Holder.Grants.Claims() {
		refusal, err := h.Roster.Refusal(claim.UID)
		ofSibling := err == nil && refusal != nil &&
			refusal.PodUID == container.Pod.UID && refusal.Container != container.Holder.Name
		if !ofSibling {
			errs = errors.Join(errs, h.Roster.RemoveRefusal(claim.UID))
		}
	}
	return errs
}
