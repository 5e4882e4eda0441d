// Package enforce decides the cgroup values of a pod and its containers. It is
// pure. The hook, the NRI plugin and the reconciler apply what [Desired]
// returns, and hold no policy of their own.
//
// The kernel gives a cgroup the CPUs that both it and its parent list. So a pod
// lists the unclaimed CPUs and its own, a holder lists exactly its own, and the
// other containers of that pod list all CPUs but the pod's. When claims come and
// go elsewhere, only the pod's list changes: one write for each pod, and none
// for any container but those of pods that share a pool or reclaimed time.
package enforce

import (
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Pod is what the decision needs to know about a pod. The zero Pod is an
// ordinary one.
type Pod struct {
	UID string
	// Grants holds every grant that a container of the pod has started with,
	// whether or not that container still runs.
	Grants grant.Set
	// SpecHugepages holds the pod's hugetlb limits as the kubelet set them.
	SpecHugepages hugepage.Amounts
	// SpecQuota is the pod's CFS quota as the kubelet set it, in milli-CPUs, or 0.
	SpecQuota int64
	// SpecWeight is the CPU weight that the kubelet first gave a pod with fractions.
	SpecWeight int64
	// HasHugepages says that the pod may map any. It is known only while the node
	// has OrdinaryMems.
	HasHugepages bool
	Containers   []Container
}

// Container is one container of a [Pod].
type Container struct {
	// Name is the container's name, where it is known.
	Name string
	// Cgroup is the container's directory in the pod's cgroup.
	Cgroup string
	Grants grant.Set
	// SpecQuota is the CFS quota that the kubelet gave it, in milli-CPUs, or 0. It is
	// known only for a container with reclaimed time.
	SpecQuota int64
	// Stopped says that it has ended, and its cgroup is about to go.
	Stopped bool
}

// State is the desired state of a pod.
type State struct {
	Pod Values
	// Containers and Fences have one entry for each of [Pod.Containers], in order.
	Containers []Values
	Fences     []Fence
}

// Desired returns the values that a pod and its containers should have.
func Desired(node Node, pod Pod) State {
	held := pod.Grants.Total()
	priority := podPriority(pod, held)
	state := State{Pod: Values{
		CPUs:     node.ordinaryCPUs(pod.UID).Union(held.CPUs).Union(node.sharedCPUs(held.Fractions, priority.Idle)),
		Priority: priority,
		// The pod's quota would throttle a holder that has none of its own.
		Unthrottled: !held.CPUs.IsZero(),
	}}
	if !node.OrdinaryMems.IsZero() {
		state.Pod.Mems = unclaimedMems(node, pod, held).Union(held.Mems)
	}
	for size, bytes := range held.Hugepages {
		// A spec that repeats the claim's amount means the same pages.
		state.Pod.Hugepages = state.Pod.Hugepages.Plus(hugepage.Amounts{size: max(bytes, pod.SpecHugepages[size])})
	}
	for i, container := range pod.Containers {
		state.Fences = append(state.Fences, fenceOf(node, pod, i))
		state.Containers = append(state.Containers, containerValues(node, pod, held, container, priority.Idle))
	}
	return state
}

// containerCPUs returns no CPUs where the pod's list is enough.
func containerCPUs(node Node, podHolds, own grant.Resources, idlePod bool) mask.Set {
	switch {
	case !own.CPUs.IsZero() || len(own.Fractions) > 0:
		return own.CPUs.Union(node.sharedCPUs(own.Fractions, idlePod))
	case len(podHolds.Fractions) > 0:
		return node.Online.Minus(podHolds.CPUs).Minus(node.pooled()).Union(node.Unclaimed)
	case !podHolds.CPUs.IsZero():
		return node.Online.Minus(podHolds.CPUs)
	}
	return mask.Set{}
}

// unclaimedMems returns the NUMA nodes for memory that no claim covers. None is
// closed to exclusive CPUs, whose memory would turn remote, or to hugepages, where
// a reserved page that is out of reach kills with SIGBUS.
func unclaimedMems(node Node, pod Pod, holds grant.Resources) mask.Set {
	if pod.HasHugepages || !holds.CPUs.IsZero() {
		return node.AllMems
	}
	return node.OrdinaryMems
}

// containerQuota returns the bound on a container's quota, or that it has none.
func containerQuota(pod Pod, podHolds, own grant.Resources, limit int64) (quota Bound, unthrottled bool) {
	exclusive := exclusiveMilli(own)
	switch {
	case exclusive == 0 && podHolds.CPUs.IsZero():
		return Bound{AtMost: limit}, false
	case exclusive == 0:
		// A container without a limit, such as an ephemeral one, was under the pod's.
		return Bound{AtMost: limit, Default: pod.SpecQuota}, false
	case !own.KeepQuota && (limit == 0 || limit >= exclusive):
		return Bound{}, true
	case len(own.Fractions) > 0:
		return Bound{AtMost: limit}, false
	}
	return Bound{AtMost: limit, MootFrom: exclusive}, false
}

func containerValues(node Node, pod Pod, podHolds grant.Resources, container Container, idlePod bool) Values {
	own := container.Grants.Total()
	limit := own.Caps[container.Name]
	values := Values{
		CPUs: containerCPUs(node, podHolds, own, idlePod), Priority: containerPriority(own, idlePod),
		Memory: Bound{Default: own.Memory, AtMost: limit.Memory}, Hugepages: own.Hugepages,
	}
	values.Quota, values.Unthrottled = containerQuota(pod, podHolds, own, limit.MilliCPU)
	if own.OnlyReclaimed() {
		values.Ration = rationOf(node, own, container.SpecQuota)
	}
	if !own.Mems.IsZero() {
		values.Mems = own.Mems.Union(node.AlwaysMems)
	} else if len(pod.Grants) > 0 && !node.OrdinaryMems.IsZero() {
		values.Mems = unclaimedMems(node, pod, own)
	}
	if own.Interleave {
		values.Interleave = own.Mems
	}
	for size := range podHolds.Hugepages {
		if own.Hugepages[size] == 0 {
			// containerd sets no hugetlb limit on containers by default, so
			// raising the pod's would hand these pages to all of them.
			values.HugepagesAtMost = values.HugepagesAtMost.Plus(hugepage.Amounts{size: pod.SpecHugepages[size]})
		}
	}
	return values
}
