package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/offer"
)

// DefaultMaxPods is the kubelet's default for the number of pods on a node.
const DefaultMaxPods = 110

// AllocatableOf returns the status.allocatable of a Node with the given accounts. It assumes that the kubelet reserves
// what the NodeConfig does. By default, the kubelet reserves no CPU, and only its eviction threshold of the memory.
func AllocatableOf(accounts offer.Accounts, maxPods int) corev1.ResourceList {
	allocatable := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(maxPods), resource.DecimalSI)}
	for _, account := range accounts {
		amount := account.Capacity
		for _, d := range account.Deductions {
			byDefault := d.Reason == offer.ReasonKubelet || d.Reason == offer.ReasonHugepages
			if d.Reason == offer.ReasonConfig || byDefault && account.Resource == v1alpha1.CapacityMemory {
				amount -= d.Amount
			}
		}
		name := strings.Replace(account.Resource, v1alpha1.CapacityHugepagesPrefix, corev1.ResourceHugePagesPrefix, 1)
		addTo(allocatable, corev1.ResourceName(name), *resource.NewQuantity(amount, resource.DecimalSI))
	}
	return allocatable
}

func addTo(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	sum := list[name].DeepCopy()
	sum.Add(amount)
	list[name] = sum
}

// requestsOf returns what the scheduler charges to a Node's allocatable resources for a pod, which is nil for a claim
// that no pod names. The second argument has what the pod's claims are mapped to; see [View.mapped].
func requestsOf(spec *corev1.PodSpec, mapped corev1.ResourceList) corev1.ResourceList {
	if spec == nil {
		return mapped
	}
	pod := &corev1.Pod{Spec: *spec}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	maps.DeleteFunc(requests, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return amount.Sign() <= 0 || !resourcehelper.IsSupportedPodLevelResource(name)
	})
	for name, amount := range mapped {
		if _, covered := budgetOf(spec)[name]; !covered {
			addTo(requests, name, amount)
		}
	}
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// budgetOf returns a pod's pod-level requests. The pod may be nil.
func budgetOf(spec *corev1.PodSpec) corev1.ResourceList {
	if spec == nil || spec.Resources == nil {
		return nil
	}
	return spec.Resources.Requests
}

// overBudget says why the scheduler refuses a pod whose pod-level requests do not cover its containers and what its
// claims are mapped to. It returns "" for any other pod.
func overBudget(spec *corev1.PodSpec, mapped corev1.ResourceList) string {
	for _, name := range slices.Sorted(maps.Keys(mapped)) {
		budget, limited := budgetOf(spec)[name]
		if !limited {
			continue
		}
		sum := resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
		if addTo(sum, name, mapped[name]); budget.Cmp(sum[name]) < 0 {
			return fmt.Sprintf("with nodeAllocatableMapping, spec.resources must cover the containers and the claims, "+
				"which need %s; it has %s", describeRequest(name, sum[name]), &budget)
		}
	}
	return ""
}

// mapped returns what the scheduler charges to the Node's allocatable resources for the given allocations. That is
// nothing unless the NodeConfig sets nodeAllocatableMapping.
func (v View) mapped(allocations []resourceapi.AllocationResult) corev1.ResourceList {
	mappings := map[string]map[corev1.ResourceName]resourceapi.NodeAllocatableResource{}
	for _, slice := range v.Slices {
		for _, d := range slice.Spec.Devices {
			mappings[d.Name] = d.NodeAllocatableResources
		}
	}
	mapped := corev1.ResourceList{}
	for _, allocation := range allocations {
		for _, result := range allocation.Devices.Results {
			for name, m := range mappings[result.Device] {
				consumed := result.ConsumedCapacity[*m.Mapping.CapacityKey].DeepCopy()
				if !consumed.IsZero() && !ptr.Deref(result.AdminAccess, false) {
					product := consumed.AsDec().Mul(consumed.AsDec(), m.Mapping.CapacityMultiplier.AsDec())
					addTo(mapped, name, *resource.NewDecimalQuantity(*product, resource.DecimalSI))
				}
			}
		}
	}
	return mapped
}

// lacking returns the first resource of which more is requested than is left, or "" if there is none.
func lacking(left, requests corev1.ResourceList) (first corev1.ResourceName) {
	for name, amount := range requests {
		if amount.Cmp(left[name]) > 0 && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// describeLack says why a pod's requests do not fit into what is left of a Node's allocatable resources.
func describeLack(left, requests corev1.ResourceList) string {
	name := lacking(left, requests)
	if name == corev1.ResourcePods {
		return "the node has as many pods as its kubelet allows; if yours allows more, give --max-pods"
	}
	return fmt.Sprintf("the pod requests %s, and the node has %s left for pods",
		describeRequest(name, requests[name]), describeRequest(name, left[name]))
}

// describeRequest returns text such as "1500m CPUs" or "1Gi of memory".
func describeRequest(name corev1.ResourceName, amount resource.Quantity) string {
	if name == corev1.ResourceCPU {
		return describeAmount(v1alpha1.CapacityCPU, &amount)
	}
	return fmt.Sprintf("%s of %.80s", machine.FormatBytes(amount.Value()), name)
}
