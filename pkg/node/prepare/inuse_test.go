package prepare

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

func TestOnlyAClaimFromATemplateGoesByThePodsNameForIt(t *testing.T) {
	pod := &corev1.Pod{}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{
		{Name: "plain", ResourceClaimName: new("standalone")},
		{Name: "numa", ResourceClaimTemplateName: new("template")},
	}
	pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "numa", ResourceClaimName: new("app-numa-x")}}
	for name, want := range map[string]string{"standalone": "", "app-numa-x": "numa"} {
		claim := claimAsNamedBy(pod, &placement.Record{ClaimRef: grant.ClaimRef{Name: name}})
		if got := claim.Annotations[resourceapi.PodResourceClaimAnnotation]; claim.Name != name || got != want {
			t.Errorf("claim %s is named %q, and %q in the pod, want %q there", name, claim.Name, got, want)
		}
	}
}
