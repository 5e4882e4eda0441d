package convert

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const fiveCPUs = "resources: {requests: {cpu: 5, memory: 5Gi}, limits: {cpu: 5, memory: 5Gi}}, "

var mapping = Options{NodeAllocatableMapping: true}

// podOf returns a pod with the fields of a spec, and pairs of annotation and value.
func podOf(t *testing.T, spec string, annotations ...string) corev1.PodTemplateSpec {
	t.Helper()
	var pod corev1.PodTemplateSpec
	if err := yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), &pod); err != nil {
		t.Fatal(err)
	}
	pod.Annotations = map[string]string{}
	for pair := range slices.Chunk(annotations, 2) {
		pod.Annotations[pair[0]] = pair[1]
	}
	return pod
}

// list returns containers for words such as "app:3", whose limits are 3 CPUs and
// 1Gi, and "logs", which has none. A leading "+" makes a sidecar.
func list(words string) string {
	var all []string
	for word := range strings.FieldsSeq(words) {
		word, sidecar := strings.CutPrefix(word, "+")
		name, cpus, limited := strings.Cut(word, ":")
		fields := "name: " + name
		if limited {
			fields += ", resources: {limits: {cpu: " + cpus + ", memory: 1Gi}}"
		}
		if sidecar {
			fields += ", restartPolicy: Always"
		}
		all = append(all, "{"+fields+"}")
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func containers(init, apps string) string {
	return "initContainers: " + list(init) + ", containers: " + list(apps)
}

func mustConvert(t *testing.T, pod corev1.PodTemplateSpec, options Options) Result {
	t.Helper()
	result, err := Pod(pod, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// usersOf returns the containers that name a request, in the order of their start.
func usersOf(result Result, request string) []string {
	var users []string
	for _, c := range containersOf(&result.Pod.Spec) {
		if slices.ContainsFunc(c.Resources.Claims, func(r corev1.ResourceClaim) bool {
			return r.Name == v1alpha1.PodClaimName && (r.Request == "" || r.Request == request)
		}) {
			users = append(users, c.Name)
		}
	}
	return users
}

func devicesOf(result Result) resourceapi.DeviceClaim { return result.Needs.Spec.Spec.Devices }

// summary has each request's name, amounts and users.
func summary(result Result) string {
	var lines []string
	for _, r := range devicesOf(result).Requests {
		line, amounts := r.Name, r.Exactly.Capacity.Requests
		for _, name := range slices.Sorted(maps.Keys(amounts)) {
			line += " " + new(amounts[name]).String()
		}
		lines = append(lines, line+": "+strings.Join(usersOf(result, r.Name), " "))
	}
	return strings.Join(lines, "; ")
}

func TestWhoGetsWhat(t *testing.T) {
	long := strings.Repeat("x", 39) + "-" + strings.Repeat("y", 22)
	for _, test := range []struct{ name, spec, want string }{
		{"3, 1 and 1 of 5", fiveCPUs + containers("", "a:3 b:1 c:1"), "cpu-a 3: a; cpu-b 1: b; cpu-c 1: c; memory 5Gi: a b c"},
		{"3, none and none of 5", fiveCPUs + containers("", "a:3 b c"), "cpu-a 3: a; shared 2: b c; memory 5Gi: a b c"},
		{"none of 5", fiveCPUs + containers("", "a b c"), "shared 5: a b c; memory 5Gi: a b c"},
		{"a fraction shares", fiveCPUs + containers("", "a:3000m b:1500m"), "cpu-a 3: a; shared 2: b; memory 5Gi: a b"},
		{"memory that may burst shares", fiveCPUs + "containers: [{name: a, resources: {requests: {memory: 1Gi}, limits: {cpu: 1, memory: 2Gi}}}]", "shared 5: a; memory 5Gi: a"},
		{"CPUs alone are a container's own", fiveCPUs + "containers: [{name: a, resources: {limits: {cpu: 1}}}, {name: b}]", "shared 4: b; cpu-a 1: a; memory 5Gi: a b"},
		{"spare CPUs stay the pod's", fiveCPUs + containers("", "a:3"), "cpu-a 3: a; shared 2: ; memory 5Gi: a"},
		{"pod-level limits are the requests", "resources: {limits: {cpu: 2, memory: 1Gi, hugepages-2Mi: 64Mi}}, " + containers("", "a"), "shared 2: a; memory 64Mi 1Gi: a"},
		{"the containers' limits are the pod's", "resources: {requests: {cpu: 4}}, " + containers("", "a:3 b:500m"), "cpu-a 3: a; shared 1: b; memory 2Gi: a b"},
		{"the containers' hugepages are the pod's", fiveCPUs + "containers: [{name: a, resources: {limits: {memory: 1Gi, hugepages-1Gi: 2Gi}}}, {name: b}]", "shared 5: a b; memory 2Gi 5Gi: a b"},
		{"an init container borrows all but a sidecar's", fiveCPUs + containers("+s:1 i", "a:3 b"), "cpu-a 3: i a; cpu-s 1: s; shared 1: i b; memory 5Gi: s i a b"},
		{"a large one borrows the shared CPUs", fiveCPUs + containers("i:4", "a:3 b"), "cpu-a 3: i a; shared 2: i b; memory 5Gi: i a b"},
		{"but not from under a sidecar", fiveCPUs + containers("+s i:4", "a:3 b"), "cpu-a 3: i a; shared 1: s b; init 1: i b; memory 5Gi: s i a b"},

		{"without a budget, fractions stay outside", containers("j:100m", "a:2 b:500m c:1"), "cpu-a 2: a; cpu-c 1: c; memory 2Gi: a c"},
		{"empty pod-level resources are no budget", "resources: {}, " + containers("", "a:2"), "cpu-a 2: a; memory 1Gi: a"},
		{"an init container takes the smallest that will do", containers("i:2", "a:4 b:2 c:1"), "cpu-a 4: a; cpu-b 2: i b; cpu-c 1: c; memory 3Gi: i a b c"},
		{"a running sidecar keeps its own", containers("+s:2 i:3", "a:1"), "cpu-s 2: s; init 2: i; cpu-a 1: i a; memory 2Gi: s i a"},
		{"a later one lends them", containers("i:3 +s:2", "a:1"), "cpu-s 2: i s; cpu-a 1: i a; memory 2Gi: i s a"},
		{"names cannot collide", containers("", "memory:1 shared:1 "+long+"a:1 "+long+"b:1"), fmt.Sprintf(
			"cpu-memory 1: memory; cpu-shared 1: shared; cpu2-%[1]s 1: %[2]sa; cpu3-%[1]s 1: %[2]sb; memory 4Gi: memory shared %[2]sa %[2]sb", long[:39], long)},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := summary(mustConvert(t, podOf(t, test.spec), Options{})); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestRefusalsSayWhatToChange(t *testing.T) {
	app := containers("", "a:1")
	var many string
	for i := range 33 {
		many += fmt.Sprintf("c%d:1 ", i)
	}
	for _, test := range []struct {
		name string
		pod  corev1.PodTemplateSpec
		want string
	}{
		{"3, 2 and none of 5", podOf(t, fiveCPUs+containers("", "a:3 b:2 c")), `nothing is left for container "c"`},
		{"a sidecar beside an init container with all", podOf(t, fiveCPUs+containers("+s i:5", "a")), `nothing is left for container "s"`},
		{"more than the budget", podOf(t, fiveCPUs+containers("", "a:3 b:3")), "request 6 of cpu, but spec.resources has 5"},
		{"a budget in fractions", podOf(t, "resources: {limits: {cpu: 2500m, memory: 1Gi}}, "+containers("", "a")), "write 3"},
		{"a request that defaults below the limit", podOf(t, "resources: {limits: {cpu: 5, memory: 1Gi}}, "+containers("", "a:3 b")), "cpu request of 3 and a limit of 5"},
		{"a budget without memory", podOf(t, "resources: {limits: {cpu: 5}}, "+containers("", "a")), "has no memory limit"},
		{"a Burstable pod", podOf(t, containers("", "a:1 b")), `not Guaranteed: container "b" has no cpu limit`},
		{"only fractions", podOf(t, containers("", "a:1500m")), "no container has a whole number of CPUs"},
		{"too many requests", podOf(t, containers("", many)), "requests, and the API allows 32"},
		{"too many CPUs", podOf(t, containers("", "a:1E")), "not between 0 and 4096"},
		{"part of a page", podOf(t, "containers: [{name: a, resources: {limits: {hugepages-2Mi: 3Mi}}}]"), "not a multiple of the page size"},
		{"no page size", podOf(t, "containers: [{name: a, resources: {limits: {hugepages-2MB: 4Mi}}}]"), "such as 2Mi"},
		{"no containers", podOf(t, fiveCPUs), "spec.containers is empty"},
		{"one name twice", podOf(t, containers("a:1", "a:1")), "a name of its own"},
		{"a bound pod", podOf(t, "nodeName: n1, "+app), "bypasses the scheduler"},
		{"Windows", podOf(t, "os: {name: windows}, "+app), "Linux only"},
		{"the claim's name in use", podOf(t, "resourceClaims: [{name: dranuma, resourceClaimTemplateName: dranuma-mine}], "+app), "rename it"},
		{"a misspelt annotation", podOf(t, app, "dra.numa/max-numa-node", "2"), "did you mean dra.numa/max-numa-nodes?"},
		{"the label as an annotation", podOf(t, app, v1alpha1.LabelAlign, "true"), "move it to metadata.labels"},
		{"too many NUMA nodes", podOf(t, app, v1alpha1.AnnotationMaxNUMANodes, "9"), "from 1 to 8"},
		{"a class without CPUs", podOf(t, app, v1alpha1.AnnotationClass, "far-memory.dra.numa"), "has no CPUs"},
		{"no class", podOf(t, app, v1alpha1.AnnotationClass, "L3 cache"), "cannot name a DeviceClass"},
		{"a misspelt field of the config", podOf(t, app, v1alpha1.AnnotationConfig, "thread: Spread"), `did you mean "threads"?`},
		{"damaged original resources", podOf(t, app, v1alpha1.AnnotationOriginalResources, "{"), "is damaged"},
		{"an original amount that would take minutes to parse", podOf(t, app, v1alpha1.AnnotationOriginalResources, `{"pod":{"limits":{"cpu":"1e-999999999"}}}`), "out of range"},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, options := range []Options{{}, mapping} {
				if _, err := Pod(test.pod, options); err == nil || !strings.Contains(err.Error(), test.want) {
					t.Errorf("%+v: got %v, want %s", options, err, test.want)
				}
			}
		})
	}
}

func TestClassAnnotation(t *testing.T) {
	for class, want := range map[string]string{
		"l3.dra.numa": "l3.dra.numa dra.numa", "web.pool.dra.numa": "web.pool.dra.numa dra.numa",
		"socket-0": "socket-0 socket-0", "db.role.dra.numa": "db.role.dra.numa db.role.dra.numa",
	} {
		requests := devicesOf(mustConvert(t, podOf(t, containers("", "a:1"), v1alpha1.AnnotationClass, class), Options{})).Requests
		slices.SortFunc(requests, func(a, b resourceapi.DeviceRequest) int { return strings.Compare(a.Name, b.Name) })
		if got := requests[0].Exactly.DeviceClassName + " " + requests[1].Exactly.DeviceClassName; got != want {
			t.Errorf("%q: CPUs and memory have the classes %s, want %s", class, got, want)
		}
	}
}

func TestConfig(t *testing.T) {
	for _, test := range []struct {
		name, spec, annotation string
		options                Options
		want                   []string
	}{
		{"none, so that the class's holds", containers("", "a:3"), "", Options{}, nil},
		{"YAML without a kind", containers("", "a:1"), "threads: Spread", Options{}, []string{`[] "threads":"Spread"`}},
		{"JSON with one", containers("", "a:1"), `{"apiVersion": "dra.numa/v1alpha1", "kind": "ClaimConfig", "threads": "Spread"}`, Options{}, []string{`[] "threads":"Spread"`}},
		{"a container on shared CPUs keeps its CPU limit", fiveCPUs + containers("", "a:3 b:500m"), "", Options{}, []string{`[shared] "cpuLimit":"Keep"`}},
		{"so does an init container that borrows", fiveCPUs + containers("i:500m", "a:5"), "", Options{}, []string{`[] "containerLimits":{"i":{"cpu":"500m"}}`}},
		{"the mapping moves limits, and the lower one holds", fiveCPUs + containers("", "a:3 b:500m"), "containerLimits: {a: {memory: 2Gi}, b: {cpu: 100m}}", mapping, []string{
			`[] "containerLimits":{"a":{"memory":"1Gi"},"b":{"cpu":"100m","memory":"1Gi"}}`, `[shared] "cpuLimit":"Keep"`}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, c := range devicesOf(mustConvert(t, podOf(t, test.spec, v1alpha1.AnnotationConfig, test.annotation), test.options)).Config {
				fields := strings.TrimPrefix(string(c.Opaque.Parameters.Raw), `{"kind":"ClaimConfig","apiVersion":"dra.numa/v1alpha1",`)
				got = append(got, fmt.Sprint(c.Requests, " ", strings.TrimSuffix(fields, "}")))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMemoryRoundsToWhatSchedules(t *testing.T) {
	pod := podOf(t, "containers: [{name: a, resources: {limits: {cpu: 1, memory: 1G}}}]")
	for options, want := range map[Options]string{{}: "cpu-a 1: a; memory 954Mi: a", mapping: "cpu-a 1: a; memory 953Mi: a"} {
		if got := summary(mustConvert(t, pod, options)); got != want {
			t.Errorf("%+v: got %s, want %s", options, got, want)
		}
	}
}

func TestEditedPodConvertsAfresh(t *testing.T) {
	resources := func(text string) corev1.ResourceRequirements { return *podOf(t, "resources: "+text).Spec.Resources }
	for _, test := range []struct {
		name, spec string
		edit       func(*corev1.PodSpec)
		want       string
	}{
		{"a sidecar is injected", fiveCPUs + containers("", "a:3 b"), func(s *corev1.PodSpec) {
			s.InitContainers = podOf(t, containers("+s:1", "")).Spec.InitContainers
		}, "cpu-a 3: a; cpu-s 1: s; shared 1: b; memory 5Gi: s a b"},
		{"one is injected without a budget", containers("", "a:3"), func(s *corev1.PodSpec) {
			s.Containers = append(s.Containers, podOf(t, containers("", "s:1")).Spec.Containers...)
		}, "cpu-a 3: a; cpu-s 1: s; memory 2Gi: a s"},
		{"a container is removed", containers("", "a:3 b:1"), func(s *corev1.PodSpec) { s.Containers = s.Containers[:1] }, "cpu-a 3: a; memory 1Gi: a"},
		{"a container grows", containers("", "a:3"), func(s *corev1.PodSpec) {
			s.Containers[0].Resources.Limits = resources("{limits: {cpu: 4, memory: 2Gi}}").Limits
		}, "cpu-a 4: a; memory 2Gi: a"},
		{"the budget grows", fiveCPUs + containers("", "a:3 b"), func(s *corev1.PodSpec) {
			s.Resources = new(resources("{requests: {cpu: 8, memory: 2Gi}, limits: {cpu: 8, memory: 2Gi}}"))
		}, "shared 5: b; cpu-a 3: a; memory 2Gi: a b"},
	} {
		for _, options := range []Options{{}, mapping} {
			t.Run(fmt.Sprintf("%s/%v", test.name, options), func(t *testing.T) {
				pod := mustConvert(t, podOf(t, test.spec), options).Pod
				test.edit(&pod.Spec)
				result := mustConvert(t, pod, options)
				// Converting back shows the plan in one form for both kinds of node.
				if got := summary(mustConvert(t, result.Pod, Options{})); got != test.want || result.Template == nil || len(result.Pod.Spec.ResourceClaims) != 1 {
					t.Errorf("got  %s\nwant %s, from one new template; the pod names %v", got, test.want, result.Pod.Spec.ResourceClaims)
				}
			})
		}
	}
}

func TestLimitRangeDefaultsDoNotReplaceMovedAmounts(t *testing.T) {
	for _, spec := range []string{containers("i:2", "a:3"), fiveCPUs + containers("i:2", "a:3")} {
		first := mustConvert(t, podOf(t, spec), mapping)
		pod, defaults := *first.Pod.DeepCopy(), podOf(t, "resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {cpu: 500m, memory: 512Mi}}").Spec.Resources
		for _, c := range containersOf(&pod.Spec) {
			c.Resources.Requests, c.Resources.Limits = defaults.Requests.DeepCopy(), defaults.Limits.DeepCopy()
		}
		pod.Annotations["kubernetes.io/limit-ranger"] = "LimitRanger plugin set: cpu, memory request for container a; cpu, memory limit for container a; " +
			"cpu, memory request for init container i; cpu, memory limit for init container i"
		if again := mustConvert(t, pod, mapping); !reflect.DeepEqual(again.Needs, first.Needs) {
			t.Errorf("got %s, want %s", summary(again), summary(first))
		}
	}
}

func TestConvertedPodMayGainOtherClaimsAndBeBound(t *testing.T) {
	pod := mustConvert(t, podOf(t, fiveCPUs+containers("", "a:3 b")), Options{}).Pod
	pod.Spec.NodeName = "node"
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: "gpu", ResourceClaimName: new("gpu")})
	pod.Spec.Containers[0].Resources.Claims = append(pod.Spec.Containers[0].Resources.Claims, corev1.ResourceClaim{Name: "gpu"})
	pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{TargetContainerName: "a"}}

	result := mustConvert(t, pod, Options{})
	if diff := cmp.Diff(pod, result.Pod); diff != "" || result.Template != nil {
		t.Errorf("got the template %v, and the changes %s", result.Template, diff)
	}
}
