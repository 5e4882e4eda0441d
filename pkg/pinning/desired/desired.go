// Package desired decides the cgroup values of a pod and its containers. It does no I/O and keeps no state. The hook,
// the NRI plugin and the reconciler apply what [For] returns, and decide no values themselves.
//
// A cgroup can use only the CPUs that are both in its own cpuset and in its parent's. The cpusets rely on that:
//
//   - A pod's cpuset has the unclaimed CPUs, and the CPUs that the pod holds.
//   - The cpuset of a container with exclusive CPUs has exactly those CPUs.
//   - The cpusets of that pod's other containers have every CPU that the pod does not hold.
//
// So when another pod's claim comes or goes, only the pod's cpuset has to change, which takes one write. The
// containers' cpusets have to change too only in pods that use a pool or reclaimed time.
package desired

import (
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// Pod is what [For] needs to know about a pod. The zero Pod is an ordinary pod, which
// has no grants.
type Pod struct {
	UID string
	// BestEffort says that the pod is of that QoS class.
	BestEffort bool
	// Grants holds every grant that a container of the pod has started with,
	// whether or not that container still runs.
	Grants grant.Set
	// SpecHugepages holds the pod's hugetlb limits as the kubelet set them from the pod's spec.
	SpecHugepages hugepage.Amounts
	// SpecQuota is the CFS quota that the kubelet gave the pod, in milli-CPUs, or 0 for none.
	SpecQuota int64
	// SpecWeight is the cpu.weight that the kubelet first gave the pod. It is set only for a pod with
	// a fraction, because the driver replaces no other pod's weight.
	SpecWeight int64
	// Containers has one element for each cgroup directly below the pod's cgroup. That includes the sandbox's cgroup.
	Containers []Container
}

// Container is one container of a [Pod].
type Container struct {
	// Name is the container's name. It is known only for a container with grants.
	Name string
	// Cgroup is the container's directory in the pod's cgroup.
	Cgroup string
	Grants grant.Set
	// SpecQuota is the CFS quota that the kubelet gave the container, in milli-CPUs, or 0.
	// It is known only for a container with reclaimed time.
	SpecQuota int64
	// Stopped says that the container has ended, although its cgroup is still there. It is
	// known only for a container with grants.
	Stopped bool
	// Monitor says that the cgroup holds no container, but the runtime's monitor of one, such as CRI-O's conmon.
	Monitor bool
}

// PodState is the result of [For]: the cgroup values that a pod and its containers should have, and
// the containers' fences.
type PodState struct {
	Pod Values
	// Containers has the cgroup values for each of [Pod.Containers], in order.
	Containers []Values
	// Fences has the fence for each of [Pod.Containers], in order.
	Fences []Fence
}

// For returns the cgroup values that a pod and its containers should have, and the containers' fences.
func For(node NodeState, pod Pod) PodState {
	held := pod.Grants.Total()
	priority := podPriority(node, pod, held)
	state := PodState{Pod: Values{
		CPUs:     node.ordinaryCPUs(pod.UID).Union(held.CPUs).Union(node.sharedCPUs(held.Fractions, priority.Idle)),
		Priority: priority, MemoryLow: node.memoryLow(held),
		// Remove the pod's CFS quota if the pod has exclusive CPUs. That quota would throttle a container on those CPUs,
		// even after the container's own quota has been removed.
		Unthrottled: !held.CPUs.IsZero(),
	}}
	if unclaimed := node.UnclaimedMems(pod.UID); !unclaimed.IsZero() {
		state.Pod.Mems = unclaimed.Union(held.Mems)
	}
	for size, bytes := range held.Hugepages {
		limit := PodHugetlbLimit(bytes, unclaimedHugepages(node, pod, size), pod.SpecHugepages[size])
		state.Pod.Hugepages = state.Pod.Hugepages.Plus(hugepage.Amounts{size: limit})
	}
	for i, container := range pod.Containers {
		state.Fences = append(state.Fences, fenceOf(node, pod, i))
		state.Containers = append(state.Containers, containerValues(node, pod, held, container, priority.Idle))
	}
	return state
}

// PodHugetlbLimit returns the hugetlb limit of a pod that claims pages of some size. The arguments are the bytes that
// it claims, the bytes that its other containers request, and the limit that the kubelet has given it.
//
// The spec of a holder repeats what it claims, and so does that of each container that shares the claim. So the
// kubelet's limit can be too high.
func PodHugetlbLimit(claimed, unclaimed, ofSpec int64) int64 {
	return max(claimed, min(ofSpec, claimed+unclaimed))
}

// containerCPUs returns a container's cpuset. There are four cases:
//
//   - A container with exclusive CPUs or fractions gets those CPUs, and the CPUs on which its fractions run.
//   - Any other container of a pod with fractions is kept off the pools and the pod's exclusive CPUs.
//   - Any other container of a pod with exclusive CPUs is kept off those CPUs.
//   - If the pod has neither exclusive CPUs nor fractions, the result is empty, so the pod's cpuset applies.
//
// The parameter "own" is the total of the container's grants, and podHolds is the total of its pod's grants. idlePod
// says that the pod runs at idle priority, which lets its reclaimed time run on the pools' CPUs too.
func containerCPUs(node NodeState, podHolds, own grant.Resources, idlePod bool) mask.Set {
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

// unclaimedHugepages returns how many bytes of one page size are for those of a pod's containers that claim no such
// pages. Until the daemon has seen the pod's spec, that can be the whole limit that the kubelet gave the pod.
func unclaimedHugepages(node NodeState, pod Pod, size hugepage.Size) int64 {
	if requested, known := node.UnclaimedHugepages[pod.UID]; known {
		return min(requested[size], pod.SpecHugepages[size])
	}
	return pod.SpecHugepages[size]
}

// containerQuota returns the [Bound] for a container's CFS quota, or reports that the quota is to be removed.
//
// The parameter "own" is the total of the container's grants, and podHolds is the total of its pod's grants. The
// parameter "limit" is the container's CPU limit from the ClaimConfig's containerLimits, in milli-CPUs, or 0 for
// none.
//
// A container with exclusive CPUs normally loses its quota. It keeps the quota if its claim asks for that, or if the
// CPU limit is less than its exclusive CPUs. Any quota that is kept is capped at the CPU limit.
func containerQuota(pod Pod, podHolds, own grant.Resources, limit int64) (quota Bound, unthrottled bool) {
	exclusive := exclusiveMilli(own)
	limitCoversCPUs := limit == 0 || limit >= exclusive
	switch {
	case exclusive == 0 && podHolds.CPUs.IsZero():
		return Bound{AtMost: limit}, false
	case exclusive == 0:
		// Another container of the pod has exclusive CPUs, so the pod's quota is removed. A container without
		// a quota of its own, such as an ephemeral one, gets the pod's former quota so that it stays limited.
		return Bound{AtMost: limit, Default: pod.SpecQuota}, false
	case !own.KeepQuota && limitCoversCPUs:
		return Bound{}, true
	case len(own.Fractions) > 0:
		return Bound{AtMost: limit}, false
	}
	return Bound{AtMost: limit, RemoveAbove: exclusive}, false
}

func containerValues(node NodeState, pod Pod, podHolds grant.Resources, container Container, idlePod bool) Values {
	own := container.Grants.Total()
	limit := own.Caps[container.Name]
	values := Values{
		CPUs: containerCPUs(node, podHolds, own, idlePod), Priority: containerPriority(own, idlePod),
		Memory: Bound{Default: own.Memory, AtMost: limit.Memory}, Hugepages: own.Hugepages,
		// With LimitedSwap the kubelet lets Burstable pods swap, but claimed memory is promised to be on its NUMA node.
		NoSwap: own.Memory > 0, MemoryLow: node.memoryLow(own),
	}
	values.Quota, values.Unthrottled = containerQuota(pod, podHolds, own, limit.MilliCPU)
	if own.OnlyReclaimed() {
		values.Ration = rationOf(node, own, container.SpecQuota)
	}
	if !own.Mems.IsZero() {
		values.Mems = own.Mems.Union(node.AlwaysMems)
	} else if len(pod.Grants) > 0 {
		values.Mems = node.UnclaimedMems(pod.UID)
	}
	if own.Interleave {
		values.Interleave = own.Mems
	}
	for size := range podHolds.Hugepages {
		if own.Hugepages[size] == 0 {
			// This container claims no hugepages of this size, so cap its limit at what such containers request.
			// containerd sets no hugetlb limit on containers by default, so the container could otherwise use the pages that
			// another container of the pod has claimed.
			values.HugepagesAtMost = values.HugepagesAtMost.Plus(hugepage.Amounts{size: unclaimedHugepages(node, pod, size)})
		}
	}
	return values
}
