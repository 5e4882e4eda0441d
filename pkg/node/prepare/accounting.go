package prepare

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// checkAccounted fails if the node's unaccountedClaims is Refuse, and none of the pods that a claim is reserved for
// passes [status.CheckAccounted]. If only some pass, the NRI plugin refuses the containers of the others.
func (p *Plugin) checkAccounted(ctx context.Context, claim *resourceapi.ResourceClaim) (refusal error) {
	placer := p.State.Placer()
	if !placer.Offer.RefuseUnaccounted {
		return nil
	}
	for _, ref := range status.PodsOf(claim.Namespace, claim.Status.ReservedFor) {
		pod, err := p.readPod(ctx, ref)
		var records []*placement.Record
		if err == nil {
			records, err = p.trialRecords(ctx, pod, claim, placer)
		}
		if err == nil {
			if err = status.CheckAccounted(pod, records, placer); err == nil {
				return nil
			}
			p.Reporter.EmitUnaccounted(grant.ClaimRef{UID: string(claim.UID), Namespace: claim.Namespace, Name: claim.Name},
				ref, err)
		}
		refusal = cmp.Or(refusal, err)
	}
	return refusal
}

// trialRecords places all of a pod's claims as if the node had no others, and stores nothing. The records have the
// amounts that the claims will hold, whichever of them is prepared first.
func (p *Plugin) trialRecords(
	ctx context.Context, pod *corev1.Pod, known *resourceapi.ResourceClaim, placer *placement.Placer,
) (records []*placement.Record, _ error) {
	claims, err := status.ClaimsOf(ctx, p.Client, pod, known)
	if err != nil {
		return nil, err
	}
	var held mask.Set
	for _, claim := range claims {
		if slices.ContainsFunc(records, func(r *placement.Record) bool { return r.UID == string(claim.UID) }) {
			continue
		}
		allocation, err := p.allocationOf(claim)
		if err != nil {
			return nil, err
		}
		record, err := placer.Place(allocation, held, time.Time{})
		if err != nil {
			return nil, err
		}
		records, held = append(records, record), held.Union(record.CPUs())
	}
	return records, nil
}
