package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/dranuma/dranuma/pkg/placement"
)

// memoryRounding is the maximum amount that the scheduler adds to the memory of one request on one NUMA node. It rounds
// each such amount up to a whole mebibyte.
const memoryRounding = 1 << 20

// unaccounted returns the message of an Unaccounted warning if the pod requests too little for its exclusive CPUs or
// its memory, which lets the scheduler overcommit the node. Otherwise it returns "".
func (p *podGrants) unaccounted() string {
	switch short := p.shortfall(p.needs(0)); {
	case p.schedulerCounts || short == "":
		return ""
	case p.pod.Status.QOSClass == corev1.PodQOSBestEffort:
		return fmt.Sprintf("pod %s requests nothing, so it is BestEffort and first to be evicted, "+
			"and the scheduler fills the node as if its claims were free; put {%s} in its requests and limits",
			p.pod.Name, short)
	default:
		return fmt.Sprintf("pod %s requests less than its claims and its other containers take, "+
			"so the scheduler can overcommit the node; request {%s} in all, or start the pod again with a smaller claim",
			p.pod.Name, short)
	}
}

// CheckAccounted is the rule of a node whose unaccountedClaims is Refuse. It returns an error that says what to request
// unless a ResourceQuota counts all that a pod's claims hold. The given records must include those of the pod's claims.
//
// The rule is stricter than the warning Unaccounted. It covers hugepages and pools too, and it holds with
// nodeAllocatableMapping, which makes only the scheduler count claims. Reclaimed time is left out, because it takes
// nothing from other pods.
func CheckAccounted(pod *corev1.Pod, records []*placement.Record, placer *placement.Placer) error {
	p := podGrantsOf(pod, records)
	held := p.all.Total()
	// A pool's members pay for its floor in proportion to their claims, so a pool that is fully claimed is fully counted.
	var ofFloors int64
	for _, fraction := range held.Fractions {
		if pool, _ := placer.Device(fraction.Device); !fraction.Reclaimed {
			ofFloors += int64(float64(fraction.MilliCPU) / max(pool.Overcommit, 1))
		}
	}
	needs := p.needs(ofFloors)
	for size, bytes := range held.Hugepages {
		name := corev1.ResourceName(corev1.ResourceHugePagesPrefix + size.String())
		needs[name] = *resource.NewQuantity(bytes, resource.BinarySI)
	}
	short, where := p.shortfall(needs), "its requests and limits"
	if short == "" {
		return nil
	}
	if p.schedulerCounts || pod.Spec.Resources != nil {
		where = "the requests and limits of spec.resources"
	}
	return fmt.Errorf("pod %s requests less than its claims hold, and the node's unaccountedClaims is Refuse; "+
		"create the pod again with {%s} in %s, or with a smaller claim", pod.Name, short, where)
}

// needs returns the CPU and memory that the pod must request: what its claims hold, plus the CPU requests of the
// containers that run elsewhere. The argument is the milli-CPUs to count for the pod's pools. If it is 0, the members
// of pools count with their own requests.
func (p *podGrants) needs(ofPools int64) corev1.ResourceList {
	held := p.all.Total()
	cpu := resource.NewMilliQuantity(1000*int64(held.CPUs.Len())+ofPools, resource.DecimalSI)
	for _, c := range p.containers {
		own := c.Grants.Total()
		isCounted := !own.CPUs.IsZero() || ofPools > 0 && own.Pooled() > 0
		if c.LongRunning && !isCounted {
			cpu.Add(*c.Resources.Requests.Cpu())
		}
	}
	return corev1.ResourceList{
		corev1.ResourceCPU: *cpu, corev1.ResourceMemory: *resource.NewQuantity(held.Memory, resource.BinarySI),
	}
}

// shortfall returns those of the given amounts that the pod's requests do not cover, as in "cpu: 2, memory: 1Gi".
func (p *podGrants) shortfall(needs corev1.ResourceList) string {
	requests := resourcehelper.PodRequests(p.pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})
	var short []string
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		need, request := needs[name], requests[name]
		if name == corev1.ResourceMemory && !request.IsZero() {
			request.Add(*resource.NewQuantity(memoryRounding*int64(len(p.all)*p.all.Total().Mems.Len()), resource.BinarySI))
		}
		if request.Cmp(need) < 0 {
			short = append(short, fmt.Sprintf("%s: %s", name, &need))
		}
	}
	return strings.Join(short, ", ")
}
