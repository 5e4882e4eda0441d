package status

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

func TestPodSpecWarnings(t *testing.T) {
	claim := grant.ClaimRef{UID: "uid", Name: "generated"}
	grants := grant.Set{
		{Claim: claim, Request: "own", CPUs: mask.Range(1, 3)},
		{Claim: claim, Request: "rest", CPUs: mask.Range(4, 5), Mems: mask.Of(0), Memory: 954 << 20, KeepQuota: true, Caps: map[string]grant.Cap{"capped": {Memory: 1 << 20}}},
		{Claim: grant.ClaimRef{UID: "other", Name: "another pod's"}, Request: "own", CPUs: mask.Range(8, 15)},
	}
	container := func(name, request, amounts string) string {
		return `{name: ` + name + `, resources: {claims: [{name: numa, request: "` + request + `"}], requests: {` + amounts + `}, limits: {` + amounts + `}}}`
	}
	podLevel := func(amounts, own string) string {
		return "resources: {requests: {" + amounts + "}}, containers: [" + container("a", "own", own) + ", " + container("b", "rest", "cpu: 500m") + "]"
	}
	const whole = "cpu: 5, memory: 1G"
	for _, tc := range []struct {
		name, spec, status string
		claim              string
		reason             v1alpha1.Reason
		words              string
	}{
		{name: "a pod that repeats its claim is fine, whatever the rounding of memory", spec: "containers: [" + container("a", "", whole) + "]"},
		{name: "a pod-level budget that repeats the claim is fine", spec: podLevel(whole, "cpu: 3")},
		{name: "a container that keeps its quota may ask for fewer CPUs than it has", spec: strings.Replace(podLevel(whole, "cpu: 3"), "500m", "1", 2)},
		{
			name: "what the scheduler rounded up is no mismatch", spec: podLevel(whole, "cpu: 2"),
			claim: `spec: {devices: {requests: [{name: own, firstAvailable: [{name: one, capacity: {requests: {cpu: 2}}}]}]}},
				status: {allocation: {devices: {results: [{request: own/one, consumedCapacity: {cpu: 3}}]}}},`,
		},
		{
			name: "a container outside the claim adds to it", spec: "initContainers: [" + container("i", "", whole) + "], containers: [" + container("a", "", "cpu: 2") + ", " + container("b", "", "") + ", {name: c, resources: {requests: {cpu: 1500m}}}]",
			reason: v1alpha1.ReasonUnaccounted, words: "request {cpu: 6500m}",
		},
		{name: "a container that has shrunk to a fraction", spec: podLevel(whole, "cpu: 1500m"), reason: v1alpha1.ReasonClaimMismatch, words: `"a" asks for 1500m CPUs`},
		{
			name: "a limit that the claim's cap overrides", spec: "containers: [" + container("capped", "", "memory: 2Mi") + "]",
			status: "nodeAllocatableResourceClaimStatuses: [{resourceClaimName: generated}],", reason: v1alpha1.ReasonClaimMismatch, words: "containerLimits",
		},
		{name: "an init container may need less", spec: "initContainers: [" + container("i", "own", "cpu: 1") + "], " + podLevel(whole, "cpu: 3")},
		{name: "containers that share CPUs may each ask for a part", spec: "containers: [" + container("a", "", "cpu: 3") + ", " + container("b", "", "cpu: 2, memory: 1G") + "]"},
		{
			name: "a claim that the scheduler counts needs no requests", spec: "containers: [" + container("a", "", "") + "]",
			status: "qosClass: BestEffort, nodeAllocatableResourceClaimStatuses: [{resourceClaimName: generated}],",
		},
		{
			name: "a claim that no container names", spec: "resources: {requests: {" + whole + "}}, containers: [{name: a}]",
			reason: v1alpha1.ReasonClaimUnused, words: "names the claim, so what it holds lies idle; add {name: numa}",
		},
		{
			name: "a request that no container names", spec: "resources: {requests: {" + whole + "}}, containers: [" + container("a", "own", "") + ", {name: b}]",
			reason: v1alpha1.ReasonClaimUnused, words: "add {name: numa, request: rest}",
		},
		{
			name: "a BestEffort pod", spec: "containers: [" + container("a", "", "") + "]", status: "qosClass: BestEffort,",
			reason: v1alpha1.ReasonUnaccounted, words: "BestEffort and first to be evicted, and the scheduler fills the node as if its claims were free; put {cpu: 5, memory: 954Mi}",
		},
		{name: "a pod whose memory has shrunk", spec: podLevel("cpu: 5, memory: 512Mi", "cpu: 3"), reason: v1alpha1.ReasonUnaccounted, words: "request {memory: 954Mi}"},
		{name: "a pod whose CPUs have shrunk", spec: podLevel("cpu: 4, memory: 1G", "cpu: 3"), reason: v1alpha1.ReasonUnaccounted, words: "request {cpu: 5}"},
		{name: "a pod whose CPUs have grown", spec: podLevel("cpu: 6, memory: 1G", "cpu: 3"), reason: v1alpha1.ReasonClaimMismatch, words: "asks for 6 CPUs but its containers are pinned to 5"},
		{name: "a container that has grown", spec: podLevel(whole, "cpu: 3500m"), reason: v1alpha1.ReasonClaimMismatch, words: `"a" asks for 3500m CPUs but is pinned to 3`},
		{name: "a container that has shrunk", spec: podLevel(whole, "cpu: 2"), reason: v1alpha1.ReasonClaimMismatch, words: `"a" asks for 2 CPUs but is pinned to 3`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var pod corev1.Pod
			if err := yaml.UnmarshalStrict([]byte("{spec: {resourceClaims: [{name: numa, resourceClaimTemplateName: t}], "+tc.spec+"}, "+
				"status: {"+tc.status+" resourceClaimStatuses: [{name: numa, resourceClaimName: generated}]}}"), &pod); err != nil {
				t.Fatal(err)
			}
			var object resourceapi.ResourceClaim
			if err := yaml.UnmarshalStrict([]byte("{"+tc.claim+" metadata: {uid: uid}}"), &object); err != nil {
				t.Fatal(err)
			}
			for _, warning := range podSpecWarnings(&pod, grants, &object, &placement.Record{ClaimRef: claim}) {
				if wanted := warning.Reason == tc.reason; wanted != (warning.Message != "") || wanted && !strings.Contains(warning.Message, tc.words) {
					t.Errorf("%s: %q; want only %s, with %q", warning.Reason, warning.Message, tc.reason, tc.words)
				}
			}
		})
	}
}

func TestOnlyReclaimed(t *testing.T) {
	grants := grant.Set{{Claim: grant.ClaimRef{UID: "uid", Name: "idle"}, Fractions: []grant.Fraction{{Reclaimed: true, MilliCPU: 500}}}}
	const batch = "{name: batch, resources: {claims: [{name: numa}]}}"
	for containers, want := range map[string]bool{
		"containers: [" + batch + "]":                                                     true,
		"containers: [" + batch + "], initContainers: [{name: setup}]":                    true,
		"containers: [" + batch + "], initContainers: [{name: s, restartPolicy: Always}]": false,
		"containers: [" + batch + ", {name: service}]":                                    false,
		"containers: [{name: service}], initContainers: [" + batch + "]":                  false,
	} {
		var pod corev1.Pod
		if err := yaml.UnmarshalStrict([]byte("spec: {resourceClaims: [{name: numa, resourceClaimName: idle}], "+containers+"}"), &pod); err != nil {
			t.Fatal(err)
		}
		if got := OnlyReclaimed(&pod, grants); got != want {
			t.Errorf("%s: got %v", containers, got)
		}
	}
}
