package webhook

import (
	"encoding/json"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/controller/claimtemplate"
	"github.com/dranuma/dranuma/pkg/convert"
)

const labelled = `
metadata:
  labels: {dra.numa/align: "true"}
  annotations: {}
spec:
  futureField: kept
  resourceClaims: []
  containers:
  - name: app
    resources:
      futureField: kept
      requests: {cpu: 2, memory: 1Gi}
      limits: {cpu: 2, memory: 1Gi}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func creation(t *testing.T, kind, object string) admission.Request {
	t.Helper()
	request := admissionv1.AdmissionRequest{Operation: admissionv1.Create, Namespace: "team", Kind: metav1.GroupVersionKind{Kind: kind}}
	var err error
	request.Object.Raw, err = yaml.YAMLToJSON([]byte(object))
	must(t, err)
	return admission.Request{AdmissionRequest: request}
}

// expect fails the test unless the response is a denial that mentions reason. With an empty
// reason, the response must allow the request.
func expect(t *testing.T, response admission.Response, reason string) {
	t.Helper()
	if response.Allowed != (reason == "") || reason != "" && !strings.Contains(response.Result.Message, reason) {
		t.Fatalf("got allowed=%t with %v, want the reason %q", response.Allowed, response.Result, reason)
	}
}

func aligner(objects ...client.Object) Aligner {
	return Aligner{Templates: claimtemplate.Store{Client: fake.NewClientBuilder().WithObjects(objects...).Build()}}
}

func templates(t *testing.T, a Aligner) []resourceapi.ResourceClaimTemplate {
	t.Helper()
	var list resourceapi.ResourceClaimTemplateList
	must(t, a.Templates.Client.List(t.Context(), &list))
	return list.Items
}

// admit returns a pod as the API server would store it.
func admit(t *testing.T, a Aligner, pod string) string {
	t.Helper()
	request := creation(t, "Pod", pod)
	response := a.Handle(t.Context(), request)
	expect(t, response, "")
	data, err := json.Marshal(response.Patches)
	must(t, err)
	operations, err := jsonpatch.DecodePatch(data)
	must(t, err)
	data, err = operations.Apply(request.Object.Raw)
	must(t, err)
	return string(data)
}

func TestPatchKeepsUnknownFieldsAndIsMadeOnce(t *testing.T) {
	for _, mapping := range []bool{false, true} {
		a := aligner()
		a.Options.NodeAllocatableMapping = mapping
		stored := admit(t, a, labelled)
		if made := templates(t, a); len(made) != 1 || !strings.Contains(stored, made[0].Name) || strings.Count(stored, "futureField") != 2 {
			t.Errorf("with mapping=%t, got %d templates and the pod %s", mapping, len(made), stored)
		}
		again := a.Handle(t.Context(), creation(t, "Pod", stored))
		if expect(t, again, ""); len(again.Patches) > 0 {
			t.Errorf("with mapping=%t, a second call patches %v", mapping, again.Patches)
		}
	}
}

func TestInjectedContainerIsConvertedToo(t *testing.T) {
	a := aligner()
	var pod corev1.Pod
	must(t, json.Unmarshal([]byte(admit(t, a, labelled)), &pod))
	proxy := corev1.Container{Name: "proxy", Resources: pod.Spec.Containers[0].Resources}
	proxy.Resources.Claims = nil
	pod.Spec.Containers = append(pod.Spec.Containers, proxy)
	injected, err := json.Marshal(pod)
	must(t, err)

	must(t, json.Unmarshal([]byte(admit(t, a, string(injected))), &pod))
	if len(pod.Spec.Containers[1].Resources.Claims) == 0 || len(pod.Spec.ResourceClaims) != 1 {
		t.Errorf("got the pod %+v", pod.Spec)
	}
}

func TestCopyOfAnAdmittedPodGetsItsTemplate(t *testing.T) {
	elsewhere := aligner()
	stored := admit(t, elsewhere, admit(t, aligner(), labelled))
	if made := templates(t, elsewhere); len(made) != 1 || !strings.Contains(stored, made[0].Name) {
		t.Errorf("got %d templates for the pod %s", len(made), stored)
	}
}

func TestConvertedManifestKeepsItsAuthorsTemplate(t *testing.T) {
	var pod corev1.PodTemplateSpec
	must(t, yaml.Unmarshal([]byte(labelled), &pod))
	result, err := convert.Pod(pod, convert.Options{})
	must(t, err)
	printed, err := json.Marshal(result.Pod)
	must(t, err)

	a := aligner()
	if stored := admit(t, a, string(printed)); !strings.Contains(stored, result.Template.Name) || len(templates(t, a)) > 0 {
		t.Errorf("got %d templates, and the pod %s", len(templates(t, a)), stored)
	}
	if stored := admit(t, a, labelled); strings.Contains(stored, result.Template.Name) {
		t.Errorf("the controller's template has the name of the printed one, %s", result.Template.Name)
	}
}

func TestAlignerCreatesNothingFor(t *testing.T) {
	own := &resourceapi.ResourceClaim{Namespace: "team", Name: "own"}
	own.Spec.Devices.Requests = []resourceapi.DeviceRequest{{Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: "dra.numa"}}}
	for _, test := range []struct {
		name, from, to, reason string
		dryRun                 bool
	}{
		{name: "a dry run", dryRun: true},
		{name: "a pod that says no", from: `"true"`, to: `"false"`},
		{name: "a static pod", from: "{}", to: "{kubernetes.io/config.mirror: x}"},
		{name: "a pod that cannot be converted", from: "{}", to: "{dra.numa/max-numa-nodes: many}", reason: "write a number"},
		{name: "an unknown class", from: "{}", to: "{dra.numa/class: fast}", reason: `no DeviceClass "fast"`},
		{name: "a pod with a claim of its own", from: "[]", to: "[{name: mine, resourceClaimName: own}]", reason: `claim "mine" asks for dra.numa already`},
		{name: "what is not a pod", from: "[]", to: "7", reason: "decode the pod"},
	} {
		t.Run(test.name, func(t *testing.T) {
			a := aligner(own.DeepCopy())
			request := creation(t, "Pod", strings.Replace(labelled, test.from, test.to, 1))
			request.DryRun = &test.dryRun
			response := a.Handle(t.Context(), request)
			expect(t, response, test.reason)
			if made := templates(t, a); len(made) > 0 || (len(response.Patches) > 0) != test.dryRun {
				t.Errorf("got %d templates and the patch %v", len(made), response.Patches)
			}
		})
	}
}

func TestAlignerTrustsNoOtherTemplate(t *testing.T) {
	first := aligner()
	admit(t, first, labelled)
	for name, change := range map[string]func(*resourceapi.ResourceClaimTemplate){
		"somebody else's":    func(c *resourceapi.ResourceClaimTemplate) { c.Labels = nil },
		"with other content": func(c *resourceapi.ResourceClaimTemplate) { c.Spec.Spec.Devices.Requests[0].Exactly.Count = 2 },
	} {
		t.Run(name, func(t *testing.T) {
			impostor := &templates(t, first)[0]
			change(impostor)
			expect(t, aligner(impostor).Handle(t.Context(), creation(t, "Pod", labelled)), impostor.Name)
		})
	}
}
