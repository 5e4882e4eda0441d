package convert

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
)

func randomSpec(r *rand.Rand) string {
	budget := r.IntN(2) == 0
	some := func(prefix string, count int) string {
		var all []string
		for i := range count {
			fields := fmt.Sprintf("name: %s%d", prefix, i)
			if prefix == "i" && r.IntN(2) == 0 {
				fields += ", restartPolicy: Always"
			}
			cpu, memory := []string{"1", "1", "2", "3", "6", "250m", "1500m"}[r.IntN(7)], 64*(1+r.IntN(9))
			switch kind := r.IntN(4); {
			case budget && kind == 0:
			case budget && kind == 1:
				fields += fmt.Sprintf(", resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: %s}}", cpu)
			case kind == 2:
				fields += fmt.Sprintf(", resources: {limits: {cpu: %s, memory: %dMi, hugepages-2Mi: %dMi}}", cpu, memory, 2+2*r.IntN(5))
			default:
				fields += fmt.Sprintf(", resources: {limits: {cpu: %s, memory: %dMi}}", cpu, memory)
			}
			if r.IntN(3) == 0 {
				fields += ", volumeMounts: [{name: huge, mountPath: /huge}]"
			}
			all = append(all, "{"+fields+"}")
		}
		return "[" + strings.Join(all, ", ") + "]"
	}
	spec := "volumes: [{name: huge, emptyDir: {medium: HugePages}}], initContainers: " + some("i", r.IntN(5)) + ", containers: " + some("a", 1+r.IntN(3))
	if budget {
		spec += fmt.Sprintf(", resources: {requests: {cpu: %d, memory: 4Gi}, limits: {cpu: %[1]d, memory: 4Gi}}", 6+r.IntN(6))
	}
	return spec
}

func TestRandomPods(t *testing.T) {
	const pods = 400
	r, converted := rand.New(rand.NewPCG(1, 2)), 0
	for range pods {
		spec, nodes, options := randomSpec(r), fmt.Sprint(max(1, r.IntN(4))), Options{NodeAllocatableMapping: r.IntN(2) == 0, ServerSide: r.IntN(3) == 0}
		pod := podOf(t, spec, v1alpha1.AnnotationMaxNUMANodes, nodes)
		result, err := Pod(pod, options)
		if err != nil {
			continue
		}
		converted++
		if !equality.Semantic.DeepEqual(pod, podOf(t, spec, v1alpha1.AnnotationMaxNUMANodes, nodes)) {
			t.Fatalf("%s: the input was modified", spec)
		}
		if container, _, found := RepeatedClaim(&result.Pod.Spec); found && options.namesClaimOnce() {
			t.Fatalf("%s\non %s nodes, %+v: %s names the claim several times", spec, nodes, options, container)
		}
		before := Defaulted(&pod.Spec)
		if err := errors.Join(checkCPUs(before, result), checkLimits(before, result, options), checkFootprint(before, result, options), checkStable(pod, result, options)); err != nil {
			t.Fatalf("%s\non %s nodes, %+v\n%s\n%v", spec, nodes, options, summary(result), err)
		}
	}
	if converted < pods/2 {
		t.Errorf("only %d of %d pods were converted", converted, pods)
	}
}

// claimed sums the requests that a container names, or all requests if container is "".
func claimed(result Result, container string) corev1.ResourceList {
	sum := corev1.ResourceList{}
	for _, r := range devicesOf(result).Requests {
		if container != "" && !slices.Contains(usersOf(result, r.Name), container) {
			continue
		}
		for capacity, amount := range r.Exactly.Capacity.Requests {
			name := corev1.ResourceName(strings.Replace(string(capacity), "hugepages", "hugepages-", 1))
			amount.Add(sum[name])
			sum[name] = amount
		}
	}
	return sum
}

// checkCPUs checks that a container with its own CPUs shares them with no container that runs at the same time.
func checkCPUs(before *corev1.PodSpec, result Result) error {
	var errs []error
	var running []*corev1.Container
	for i, c := range containersOf(before) {
		ends, own, got := i < len(before.InitContainers) && !isSidecar(c), ownCPUs(c), new(claimed(result, c.Name)[corev1.ResourceCPU]).Value()
		if own > 0 && (got < own || got > own && !ends) || own == 0 && hasBudget(before) != (got > 0) {
			errs = append(errs, fmt.Errorf("%s has %d CPUs, and %d should be its own", c.Name, got, own))
		}
		for _, r := range devicesOf(result).Requests {
			users := usersOf(result, r.Name)
			if _, ok := r.Exactly.Capacity.Requests[v1alpha1.CapacityCPU]; !ok || !slices.Contains(users, c.Name) {
				continue
			}
			for _, other := range running {
				if slices.Contains(users, other.Name) && own+ownCPUs(other) > 0 {
					errs = append(errs, fmt.Errorf("%s and %s share %s", c.Name, other.Name, r.Name))
				}
			}
		}
		if !ends {
			running = append(running, c)
		}
	}
	return errors.Join(errs...)
}

// checkLimits checks that each member keeps the limits that it had, and that its memory limit fits in the claim.
func checkLimits(before *corev1.PodSpec, result Result, options Options) error {
	var configs []resourceapi.DeviceAllocationConfiguration
	for _, c := range devicesOf(result).Config {
		configs = append(configs, resourceapi.DeviceAllocationConfiguration{Source: resourceapi.AllocationConfigSourceClaim, Requests: c.Requests, DeviceConfiguration: c.DeviceConfiguration})
	}
	var errs []error
	for i, c := range containersOf(before) {
		was, now := c.Resources.Limits, containersOf(&result.Pod.Spec)[i].Resources.Limits
		for _, r := range devicesOf(result).Requests {
			if !slices.Contains(usersOf(result, r.Name), c.Name) {
				continue
			}
			cfg, err := config.ForResult(configs, resourceapi.DeviceRequestAllocationResult{Request: r.Name})
			_, hasCPUs := r.Exactly.Capacity.Requests[v1alpha1.CapacityCPU]
			held, cpu := cfg.ContainerLimits[c.Name], now.Cpu()
			if cfg.CPULimit == v1alpha1.CPULimitLift {
				cpu = &resource.Quantity{}
			}
			switch {
			case err != nil:
				errs = append(errs, err)
			case hasCPUs && ownCPUs(c) == 0 && !was.Cpu().IsZero() && !was.Cpu().Equal(*cpu) && !equality.Semantic.DeepEqual(held.CPU, was.Cpu()):
				errs = append(errs, fmt.Errorf("%s loses its CPU limit on %s", c.Name, r.Name))
			case !was.Memory().Equal(*now.Memory()) && !equality.Semantic.DeepEqual(held.Memory, was.Memory()):
				errs = append(errs, fmt.Errorf("%s loses its memory limit", c.Name))
			case !has(claimed(result, c.Name), corev1.ResourceMemory):
				errs = append(errs, fmt.Errorf("%s is not bound to the claim's memory", c.Name))
			case options.NodeAllocatableMapping && len(containersOf(&result.Pod.Spec)[i].Resources.Claims) > 1:
				errs = append(errs, fmt.Errorf("%s names the claim twice", c.Name))
			case was.Memory().Cmp(claimed(result, "")[corev1.ResourceMemory]) > 0:
				errs = append(errs, fmt.Errorf("%s may outgrow its memory", c.Name))
			}
		}
	}
	return errors.Join(errs...)
}

// checkFootprint checks that the scheduler counts the same requests for the pod before and after the conversion.
func checkFootprint(before *corev1.PodSpec, result Result, options Options) error {
	after, claim := &corev1.Pod{Spec: *Defaulted(&result.Pod.Spec)}, claimed(result, "")
	want := resourcehelper.PodRequests(&corev1.Pod{Spec: *before}, resourcehelper.PodResourcesOptions{})
	var errs []error
	if got := resourcehelper.PodRequests(after, resourcehelper.PodResourcesOptions{}); !equality.Semantic.DeepEqual(got, want) {
		errs = append(errs, fmt.Errorf("the footprint is %v, want %v", got, want))
	}
	if hasBudget(before) && !equality.Semantic.DeepEqual(claim, want) {
		errs = append(errs, fmt.Errorf("the claim has %v, want the budget %v", claim, want))
	}
	for _, name := range namesIn(want) {
		sum := claim[name]
		if options.NodeAllocatableMapping {
			sum.Add(peakRequests(&after.Spec)[name])
		}
		if sum.Cmp(want[name]) > 0 {
			errs = append(errs, fmt.Errorf("%s: %s is more than the pod's footprint", name, &sum))
		}
	}
	// Only Guaranteed pods are converted, and pod-level resources decide the class.
	if hasBudget(&after.Spec) {
		return errors.Join(append(errs, checkGuaranteed(*after.Spec.Resources))...)
	}
	for _, c := range containersOf(&after.Spec) {
		errs = append(errs, checkGuaranteed(c.Resources))
	}
	return errors.Join(errs...)
}

// checkStable checks that the pod gets the same template after the API server's defaults, after a conversion, after
// being stored, and after a conversion with the opposite setting of the mapping.
func checkStable(pod corev1.PodTemplateSpec, result Result, options Options) error {
	var stored corev1.PodTemplateSpec
	data, err := yaml.Marshal(corev1.PodTemplateSpec{ObjectMeta: result.Pod.ObjectMeta, Spec: *Defaulted(&result.Pod.Spec)})
	if err == nil {
		err = yaml.Unmarshal(data, &stored)
	}
	errs := []error{err}
	variants := map[string]corev1.PodTemplateSpec{
		"admitted": {ObjectMeta: pod.ObjectMeta, Spec: *Defaulted(&pod.Spec)}, "converted": result.Pod, "stored": stored,
	}
	if other, err := Pod(pod, Options{NodeAllocatableMapping: !options.NodeAllocatableMapping}); err == nil {
		variants["for other nodes"] = other.Pod
	}
	for name, variant := range variants {
		switch again, err := Pod(variant, options); {
		case err != nil || again.Needs.Name != result.Needs.Name:
			errs = append(errs, errors.Join(err, fmt.Errorf("the pod as %s gets another template", name)))
		case (name == "converted" || name == "stored") && (again.Template != nil || !equality.Semantic.DeepEqual(again.Pod, variant)):
			errs = append(errs, fmt.Errorf("the pod as %s changes again", name))
		}
	}
	return errors.Join(errs...)
}
