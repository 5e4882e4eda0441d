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

// hugeExponent finds an amount in JSON that would take minutes to parse or compare.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3,}[\s\pZ\x{85}\v]*"?\s*[,}]`)

// original is the value of [v1alpha1.AnnotationOriginalResources].
type original struct {
	// Containers holds the amounts that were taken from each container.
	Containers map[string]corev1.ResourceRequirements `json:"containers,omitempty"`
	// Pod is what spec.resources was, if it was replaced by Budget.
	Pod    *corev1.ResourceRequirements `json:"pod,omitempty"`
	Budget *corev1.ResourceRequirements `json:"budget,omitempty"`
}

// moveResources rewrites a pod for nodes with nodeAllocatableMapping.
//
// There the scheduler adds a claim to the containers' requests, and to the limits
// of each container that names it, and wants pod-level resources to cover both.
// So the members' amounts move into the claim, and their limits into its config.
// Pod-level resources alone then decide the footprint and the QoS class.
func moveResources(pod *corev1.PodTemplateSpec, p *plan, requests []request) error {
	record := original{Containers: map[string]corev1.ResourceRequirements{}}
	budget := budgetOf(p.spec)
	if !equality.Semantic.DeepEqual(pod.Spec.Resources, budget) {
		record.Pod, record.Budget, pod.Spec.Resources = pod.Spec.Resources, budget, budget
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
			record.take(written[i], c, name)
		}
	}
	for _, name := range namesIn(budget.Requests) {
		room := budget.Requests[name].DeepCopy()
		for _, r := range requests {
			room.Sub(r.amounts[name])
		}
		record.makeRoom(&pod.Spec, p.spec, name, room)
	}
	if len(record.Containers) == 0 && record.Budget == nil {
		return nil
	}
	data, err := json.Marshal(record)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationOriginalResources, string(data))
	return err
}

// budgetOf returns pod-level resources with a Guaranteed pod's footprint.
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

// makeRoom drops the requests of containers outside the claim until they fit
// beside it. They may not, because a claim counts for the pod's whole life, even
// while an init container runs in place of its members. Those go first.
func (o original) makeRoom(pod, before *corev1.PodSpec, name corev1.ResourceName, room resource.Quantity) {
	written := containersOf(pod)
	for _, initOnly := range []bool{true, false} {
		if room.Cmp(peakRequests(defaulted(pod))[name]) >= 0 {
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

// take removes one resource from a container, and records its defaulted amounts.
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

// restoreResources undoes moveResources. An amount that was written since wins,
// unless it is a LimitRange's default for one that was moved.
func restoreResources(pod *corev1.PodTemplateSpec) error {
	data, ok := pod.Annotations[v1alpha1.AnnotationOriginalResources]
	if !ok {
		return nil
	}
	delete(pod.Annotations, v1alpha1.AnnotationOriginalResources)
	var record original
	err := errors.New("an amount is out of range")
	if !hugeExponent.MatchString(data) {
		err = json.Unmarshal([]byte(data), &record)
	}
	if err != nil {
		return fmt.Errorf("annotation %s is damaged (%w); remove it, and write the containers' resources again", v1alpha1.AnnotationOriginalResources, err)
	}
	if record.Budget != nil && equality.Semantic.DeepEqual(pod.Spec.Resources, record.Budget) {
		pod.Spec.Resources = record.Pod
	}
	for _, c := range containersOf(&pod.Spec) {
		now, taken := &c.Resources, record.Containers[c.Name]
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

// isLimitRangeDefault reports whether the API server filled in a container's
// "request" or "limit", as it does between two calls of the webhook. It says so in
// the form "LimitRanger plugin set: cpu, memory limit for init container a; …".
func isLimitRangeDefault(pod *corev1.PodTemplateSpec, container string, name corev1.ResourceName, kind string) bool {
	_, entries, _ := strings.Cut(pod.Annotations["kubernetes.io/limit-ranger"], ": ")
	for entry := range strings.SplitSeq(entries, "; ") {
		names, rest, _ := strings.Cut(entry, " "+kind+" for ")
		if strings.TrimPrefix(rest, "init ") == "container "+container && slices.Contains(strings.Split(names, ", "), string(name)) {
			return true
		}
	}
	return false
}
