package claimtemplate

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

type template = resourceapi.ResourceClaimTemplate

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func specWith(request resourceapi.ExactDeviceRequest, parameters string) resourceapi.ResourceClaimSpec {
	return resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{
		Requests: []resourceapi.DeviceRequest{{Name: "main", Exactly: &request}},
		Config: []resourceapi.DeviceClaimConfiguration{{
			Opaque: &resourceapi.OpaqueDeviceConfiguration{Driver: v1alpha1.DriverName, Parameters: runtime.RawExtension{Raw: []byte(parameters)}},
		}},
	}}
}

var plain = resourceapi.ExactDeviceRequest{DeviceClassName: v1alpha1.DriverName}

func attached(t *testing.T, spec resourceapi.ResourceClaimSpec) (*corev1.Pod, *template) {
	t.Helper()
	pod := &corev1.Pod{
		Namespace: "team", Name: "web",
		Spec: corev1.PodSpec{ResourceClaims: []corev1.PodResourceClaim{{Name: v1alpha1.PodClaimName}}},
	}
	made, err := Attach(pod, spec)
	must(t, err)
	return pod, made
}

func cluster(objects ...client.Object) client.Client {
	return fake.NewClientBuilder().WithIndex(&corev1.Pod{}, templateIndex, neededTemplate).WithObjects(objects...).Build()
}

func markedFor(age time.Duration, t *template) *template {
	t.Annotations = map[string]string{annotationUnusedSince: time.Now().Add(-age).Format(time.RFC3339Nano)}
	return t
}

// reconciled runs Reconcile once, with a grace period of an hour, and describes the template's
// state in one word.
func reconciled(t *testing.T, cache, api client.Client, key client.ObjectKey) string {
	t.Helper()
	result, err := reconciler{store: Store{Client: api}, cache: cache, grace: time.Hour}.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
	if errors.As(err, new(RefusedError)) {
		return "refused"
	}
	must(t, err)
	var stored template
	if err = api.Get(t.Context(), key, &stored); apierrors.IsNotFound(err) {
		return "absent"
	}
	must(t, err)
	switch {
	case result.RequeueAfter > 0:
		return "waiting"
	case stored.Annotations[annotationUnusedSince] != "":
		return "marked"
	}
	return "present"
}

func TestReconcile(t *testing.T) {
	type objects = []client.Object
	const old = 2 * time.Hour
	for _, test := range []struct {
		name    string
		arrange func(*corev1.Pod, *template) objects
		want    string
	}{
		{"keeps a needed template", func(p *corev1.Pod, c *template) objects { return objects{p, c} }, "present"},
		{"marks an unused one", func(_ *corev1.Pod, c *template) objects { return objects{c} }, "marked"},
		{"waits out the grace period", func(_ *corev1.Pod, c *template) objects { return objects{markedFor(time.Minute, c)} }, "waiting"},
		{"deletes it afterwards", func(_ *corev1.Pod, c *template) objects { return objects{markedFor(old, c)} }, "absent"},
		{"unmarks it for a new pod", func(p *corev1.Pod, c *template) objects { return objects{p, markedFor(old, c)} }, "present"},
		{"does not count a finished pod", func(p *corev1.Pod, c *template) objects {
			p.Status.Phase = corev1.PodSucceeded
			return objects{p, c}
		}, "marked"},
		{"does not count another namespace's pod", func(p *corev1.Pod, c *template) objects {
			p.Namespace = "other"
			return objects{p, c}
		}, "marked"},
		{"leaves a template that lacks a label", func(_ *corev1.Pod, c *template) objects {
			c.Labels = map[string]string{v1alpha1.LabelTemplate: "true"}
			return objects{c}
		}, "present"},
		{"leaves one with other content", func(_ *corev1.Pod, c *template) objects {
			c.Spec.Spec.Devices.Requests[0].Exactly.Count = 2
			return objects{c}
		}, "present"},
		{"restores a needed one", func(p *corev1.Pod, _ *template) objects { return objects{p} }, "present"},
		{"restores no device that a pod only says it was aligned with", func(p *corev1.Pod, c *template) objects {
			forger, forged := attached(t, specWith(resourceapi.ExactDeviceRequest{DeviceClassName: "gpu.example.com"}, "{}"))
			*p, *c = *forger, *forged
			p.Annotations[v1alpha1.AnnotationOriginalClaims] = `[{"name": "gpu", "resourceClaimTemplateName": "gpu"}]`
			p.Annotations[v1alpha1.AnnotationAlignWith] = "gpu"
			limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")}
			p.Spec.Containers = []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Limits: limits}}}
			source := &template{Namespace: p.Namespace, Name: "gpu"}
			source.Spec.Spec = specWith(resourceapi.ExactDeviceRequest{DeviceClassName: "small-gpu.example.com"}, "{}")
			return objects{p, source}
		}, "refused"},
		{"restores nothing from an edited annotation", func(p *corev1.Pod, _ *template) objects {
			p.Annotations[annotationSpec] = "{}"
			return objects{p}
		}, "absent"},
	} {
		t.Run(test.name, func(t *testing.T) {
			pod, made := attached(t, specWith(plain, "{}"))
			api := cluster(test.arrange(pod, made)...)
			if got := reconciled(t, api, api, client.ObjectKeyFromObject(made)); got != test.want {
				t.Errorf("the template is %s, want %s", got, test.want)
			}
		})
	}
}

func TestAdmissionOvertakesADeletion(t *testing.T) {
	_, made := attached(t, specWith(plain, "{}"))
	expired := markedFor(2*time.Hour, made.DeepCopy())
	stale, api := cluster(expired.DeepCopy()), cluster(expired.DeepCopy())
	must(t, Store{Client: api}.Ensure(t.Context(), made, nil, false))
	if got := reconciled(t, stale, api, client.ObjectKeyFromObject(made)); got != "present" {
		t.Errorf("the template is %s, want present", got)
	}
}

func TestPodCannotAskForAnArbitraryTemplate(t *testing.T) {
	for name, request := range map[string]resourceapi.ExactDeviceRequest{
		"admin access":   {DeviceClassName: v1alpha1.DriverName, AdminAccess: new(true)},
		"another driver": {DeviceClassName: "gpu.example.com"},
	} {
		t.Run(name, func(t *testing.T) {
			pod, made := attached(t, specWith(request, "{}"))
			api := cluster(pod)
			if got := reconciled(t, api, api, client.ObjectKeyFromObject(made)); got != "refused" {
				t.Errorf("the template is %s, want refused", got)
			}
		})
	}
}

func TestAdminAccessThatIsFalseIsNotRefused(t *testing.T) {
	request := plain
	request.AdminAccess = new(false)
	_, made := attached(t, specWith(request, "{}"))
	must(t, Store{Client: cluster()}.Ensure(t.Context(), made, nil, false))
}

func TestNameSurvivesStorage(t *testing.T) {
	defaulted := plain
	defaulted.AllocationMode, defaulted.Count = resourceapi.DeviceAllocationModeExactCount, 1
	_, written := attached(t, specWith(plain, `{"b": 1, "a": 2}`))
	_, stored := attached(t, specWith(defaulted, `{"a":2,"b":1}`))
	_, other := attached(t, specWith(plain, `{"a":1,"b":2}`))
	if written.Name != stored.Name || written.Name == other.Name {
		t.Errorf("got %s as written, %s as stored and %s for another spec", written.Name, stored.Name, other.Name)
	}
}
