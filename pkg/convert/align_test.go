package convert

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	alignWith = v1alpha1.AnnotationAlignWith
	// gpuEntries are the claims of the pods here, of which "nic" is not from a template.
	gpuEntries = "resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}, {name: nic, resourceClaimName: nic}], "
	oneGPU     = "requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]"
)

func gpuTemplate(t *testing.T, devices string) (template resourceapi.ResourceClaimTemplate) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: one-gpu}, spec: {spec: {devices: {"+devices+"}}}}"), &template); err != nil {
		t.Fatal(err)
	}
	return template
}

// using returns a Guaranteed container with CPUs and entries of resources.claims.
func using(name, cpus, claims string) string {
	return fmt.Sprintf("{name: %s, resources: {limits: {cpu: %s, memory: 1Gi, example.com/vf: 1}, claims: [%s]}}", name, cpus, claims)
}

// outline has each request with its users, each constraint and config with its requests, and the pod's claims.
func outline(result Result) string {
	var lines []string
	claim := devicesOf(result)
	for _, r := range claim.Requests {
		lines = append(lines, r.Name+": "+strings.Join(usersOf(result, r.Name), " "))
	}
	for _, c := range claim.Constraints {
		lines = append(lines, fmt.Sprint(*c.MatchAttribute, c.Requests))
	}
	for _, c := range claim.Config {
		lines = append(lines, fmt.Sprint(c.Opaque.Driver, " ", c.Requests))
	}
	for _, entry := range result.Pod.Spec.ResourceClaims {
		lines = append(lines, "claim "+entry.Name)
	}
	return strings.Join(lines, "; ")
}

func TestAlignedClaimIsMerged(t *testing.T) {
	const numa, home, rest = v1alpha1.AttributeNUMANode, "dra.numa/homeNode", "claim nic; claim dranuma"
	const joined = home + "[cpu-app memory]; " + numa
	app := using("app", "2", "{name: gpu}")
	for _, test := range []struct {
		name, containers, devices, want string
		annotations                     []string
		options                         Options
	}{
		{name: "by the entry's name", containers: app, devices: oneGPU,
			want: "cpu-app: app; memory: app; gpu: app; " + joined + "[cpu-app gpu]; " + rest},
		{name: "by the template's name, and twice", containers: app, devices: oneGPU, annotations: []string{alignWith, " one-gpu,\ngpu, "},
			want: "cpu-app: app; memory: app; gpu: app; " + joined + "[cpu-app gpu]; " + rest},
		{name: "with the mapping", containers: app, devices: oneGPU, options: mapping,
			want: "cpu-app: app; memory: app; gpu: app; " + joined + "[cpu-app gpu]; dra.numa []; " + rest},
		{name: "before the CPUs of caches", containers: app, devices: oneGPU, annotations: []string{v1alpha1.AnnotationClass, "l3.dra.numa"},
			want: "memory: app; gpu: app; cpu-app: app; " + home + "[memory cpu-app]; " + numa + "[gpu cpu-app]; " + rest},
		{name: "each container keeps its own devices",
			containers: using("a", "1", "{name: gpu, request: left}") + ", " + using("b", "500m", "{name: gpu, request: right}") + ", " + using("c", "1", ""),
			devices:    "requests: [{name: left, exactly: {deviceClassName: g}}, {name: right, exactly: {deviceClassName: g}}]",
			want:       "cpu-a: a; cpu-c: c; memory: a c; left: a; right: b; " + home + "[cpu-a cpu-c memory]; " + numa + "[cpu-a cpu-c left right]; " + rest},
		{name: "constraints and configs keep to their requests, under a new name too", containers: app,
			devices: "requests: [{name: memory, firstAvailable: [{name: big, deviceClassName: g}]}, {name: more, exactly: {deviceClassName: g}}], " +
				"constraints: [{matchAttribute: g.example.com/model}], " +
				"config: [{opaque: {driver: all, parameters: {}}}, {requests: [memory/big], opaque: {driver: one, parameters: {}}}]",
			want: "cpu-app: app; memory: app; gpu-memory: app; more: app; " + joined + "[cpu-app gpu-memory more]; " +
				"g.example.com/model[gpu-memory more]; all [gpu-memory more]; one [gpu-memory/big]; " + rest},
		{name: "a template can pick DRANET's attribute", containers: app, devices: oneGPU + ", constraints: [{matchAttribute: dra.net/numaNode}]",
			want: "cpu-app: app; memory: app; gpu: app; " + home + "[cpu-app memory]; dra.net/numaNode[cpu-app gpu]; dra.net/numaNode[gpu]; " + rest},
		{name: "for one of its requests", containers: app,
			devices: "requests: [{name: gpu, exactly: {deviceClassName: g}}, {name: nic, exactly: {deviceClassName: n}}], constraints: [{requests: [nic], matchAttribute: dra.net/numaNode}]",
			want:    "cpu-app: app; memory: app; gpu: app; nic: app; " + joined + "[cpu-app gpu]; dra.net/numaNode[cpu-app nic]; dra.net/numaNode[nic]; " + rest},
	} {
		t.Run(test.name, func(t *testing.T) {
			template := gpuTemplate(t, test.devices)
			pod := podOf(t, gpuEntries+"containers: ["+test.containers+"]", append([]string{alignWith, "gpu"}, test.annotations...)...)
			result, err := Pod(pod, test.options, template)
			if err != nil {
				t.Fatal(err)
			}
			if got := outline(result); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
			if again, err := Pod(result.Pod, test.options, template); err != nil || again.Template != nil {
				t.Errorf("a second conversion gives the error %v, and changes:\n%s", err, gocmp.Diff(result.Pod, again.Pod))
			}
			if diff := gocmp.Diff(gpuTemplate(t, test.devices), template); diff != "" {
				t.Errorf("the caller's template has changed:\n%s", diff)
			}
		})
	}
}

func TestClaimIsSeparateAgainWithoutTheAnnotation(t *testing.T) {
	pod := podOf(t, gpuEntries+"containers: ["+using("app", "2", "{name: gpu}")+"]", alignWith, "gpu")
	aligned, err := Pod(pod, Options{}, gpuTemplate(t, oneGPU))
	if err != nil {
		t.Fatal(err)
	}
	delete(aligned.Pod.Annotations, alignWith)
	result := mustConvert(t, aligned.Pod, Options{})
	got := fmt.Sprint(outline(result), result.Pod.Spec.Containers[0].Resources.Claims, result.Pod.Annotations)
	if want := "cpu-app: app; memory: app; dra.numa/homeNode[cpu-app memory]; claim nic; claim dranuma; claim gpu[{dranuma } {gpu }] map[]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestContainersKeepTheirDevicesAfterEdits(t *testing.T) {
	template := gpuTemplate(t, "requests: [{name: memory, exactly: {deviceClassName: g, tolerations: [{key: k}]}}, {name: nic, exactly: {deviceClassName: n}}]")
	aligned, err := Pod(podOf(t, gpuEntries+"containers: ["+using("app", "2", "{name: gpu}")+"]", alignWith, "gpu"), Options{}, template)
	if err != nil {
		t.Fatal(err)
	}
	edited := aligned.Pod
	edited.Spec.Containers[0].Name = "renamed"
	added := podOf(t, "containers: ["+using("added", "500m", "{name: dranuma, request: gpu-memory}")+"]")
	edited.Spec.Containers = append(edited.Spec.Containers, added.Spec.Containers...)
	result, err := Pod(edited, Options{}, template)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := outline(result), "memory: renamed; gpu-memory: renamed added; nic: renamed;"; !strings.Contains(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if operator := devicesOf(result).Requests[2].Exactly.Tolerations[0].Operator; operator != resourceapi.DeviceTolerationOpEqual {
		t.Errorf("the copied toleration has the operator %q, which the API server would change", operator)
	}
}

func TestAlignedResourceBecomesASelector(t *testing.T) {
	result := mustConvert(t, podOf(t, "containers: ["+using("app", "2", "")+"]", alignWith, "example.com/vf"), Options{})
	requests := devicesOf(result).Requests
	if s := requests[0].Exactly.Selectors; len(s) != 1 || s[0].CEL.Expression != `has(device.attributes["resource.dra.numa"].example_com_vf)` {
		t.Errorf("the request for CPUs has the selectors %v", s)
	}
	// The memory follows the CPUs, even if their NUMA node has none.
	if s := requests[1].Exactly.Selectors; len(s) != 0 || !strings.Contains(outline(result), "homeNode[cpu-app memory]") {
		t.Errorf("the request for memory has the selectors %v in %s", s, outline(result))
	}
}

func TestAlignWithRefusals(t *testing.T) {
	app := using("app", "2", "{name: gpu}")
	for _, test := range []struct {
		want, value, containers, devices string
		annotations                      []string
		options                          Options
	}{
		{want: "found 0 names", value: " , "},
		{want: "found 17 names", value: strings.Repeat("gpu,", 17)},
		{want: `found "a\"b/c"`, value: `a"b/c`},
		{want: `no entry "gpus"`, value: "gpus"},
		{want: `no entry "dranuma"`, value: "dranuma"},
		{want: `"nic" names a ResourceClaim`, value: "nic"},
		{want: "no container asks for the resource example.com/fv", value: "example.com/fv"},
		{want: "on one NUMA node", annotations: []string{v1alpha1.AnnotationMaxNUMANodes, "2"}},
		{want: "is damaged", annotations: []string{v1alpha1.AnnotationOriginalClaims, "{"}},
		{want: "has no requests", devices: "requests: []"},
		{want: "adminAccess", devices: "requests: [{name: gpu, exactly: {deviceClassName: g, adminAccess: true}}]"},
		{want: "a short name of its own", devices: "requests: [{name: gpu-memory, exactly: {}}, {name: memory, exactly: {}}]"},
		{want: "32 of each", devices: oneGPU + ", constraints: [" + strings.Repeat("{matchAttribute: a/b},", 32) + "]"},
		{want: `names the request "gpus"`, containers: using("app", "2", "{name: gpu, request: gpus}")},
		{want: `container "app" must use all`, containers: app + ", " + using("other", "1", ""), options: mapping},
		{want: `container "user" must use all`, containers: app + ", " + using("user", "500m", "{name: gpu}"), options: mapping},
	} {
		pod := podOf(t, gpuEntries+"containers: ["+cmp.Or(test.containers, app)+"]", append(test.annotations, alignWith, cmp.Or(test.value, "gpu"))...)
		if _, err := Pod(pod, test.options, gpuTemplate(t, cmp.Or(test.devices, oneGPU))); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestWarningsOfWhatIsLost(t *testing.T) {
	template := gpuTemplate(t, oneGPU)
	template.Spec.Labels = map[string]string{"team": "a"}
	for want, pod := range map[string]corev1.PodTemplateSpec{
		`the priority class "high"`: podOf(t, "priorityClassName: high, "+containers("", "a:1")),
		"labels and annotations":    podOf(t, gpuEntries+containers("", "a:1"), alignWith, "gpu"),
		"":                          podOf(t, "priorityClassName: high, preemptionPolicy: Never, "+containers("", "a:1")),
	} {
		result, err := Pod(pod, Options{}, template)
		if got := strings.Join(result.Warnings, "\n"); err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got the warnings %q and the error %v, want %q", got, err, want)
		}
	}
}
