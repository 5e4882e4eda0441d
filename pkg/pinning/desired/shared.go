package desired

import (
	"cmp"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

const (
	// milliPerWeight is how many claimed milli-CPUs earn one unit of cpu.weight. A whole CPU gets a
	// weight of 40, about what the kubelet gives it. Round amounts such as 50m and 100m divide evenly,
	// so their weights keep the exact proportions.
	milliPerWeight = 25
	// maxWeight is the highest cpu.weight that the kernel accepts.
	maxWeight = 10_000
	// leastRation is the smallest ration, in milli-CPUs, so that a rationed container still makes some progress.
	leastRation = 10
)

// The kubelet gives a BestEffort pod the lowest cpu.weight. That is only three times the weight of an idle cgroup, and
// the kernel rounds both to about the same once it has divided them among several CPUs. So while a node has reclaimed
// time, all BestEffort pods get a higher weight. They compete only with each other and with the idle pods beside them,
// so no other share changes.
const (
	kubeletBestEffortWeight = 1
	raisedBestEffortWeight  = 100
)

// NextBestEffortWeight returns the value for [NodeState.BestEffortWeight], given its present value and whether the node
// has reclaimed time. A weight that was never raised is left alone.
func NextBestEffortWeight(present int64, reclaiming bool) int64 {
	if reclaiming {
		return raisedBestEffortWeight
	}
	return min(present, kubeletBestEffortWeight)
}

// CPUPool is the CPUs of a named pool on one NUMA node.
type CPUPool struct {
	// Floor holds the CPUs that the pool always has.
	Floor mask.Set `json:"floor"`
	// CPUs holds the floor, and the CPUs that the pool has borrowed at present.
	CPUs mask.Set `json:"cpus"`
}

// Priority is how a cgroup competes with its siblings for CPU time.
type Priority struct {
	// Idle sets cpu.idle, so that the cgroup runs only when no sibling cgroup wants the CPU. Weight is then 0.
	Idle bool
	// Weight is the cpu.weight, or 0 to leave that file alone.
	Weight int64
	// WasIdle says that the driver may have set cpu.idle earlier, so it must now be set to 0. If neither
	// Idle nor WasIdle is set, cpu.idle is not touched, because kernels before 5.15 lack that file.
	WasIdle bool
}

// Ration has the two CFS quotas, in milli-CPUs, of a container whose only CPU time is reclaimed time. Normally
// the container has the kubelet's quota. It is squeezed to a lower one while other pods wait for CPU time.
type Ration struct {
	// Squeezed is the lower quota, or 0 if the container is not being rationed now.
	Squeezed int64
	// Spec is the quota that the kubelet set, or [Unlimited]. It is restored when the rationing ends.
	Spec int64
}

// pooled returns the CPUs of all named pools.
func (n NodeState) pooled() mask.Set {
	var cpus mask.Set
	for device := range n.Pools {
		cpus = cpus.Union(n.Pools[device].CPUs)
	}
	return cpus
}

// sharedCPUs returns the CPUs on which a pod or container with these fractions runs. A fraction of a pool runs on the
// pool's CPUs. Reclaimed time runs on the unclaimed CPUs of its NUMA node.
//
// If the whole pod has idle priority (idlePod), its reclaimed time also runs on the CPUs of that NUMA node's pools.
// Without idle priority it may not, because the pod would take CPU time from the pools' members.
func (n NodeState) sharedCPUs(fractions []grant.Fraction, idlePod bool) mask.Set {
	var all mask.Set
	for i := range fractions {
		fraction := &fractions[i]
		cpus := n.Pools[fraction.Device].CPUs
		if fraction.Reclaimed {
			if cpus = n.Unclaimed; idlePod {
				cpus = cpus.Union(n.pooled())
			}
			cpus = cpus.Intersect(fraction.CPUs)
		}
		// A fraction can be left without CPUs: exclusive claims may hold all CPUs of its NUMA node, or its pool's CPUs may
		// be offline. The container has to run somewhere, so it then gets the unclaimed CPUs of the whole node.
		all = all.Union(cmp.Or(cpus, n.Unclaimed))
	}
	return all
}

// IsStranded reports whether the given fraction is reclaimed time whose NUMA node has no unclaimed CPU and no CPU in
// a pool. That happens when exclusive claims hold all CPUs of the NUMA node. The fraction's container then runs on
// other NUMA nodes, with a ration that does not count this fraction.
func (n NodeState) IsStranded(fraction grant.Fraction) bool {
	return fraction.Reclaimed && !n.Unclaimed.Union(n.pooled()).Overlaps(fraction.CPUs)
}

// Floors returns the current floors of the pools that the fractions belong to, as one set.
func (n NodeState) Floors(fractions []grant.Fraction) mask.Set {
	var cpus mask.Set
	for i := range fractions {
		cpus = cpus.Union(n.Pools[fractions[i].Device].Floor)
	}
	return cpus
}

// hasOrdinaryCPUUser reports whether the pod runs a container that claims neither exclusive
// CPUs nor a fraction. Monitors do not count, and nor does the sandbox. Its cgroup looks like that of any
// container without grants, so the first such cgroup is taken to be the sandbox's.
func (p Pod) hasOrdinaryCPUUser() bool {
	sandboxes := 1
	for _, c := range p.Containers {
		switch own := c.Grants.Total(); {
		case c.Stopped || c.Monitor || !own.CPUs.IsZero() || len(own.Fractions) > 0:
		case len(c.Grants) > 0 || sandboxes == 0:
			return true
		default:
			sandboxes--
		}
	}
	return false
}

// podPriority returns the priority of a pod's cgroup, given the pod and the total of its grants.
//
//   - A pod without fractions keeps the priority that it has, or gets [NodeState.BestEffortWeight].
//   - A pod with reclaimed time, and with no pool fractions or exclusive CPUs, gets idle priority.
//   - Any other pod gets a weight in proportion to the sum of its pool fractions and exclusive CPUs.
//
// There is one exception, for a pod that also runs a container with neither exclusive CPUs nor fractions. Such a pod
// never gets idle priority, and keeps at least the weight that it would have without fractions.
func podPriority(node NodeState, pod Pod, held grant.Resources) Priority {
	var ofClass int64
	if pod.BestEffort {
		ofClass = node.BestEffortWeight
	}
	if len(held.Fractions) == 0 {
		// The kernel refuses a weight for a pod that is still idle after its claim has ended.
		return Priority{Weight: ofClass, WasIdle: ofClass > 0}
	}
	hasOrdinary := pod.hasOrdinaryCPUUser()
	if held.OnlyReclaimed() && !hasOrdinary {
		return Priority{Idle: true}
	}
	// A pod with reclaimed time may have had cpu.idle set while only its reclaimed containers had started. Set
	// WasIdle, so that cpu.idle is cleared.
	priority := Priority{Weight: weight(held.Pooled() + exclusiveMilli(held)), WasIdle: held.Reclaimed() > 0}
	if hasOrdinary {
		priority.Weight = max(priority.Weight, cmp.Or(ofClass, pod.SpecWeight))
	}
	return priority
}

// containerPriority returns how a container competes for CPU time with the other containers of its pod. The first
// argument is the total of the container's grants, and idlePod says that the whole pod has idle priority.
//
//   - A container without fractions keeps the priority that it has.
//   - In a pod with idle priority, a container gets a weight in proportion to its reclaimed time.
//   - In any other pod, a container whose only CPU time is reclaimed time gets idle priority.
//   - Any other container gets a weight in proportion to the sum of its pool fractions and exclusive CPUs.
func containerPriority(own grant.Resources, idlePod bool) Priority {
	switch {
	case len(own.Fractions) == 0:
		return Priority{}
	case idlePod:
		return Priority{Weight: weight(own.Reclaimed()), WasIdle: true}
	case own.OnlyReclaimed():
		return Priority{Idle: true}
	}
	return Priority{Weight: weight(own.Pooled() + exclusiveMilli(own))}
}

// exclusiveMilli returns r's exclusive CPUs as an amount of milli-CPUs. A cgroup's cpu.weight has to count its
// exclusive CPUs as well as its fractions, because the kernel divides the weight among all CPUs that the cgroup keeps
// busy.
func exclusiveMilli(r grant.Resources) int64 { return int64(r.CPUs.Len()) * 1000 }

// weight converts milli-CPUs to the nearest cpu.weight that the kernel accepts.
func weight(milliCPU int64) int64 {
	return min(max((milliCPU+milliPerWeight/2)/milliPerWeight, 1), maxWeight)
}

// rationOf returns the [Ration] of a container whose only CPU time is reclaimed time. The parameter "own" is the
// total of the container's grants. specQuota is the CFS quota that the kubelet gave the container, in milli-CPUs, or
// 0 for none.
//
// The container is rationed if one of its fractions is stranded (see [NodeState.IsStranded]), or is on a NUMA node
// that node.Rations lists. [Ration.Squeezed] is then the sum of what each fraction allows, and at least
// [leastRation]:
//
//   - A stranded fraction allows nothing.
//   - A fraction on a listed NUMA node allows the part of its time that node.Rations gives.
//   - Any other fraction allows all of its time.
func rationOf(node NodeState, own grant.Resources, specQuota int64) Ration {
	ration := Ration{Spec: cmp.Or(specQuota, Unlimited)}
	var allowed int64
	var squeezed bool
	for i := range own.Fractions {
		fraction := &own.Fractions[i]
		if thousandths, ok := node.Rations[fraction.NUMANode]; node.IsStranded(*fraction) {
			squeezed = true
		} else if ok {
			allowed, squeezed = allowed+fraction.MilliCPU*thousandths/1000, true
		} else {
			allowed += fraction.MilliCPU
		}
	}
	if squeezed {
		ration.Squeezed = max(allowed, leastRation)
	}
	return ration
}
