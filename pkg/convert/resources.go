package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

const (
	// maxCPUs is the maximum number of CPUs that one request or limit may have. It keeps sums far from overflow.
	maxCPUs = 4096
	// maxBytes is the maximum memory or hugepages that one request or limit may have. It keeps sums far from overflow.
	maxBytes = 1 << 50
)

// containersOf returns the init containers and then the regular containers, which is the order in which they start.
// Ephemeral containers are left out, since they can have neither resources nor claims.
func containersOf(spec *corev1.PodSpec) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func isSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func hasBudget(spec *corev1.PodSpec) bool {
	return resourcehelper.IsPodLevelResourcesSet(&corev1.Pod{Spec: *spec})
}

// namesIn returns the resource names in the given lists, sorted and each once. It keeps only cpu, memory and hugepages.
func namesIn(lists ...corev1.ResourceList) []corev1.ResourceName {
	var names []corev1.ResourceName
	for _, list := range lists {
		for name := range list {
			if resourcehelper.IsSupportedPodLevelResource(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// peakRequests returns the most that the containers request at any one time.
func peakRequests(spec *corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

// Defaulted returns a copy of a spec with the requests and limits that the API server of Kubernetes 1.37 fills in. A
// pod in admission has those defaults already, but a manifest in a file does not. Conversion works on this copy, so
// that the same pod is converted in the same way from either source.
func Defaulted(written *corev1.PodSpec) *corev1.PodSpec {
	spec := written.DeepCopy()
	containers := containersOf(spec)
	for _, c := range containers {
		for name, limit := range c.Resources.Limits {
			setDefault(&c.Resources.Requests, name, limit)
		}
	}
	if !hasBudget(spec) {
		return spec
	}
	pod, requests := spec.Resources, peakRequests(spec)
	limits := resourcehelper.AggregateContainerLimits(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
	for _, name := range namesIn(pod.Requests, pod.Limits, requests) {
		if request, ok := requests[name]; ok && !isHugepages(name) {
			setDefault(&pod.Requests, name, request)
		} else if _, set := pod.Requests[name]; ok && !set {
			setDefault(&pod.Limits, name, limits[name])
		}
		if limit, ok := pod.Limits[name]; ok {
			setDefault(&pod.Requests, name, limit)
		}
		lacksLimit := func(c *corev1.Container) bool { return !has(c.Resources.Limits, name) }
		if !slices.ContainsFunc(containers, lacksLimit) {
			setDefault(&pod.Limits, name, slices.MaxFunc([]resource.Quantity{limits[name], pod.Requests[name]}, compare))
		}
	}
	return spec
}

// wholeBytes rounds an amount of memory up to whole bytes, as Kubernetes does when it uses the amount. Otherwise an
// amount such as 1.2Gi would be written in thousandths of a byte.
func wholeBytes(amount resource.Quantity) resource.Quantity {
	amount = amount.DeepCopy()
	amount.RoundUp(0)
	return amount
}

func compare(a, b resource.Quantity) int { return a.Cmp(b) }

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, ok := list[name]
	return ok
}

func set(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount.DeepCopy()
}

func setDefault(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if !has(*list, name) {
		set(list, name, amount)
	}
}

func isHugepages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func pageSize(name corev1.ResourceName) (hugepage.Size, error) {
	return hugepage.ParseSize(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
}

// checkContainers returns an error if a pod has no containers, or if a container's name is invalid or repeated. The
// check is needed because pods come here from a file or from admission, before the API server has validated them.
func checkContainers(spec *corev1.PodSpec) error {
	if len(spec.Containers) == 0 {
		return errors.New("spec.containers is empty; add a container")
	}
	seen := map[string]bool{}
	for _, c := range containersOf(spec) {
		if seen[c.Name] || len(validation.IsDNS1123Label(c.Name)) > 0 {
			return fmt.Errorf("container %.80q: give each container a name of its own, "+
				"from up to 63 lower-case letters, digits and hyphens", c.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

// checkAmounts refuses requests and limits that are negative or above maxCPUs or maxBytes, and hugepages that the API
// server would refuse. The API server's defaults must have been filled in, with [Defaulted].
func checkAmounts(r corev1.ResourceRequirements) error {
	for _, name := range namesIn(r.Requests, r.Limits) {
		request, limit, most := r.Requests[name], r.Limits[name], resource.NewQuantity(maxBytes, resource.BinarySI)
		if name == corev1.ResourceCPU {
			most = resource.NewQuantity(maxCPUs, resource.DecimalSI)
		}
		for _, amount := range []resource.Quantity{request, limit} {
			if amount.Sign() < 0 || amount.Cmp(*most) > 0 {
				return fmt.Errorf("%.40s: %.40s is not between 0 and %s; check its unit", name, &amount, most)
			}
		}
		if !isHugepages(name) {
			continue
		}
		switch size, err := pageSize(name); {
		case err != nil:
			return fmt.Errorf("%.40s: %w", name, err)
		case !request.Equal(limit):
			return fmt.Errorf("%s: the request is %s and the limit %s; make them equal", name, &request, &limit)
		case limit.Value()%int64(size) != 0:
			return fmt.Errorf("%s: %s is not a multiple of the page size; write an amount of memory in whole pages",
				name, &limit)
		}
	}
	return nil
}

// checkGuaranteed returns an error unless r, with the API server's defaults filled in, qualifies for the Guaranteed QoS
// class. The error reads like "has no cpu limit", so the caller must put a subject before it.
func checkGuaranteed(r corev1.ResourceRequirements) error {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		switch request, limit := r.Requests[name], r.Limits[name]; {
		case limit.IsZero():
			return fmt.Errorf("has no %s limit", name)
		case !request.Equal(limit):
			return fmt.Errorf("has a %s request of %s and a limit of %s", name, &request, &limit)
		}
	}
	return nil
}

// ownCPUs returns how many exclusive CPUs a container gets to itself. That is its CPU limit, if the limit is a whole
// number and the container's requests for CPU and memory equal its limits. Otherwise the result is 0. The API server's
// defaults must have been filled in, with [Defaulted].
func ownCPUs(c *corev1.Container) int64 {
	requests, limits := c.Resources.Requests, c.Resources.Limits
	requestsEqualLimits := requests.Cpu().Equal(*limits.Cpu()) && requests.Memory().Equal(*limits.Memory())
	if !requestsEqualLimits || limits.Cpu().MilliValue()%1000 != 0 {
		return 0
	}
	return limits.Cpu().Value()
}
