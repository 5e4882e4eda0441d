// Package enforce decides the cgroup values of a pod and its containers. It is
// pure. The hook, the NRI plugin and the reconciler apply what [Desired]
// returns, and hold no policy of their own.
//
// The kernel gives a cgroup the CPUs that both it and its parent list. So a pod
// lists the unclaimed CPUs and its own, a holder lists exactly its own, and the
// other containers of that pod list all CPUs but the pod's. When claims come and
// go elsewhere, only the pod's list changes: one write for each pod, and none
// for any container.
package enforce

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Node is what the decision needs to know about the machine and its claims.
type Node struct {
	// Online holds every CPU.
	Online mask.Set `json:"online"`
	// Unclaimed holds the CPUs of ordinary pods. It is never empty.
	Unclaimed mask.Set `json:"unclaimed"`
	// AlwaysMems holds the NUMA nodes of accelerator memory, which stay
	// reachable whatever a container claims.
	AlwaysMems mask.Set `json:"alwaysMems,omitzero"`
	// Isolated holds the CPUs of the kernel's isolcpus.
	Isolated mask.Set `json:"isolated,omitzero"`
	// NoPartitions leaves the cpusets of pods as the only fence.
	NoPartitions bool `json:"noPartitions,omitempty"`
	// Pools are the named pools, by device.
	Pools map[string]Pool `json:"pools,omitempty"`
	// Rations has the NUMA nodes whose reclaimed time is squeezed. Each value is the
	// thousandths of its claimed amount that a container may use, 0 or more.
	Rations map[int]int64 `json:"rations,omitempty"`
	// OrdinaryMems holds the NUMA nodes for memory that no claim covers. If it is
	// empty, the cpuset.mems of such pods and containers is left alone.
	OrdinaryMems mask.Set `json:"ordinaryMems,omitzero"`
	// Agents holds the UIDs of the pods that run on AgentCPUs instead of Unclaimed,
	// in order.
	Agents    []string `json:"agents,omitempty"`
	AgentCPUs mask.Set `json:"agentCPUs,omitzero"`
}

// Pool is the CPUs of a named pool on one NUMA node.
type Pool struct {
	Floor mask.Set `json:"floor"`
	// CPUs are the floor, and what is borrowed now.
	CPUs mask.Set `json:"cpus"`
}

// Equal reports whether two states are the same.
func (n Node) Equal(o Node) bool {
	return n.Online == o.Online && n.Unclaimed == o.Unclaimed && n.AlwaysMems == o.AlwaysMems && n.Isolated == o.Isolated &&
		n.NoPartitions == o.NoPartitions && n.OrdinaryMems == o.OrdinaryMems && n.AgentCPUs == o.AgentCPUs &&
		maps.Equal(n.Pools, o.Pools) && maps.Equal(n.Rations, o.Rations) && slices.Equal(n.Agents, o.Agents)
}

// Pod is what the decision needs to know about a pod. The zero Pod is an
// ordinary one.
type Pod struct {
	// Grants holds every grant that a container of the pod has started with,
	// whether or not that container still runs.
	Grants grant.Set
	// SpecHugepages holds the pod's hugetlb limits as the kubelet set them.
	SpecHugepages hugepage.Amounts
	// SpecQuota is the pod's CFS quota as the kubelet set it, in milli-CPUs, or 0.
	SpecQuota  int64
	Containers []Container
}

// Container is one container of a [Pod].
type Container struct {
	// Name is the container's name, where it is known.
	Name string
	// Cgroup is the container's directory in the pod's cgroup.
	Cgroup string
	Grants grant.Set
	// Stopped says that it has ended, and its cgroup is about to go.
	Stopped bool
}

// Values are the settings of one cgroup. They are absolute, and a zero field
// leaves its setting alone.
type Values struct {
	CPUs mask.Set
	Mems mask.Set
	// Interleave holds the NUMA nodes of an interleaving memory policy. That is
	// set on a process rather than a cgroup, so only the runtime can apply it.
	Interleave mask.Set
	// Unthrottled lifts the CFS quota.
	Unthrottled bool
	// Quota is in milli-CPUs, and is zero if Unthrottled is set. Memory is in bytes.
	Quota, Memory Bound
	// Hugepages are the limits on both use and reservations. The latter makes
	// mmap fail, where the former alone would kill with SIGBUS at first touch.
	Hugepages hugepage.Amounts
	// HugepagesAtMost are like Hugepages, but only ever lower a limit.
	HugepagesAtMost hugepage.Amounts
}

// Bound adjusts a limit that comes from the pod's spec.
type Bound struct {
	// Default is the limit of a cgroup that has none.
	Default int64
	// AtMost is the highest limit that a cgroup may keep.
	AtMost int64
	// MootFrom is as much as the cgroup could use with no limit. One that is no
	// lower is removed.
	MootFrom int64
}

// Over returns the limit for a cgroup whose own is given. Either may be [Unlimited].
func (b Bound) Over(limit int64) int64 {
	if limit == Unlimited {
		limit = cmp.Or(b.Default, limit)
	}
	if limit = min(limit, cmp.Or(b.AtMost, limit)); b.MootFrom > 0 && limit >= b.MootFrom {
		return Unlimited
	}
	return limit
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
	state := State{Pod: Values{
		CPUs: node.Unclaimed.Union(held.CPUs),
		// The pod's quota would throttle a holder that has none of its own.
		Unthrottled: !held.CPUs.IsZero(),
	}}
	for size, bytes := range held.Hugepages {
		// A spec that repeats the claim's amount means the same pages.
		state.Pod.Hugepages = state.Pod.Hugepages.Plus(hugepage.Amounts{size: max(bytes, pod.SpecHugepages[size])})
	}
	for i, container := range pod.Containers {
		state.Fences = append(state.Fences, fenceOf(node, pod, i))
		state.Containers = append(state.Containers, containerValues(node, pod, held, container))
	}
	return state
}

func containerValues(node Node, pod Pod, podHolds grant.Resources, container Container) Values {
	own := container.Grants.Total()
	limit := own.Caps[container.Name]
	values := Values{Memory: Bound{Default: own.Memory, AtMost: limit.Memory}, Hugepages: own.Hugepages}
	switch {
	case !own.CPUs.IsZero():
		capped := limit.MilliCPU > 0 && limit.MilliCPU < int64(own.CPUs.Len())*1000
		values.CPUs, values.Unthrottled = own.CPUs, !own.KeepQuota && !capped
	case !podHolds.CPUs.IsZero():
		values.CPUs = node.Online.Minus(podHolds.CPUs)
	}
	if !values.Unthrottled {
		values.Quota = Bound{AtMost: limit.MilliCPU, MootFrom: int64(own.CPUs.Len()) * 1000}
	}
	if own.CPUs.IsZero() && !podHolds.CPUs.IsZero() {
		// A container without a limit, such as an ephemeral one, was under the pod's.
		values.Quota.Default = pod.SpecQuota
	}
	if !own.Mems.IsZero() {
		values.Mems = own.Mems.Union(node.AlwaysMems)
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
