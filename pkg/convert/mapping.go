package convert

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// hugeExponent matches a quantity in JSON whose exponent is so large that parsing or comparing it would take minutes.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3,}[\s\pZ\x{85}\v]*"?\s*[,}]`)

// original holds a pod's requests and limits as they were before [moveResources] moved them into the claim, so that
// [restoreResources] can put them back. It is stored as JSON in the annotation [v1alpha1.AnnotationOriginalResources].
type original struct {
	// Containers holds the requests and limits that the conversion removed, by container name.
	Containers map[string]corev1.ResourceRequirements `json:"containers,omitempty"`
	// Pod is spec.resources as the pod's author wrote it. It is nil if the author wrote none, or if the conversion left
	// spec.resources alone.
	Pod *corev1.ResourceRequirements `json:"pod,omitempty"`
	// Budget is what the conversion wrote to spec.resources. It is nil if the conversion left spec.resources alone.
	Budget *corev1.ResourceRequirements `json:"budget,omitempty"`
}

// moveResources removes requests and limits from a pod's containers, so that the scheduler does not count the claimed
// amounts twice. It is for nodes on which a claim counts as part of the pod's requests
// ([Options.NodeAllocatableMapping]).
//
// On such nodes the scheduler adds a claim's amounts to the containers' requests, and to the limits of each container
// that names the claim. Neither the requests nor the limits may then exceed the pod-level resources. So the containers
// that name the claim lose their requests and limits, and the limits that must still be enforced go into the
// ClaimConfig.
//
// Afterwards the pod-level resources alone decide the pod's QoS class, and how much of the node the pod takes. A pod
// that has no pod-level resources gets them from [budgetOf].
func moveResources(pod *corev1.PodTemplateSpec, p plan, requests []request) error {
	saved := original{Containers: map[string]corev1.ResourceRequirements{}}
	budget := budgetOf(p.spec)
	if !equality.Semantic.DeepEqual(pod.Spec.Resources, budget) {
		for _, list := range []corev1.ResourceList{budget.Requests, budget.Limits} {
			list[corev1.ResourceMemory] = wholeBytes(*list.Memory())
		}
		saved.Pod, saved.Budget, pod.Spec.Resources = pod.Spec.Resources, budget, budget
	}
	written := containersOf(&pod.Spec)
	for i, c := range containersOf(p.spec) {
		if !slices.Contains(p.members, c.Name) {
			continue
		}
		p.holdLimit(c, corev1.ResourceMemory)
		if ownCPUs(c) == 0 {
			p.holdLimit(c, corev1.ResourceCPU)
		}
		for _, name := range namesIn(c.Resources.Requests) {
			saved.take(written[i], c, name)
		}
	}
	for _, name := range namesIn(budget.Requests) {
		room := budget.Requests[name].DeepCopy()
		for _, r := range requests {
			room.Sub(r.amounts[name])
		}
		saved.makeRoom(&pod.Spec, p.spec, name, room)
	}
	if len(saved.Containers) == 0 && saved.Budget == nil {
		return nil
	}
	data, err := json.Marshal(saved)
	text := fractionalMemory.ReplaceAllStringFunc(string(data), asDecimal)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationOriginalResources, text)
	return err
}

// fractionalMemory matches an amount of memory in JSON that is written in fractions of a byte.
var fractionalMemory = regexp.MustCompile(`"memory":"\d+[mun]"`)

// asDecimal rewrites a match of [fractionalMemory] in bytes, with a decimal point. The annotation has to stay exact:
// rounded amounts could add up to more than the pod-level resources when they are put back.
func asDecimal(field string) string {
	amount := resource.MustParse(strings.Split(field, `"`)[3])
	return fmt.Sprintf(`"memory":"%s"`, strings.TrimRight(amount.AsDec().String(), "0"))
}

// budgetOf returns a pod's pod-level resources (spec.resources). If the pod has none, budgetOf derives them from the
// containers: each request and each limit is the containers' peak request ([peakRequests]). The spec must be a result
// of [Defaulted], which fills in the API server's defaults.
func budgetOf(spec *corev1.PodSpec) *corev1.ResourceRequirements {
	if hasBudget(spec) {
		return spec.Resources.DeepCopy()
	}
	budget, peak := &corev1.ResourceRequirements{}, peakRequests(spec)
	for _, name := range namesIn(peak) {
		set(&budget.Requests, name, peak[name])
		set(&budget.Limits, name, peak[name])
	}
	return budget
}

// makeRoom lowers the containers' requests for one resource until their peak is at most the given amount of room. That
// amount is what remains of the pod-level request once the claim's amount is subtracted.
//
// The requests can exceed the room because a claim counts for the pod's whole life. It counts even while the only
// running container is an init container that does not use the claim. So makeRoom first zeroes the requests of the init
// containers. If that is not enough, it zeroes the requests of the sidecars and regular containers too.
//
// makeRoom edits the first spec, and saves the old amounts in o. It reads the old amounts from the second spec, which
// is an unedited copy of the first with the API server's defaults filled in.
func (o original) makeRoom(pod, before *corev1.PodSpec, name corev1.ResourceName, room resource.Quantity) {
	written := containersOf(pod)
	for _, initOnly := range []bool{true, false} {
		if room.Cmp(peakRequests(Defaulted(pod))[name]) >= 0 {
			return
		}
		for i, c := range containersOf(before) {
			isInit := i < len(before.InitContainers) && !isSidecar(c)
			if isInit != initOnly || !has(written[i].Resources.Limits, name) {
				continue
			}
			o.take(written[i], c, name)
			if !isHugepages(name) {
				set(&written[i].Resources.Limits, name, c.Resources.Limits[name])
				set(&written[i].Resources.Requests, name, resource.Quantity{})
			}
		}
	}
}

// take removes the request and the limit for one resource from the first container, and saves them in o so that they
// can be restored. It reads the amounts from the second container, a copy of the first with the API server's defaults.
func (o original) take(from, defaulted *corev1.Container, name corev1.ResourceName) {
	taken := o.Containers[from.Name]
	set(&taken.Requests, name, defaulted.Resources.Requests[name])
	if limit, ok := defaulted.Resources.Limits[name]; ok {
		set(&taken.Limits, name, limit)
	}
	o.Containers[from.Name] = taken
	delete(from.Resources.Requests, name)
	delete(from.Resources.Limits, name)
}

// restoreResources undoes [moveResources]: it puts back the requests and limits that an earlier conversion saved in the
// pod's annotation. If a container has been given a new amount since then, the new amount stays. A LimitRange's default
// does not count as a new amount, because it only filled the gap that the conversion left.
func restoreResources(pod *corev1.PodTemplateSpec) error {
	data, ok := pod.Annotations[v1alpha1.AnnotationOriginalResources]
	if !ok {
		return nil
	}
	delete(pod.Annotations, v1alpha1.AnnotationOriginalResources)
	var saved original
	err := errors.New("an amount is out of range")
	if !hugeExponent.MatchString(data) {
		err = json.Unmarshal([]byte(data), &saved)
	}
	if err != nil {
		return fmt.Errorf("annotation %s is damaged (%w); remove it, and write the containers' resources again",
			v1alpha1.AnnotationOriginalResources, err)
	}
	if saved.Budget != nil && equality.Semantic.DeepEqual(pod.Spec.Resources, saved.Budget) {
		pod.Spec.Resources = saved.Pod
	}
	for _, c := range containersOf(&pod.Spec) {
		now, taken := &c.Resources, saved.Containers[c.Name]
		for _, name := range namesIn(taken.Requests) {
			if isLimitRangeDefault(pod, c.Name, name, "request") {
				delete(now.Requests, name)
			}
			if isLimitRangeDefault(pod, c.Name, name, "limit") {
				delete(now.Limits, name)
			}
			switch request := now.Requests[name]; {
			case !request.IsZero():
			case has(now.Limits, name):
				set(&now.Requests, name, now.Limits[name])
			default:
				set(&now.Requests, name, taken.Requests[name])
				if limit, ok := taken.Limits[name]; ok {
					set(&now.Limits, name, limit)
				}
			}
		}
	}
	return nil
}

// isLimitRangeDefault reports whether a container's request or limit for a resource came from a LimitRange. The last
// argument says which of the two to check: "request" or "limit".
//
// The API server can call the conversion webhook twice for one pod, and apply LimitRanges in between. It lists the
// amounts that it set in a pod annotation, as in "LimitRanger plugin set: cpu, memory limit for init container a; …".
func isLimitRangeDefault(pod *corev1.PodTemplateSpec, container string, name corev1.ResourceName, kind string) bool {
	_, entries, _ := strings.Cut(pod.Annotations["kubernetes.io/limit-ranger"], ": ")
	for entry := range strings.SplitSeq(entries, "; ") {
		names, rest, _ := strings.Cut(entry, " "+kind+" for ")
		isThisContainer := strings.TrimPrefix(rest, "init ") == "container "+container
		if isThisContainer && slices.Contains(strings.Split(names, ", "), string(name)) {
			return true
		}
	}
	return false
}
