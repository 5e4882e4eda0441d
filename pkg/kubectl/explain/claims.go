package explain

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
)

// unusableClaims returns a [Finding] for each of a pod's claims that the pod could not use on any node, because the
// claim does not exist, is being deleted, or was made for another pod.
func unusableClaims(pod snapshot.Pod) (findings []Finding) {
	for _, c := range pod.Claims {
		f := Finding{Claim: c.Name}
		switch {
		case c.TemplateMissing:
			f.Cause = causeMissingTemplate
			f.Message = fmt.Sprintf("there is no ResourceClaimTemplate %s in namespace %s", c.Template, pod.Namespace)
			f.Fix = "create it there, or correct resourceClaimTemplateName and create the pod again"
		case c.Name == "":
			f.Cause, f.Message = causeClaimNotCreated, "no claim has been made from the template "+c.Template+" yet"
			f.Fix = "if this lasts, check the namespace's quota and policies, and kube-controller-manager"
			if why := pod.LastWarning("FailedResourceClaimCreation"); why != "" {
				f.Message += ": " + why
			}
		case c.Claim == nil && c.Template == "":
			f.Cause, f.Fix = causeMissingClaim, "create it there, or correct resourceClaimName and create the pod again"
			f.Message = fmt.Sprintf("there is no ResourceClaim %s in namespace %s", c.Name, pod.Namespace)
		case c.Claim == nil:
			f.Cause, f.Message, f.Fix = causeMissingClaim, "the claim that was made for the pod is gone", "create the pod again"
		case c.Claim.DeletionTimestamp != nil && pod.Spec.NodeName == "":
			f.Cause, f.Message = causeClaimDeleted, "the claim is being deleted"
			f.Fix = "create it again once it is gone, or use a ResourceClaimTemplate"
		case c.Template != "" && madeForAnother(pod, c):
			f.Cause, f.Message, f.Fix = causeClaimInUse, "the claim was made for another pod", "create this pod again"
		default:
			continue
		}
		findings = append(findings, f)
	}
	return findings
}

// madeForAnother reports whether a claim is controlled by a pod other than the given one, such as an earlier pod of the
// same name.
func madeForAnother(pod snapshot.Pod, c snapshot.PodClaim) bool {
	owner := metav1.GetControllerOf(c.Claim)
	return owner != nil && owner.Kind == "Pod" && owner.UID != pod.UID
}

// claimsInUse returns a [Finding] for each of a pod's claims that another pod is using. The scheduler lets several pods
// reserve one claim, but the driver gives the claim to one pod at a time, and makes the others wait on the node.
func claimsInUse(pod snapshot.Pod) (findings []Finding) {
	for _, c := range pod.Claims {
		if c.Claim == nil {
			continue
		}
		for _, share := range snapshot.Shares(c.Claim) {
			if share.Owner != pod.Name && slices.Contains(share.Pods, share.Owner) {
				findings = append(findings, Finding{
					Cause: causeClaimInUse, Claim: c.Name,
					Message: fmt.Sprintf("the claim is owned by pod %s on %s, and serves one pod at a time", share.Owner, share.Node),
					Fix: "wait for " + share.Owner + " to end, or delete it; " +
						"a ResourceClaimTemplate gives each pod a claim of its own",
				})
				break
			}
		}
	}
	return findings
}
