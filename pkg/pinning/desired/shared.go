package enforce

import (
	"cmp"

	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/mask"
)

const (
	// milliPerWeight gives a CPU a weight of 40, which is about what the kubelet
	// gives one, and keeps round amounts in exact proportion.
	milliPerWeight = 25
	maxWeight      = 10_000
	// leastRation, in milli-CPUs, keeps a squeezed container alive.
	leastRation = 10
)

// Pool is the CPUs of a named pool on one NUMA node.
type Pool struct {
	Floor mask.Set `json:"floor"`
	// CPUs are the floor, and what is borrowed now.
	CPUs mask.Set `json:"cpus"`
}

// Priority is how a cgroup competes with its siblings for CPU time.
type Priority struct {
	// Idle makes it run only when they do not want to. It then has no Weight.
	Idle   bool
	Weight int64
	// WasIdle says that Idle may have to be undone. Kernels before 5.15 lack the
	// setting, so it is otherwise not touched.
	WasIdle bool
}

// Ration is the CFS quota of a container that runs on reclaimed time, in milli-CPUs.
type Ration struct {
	// Squeezed is 0 while time is not rationed.
	Squeezed int64
	// Spec is the quota to go back to, or [Unlimited].
	Spec int64
}

// pooled returns the CPUs of all named pools.
func (n Node) pooled() mask.Set {
	var cpus mask.Set
	for device := range n.Pools {
		cpus = cpus.Union(n.Pools[device].CPUs)
	}
	return cpus
}

// sharedCPUs returns where fractions run. Only a pod that is idle as a whole may
// reclaim time in pools, since another would compete there with its full weight.
func (n Node) sharedCPUs(fractions []grant.Fraction, idlePod bool) mask.Set {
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
		// Claims may hold the whole NUMA node, and a pool's CPUs may be offline.
		all = all.Union(cmp.Or(cpus, n.Unclaimed))
	}
	return all
}

// IsStranded reports whether a fraction is of the idle time of a NUMA node that
// claims hold whole. It then runs elsewhere, with the least ration.
func (n Node) IsStranded(fraction grant.Fraction) bool {
	return fraction.Reclaimed && !n.Unclaimed.Union(n.pooled()).Overlaps(fraction.CPUs)
}

// Floors returns the present floors of the pools that fractions are of.
func (n Node) Floors(fractions []grant.Fraction) mask.Set {
	var cpus mask.Set
	for i := range fractions {
		cpus = cpus.Union(n.Pools[fractions[i].Device].Floor)
	}
	return cpus
}

// hasBystander reports whether a container runs that holds no CPU of any kind.
// One cgroup without grants is the sandbox's.
func (p Pod) hasBystander() bool {
	sandboxes := 1
	for _, c := range p.Containers {
		switch own := c.Grants.Total(); {
		case c.Stopped || !own.CPUs.IsZero() || len(own.Fractions) > 0:
		case len(c.Grants) > 0 || sandboxes == 0:
			return true
		default:
			sandboxes--
		}
	}
	return false
}

func podPriority(pod Pod, held grant.Resources) Priority {
	if len(held.Fractions) == 0 {
		return Priority{}
	}
	bystander := pod.hasBystander()
	if held.OnlyReclaimed() && !bystander {
		return Priority{Idle: true}
	}
	// The pod's first containers may have run on reclaimed time alone.
	priority := Priority{Weight: weight(held.Pooled() + exclusiveMilli(held)), WasIdle: held.Reclaimed() > 0}
	if bystander {
		priority.Weight = max(priority.Weight, pod.SpecWeight)
	}
	return priority
}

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

// exclusiveMilli counts toward a weight, because the kernel spreads a cgroup's
// weight over all the CPUs that it keeps busy.
func exclusiveMilli(r grant.Resources) int64 { return int64(r.CPUs.Len()) * 1000 }

func weight(milliCPU int64) int64 {
	return min(max((milliCPU+milliPerWeight/2)/milliPerWeight, 1), maxWeight)
}

// rationOf returns the ration of a container that has only reclaimed time.
func rationOf(node Node, own grant.Resources, specQuota int64) Ration {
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
