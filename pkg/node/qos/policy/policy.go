// Package policy makes these decisions from a node's load: how many CPUs each pool has, how much idle time is offered
// as reclaimed, and when reclaimed containers are rationed or evicted.
// Package qos defines those terms. A policy does no I/O and has no clock: it counts time in periods, and gets one
// [Sample] in each period.
//
// CPU time is given in CPUs, averaged over the sample, so 1.5 means one and a half CPUs kept busy. A pressure is the
// fraction of the sample, from 0 to 1, for which a container or pod was stalled, as the kernel's pressure stall
// information (PSI) reports it. The pressure of several containers or pods is the highest of their pressures.
package policy

import "time"

// Policy decides pool sizes, headroom, rations and evictions from a node's CPU and memory use. A
// Policy is an immutable value that includes what it remembers of earlier samples, so a test can replay any series of
// [Sample] values through it.
type Policy interface {
	// Decide returns the decision for a sample, and the Policy that must be given the next sample. It must change
	// neither its receiver nor the sample.
	Decide(Sample) (Decision, Policy)
}

// Sample describes a node's CPU and memory use during one period. Only what the node's features need is measured. The
// Pools and CPUs maps are empty if the node has neither pools nor reclaimed time.
type Sample struct {
	// Elapsed is the length of the period.
	Elapsed time.Duration
	Pools   map[string]PoolLoad // by device name
	CPUs    map[int]CPUs        // by NUMA node
	// MemoryPressure is the highest memory pressure (PSI, from 0 to 1) among the pods that are not reclaimed. It is 0 if
	// no pod has reclaimed time, because there is then no pod to evict.
	MemoryPressure float64
	// MemoryAvailable is the fraction of the machine's memory that is free or that the kernel can reclaim. It is measured
	// only if an eviction could be needed, that is, if some pod has reclaimed time and a pod that is not reclaimed has
	// been stalled for memory at any time. Otherwise it is 1.
	MemoryAvailable float64
}

// PoolLoad says how large and how busy one pool on one NUMA node was during a period.
type PoolLoad struct {
	// Floor is the minimum number of CPUs that the pool may have.
	Floor int
	// Size is the number of CPUs that the pool had during the sample.
	Size int
	// Max is the maximum number of CPUs that the pool may have.
	Max int
	// Use is the CPU time that was used on the pool's CPUs by everything but reclaimed containers.
	Use float64
	// Pressure is the CPU pressure of the pool's containers. Waiting that a container's own CFS quota caused is not
	// counted, because more CPUs would not relieve it.
	Pressure float64
}

// CPUs is the load on the unheld CPUs of one NUMA node, which are its unclaimed CPUs and the CPUs of its pools.
// Reclaimed containers run on the unheld CPUs.
type CPUs struct {
	// Count is the number of the NUMA node's CPUs that are unclaimed or in a pool.
	Count int
	// Idle is the CPU time that nothing used.
	Idle float64
	// Reclaimed is the CPU time that reclaimed containers used.
	Reclaimed float64
	// Claimed is the CPU time that the running reclaimed containers have claimed, in total.
	Claimed float64
	// Rationed is true if the NUMA node's reclaimed containers had a ration during the period.
	Rationed bool
	// Ration is the CPU time that each reclaimed container was allowed, in thousandths of what it had claimed. It applies
	// only if Rationed is true.
	Ration int64
	// Pressure is the CPU pressure of the ordinary containers and pool containers that can run on these CPUs. Waiting
	// that a container's own CFS quota caused is not counted.
	Pressure float64
}

// Others returns the CPU time that was used by everything but reclaimed containers.
func (c CPUs) Others() float64 { return max(0, float64(c.Count)-c.Idle-c.Reclaimed) }

// Decision is the state that a policy wants the node to have. It replaces the previous decision entirely. With the zero
// Decision every pool is at its floor, no reclaimed time is offered, and nothing is rationed or evicted.
type Decision struct {
	// Sizes has the number of CPUs that each pool should have, by device name. A pool gets fewer if there are not
	// enough CPUs to borrow.
	Sizes map[string]int
	// Headroom has the milli-CPUs to offer as reclaimed, by NUMA node.
	Headroom map[int]int64
	// Rations has an entry for each NUMA node whose reclaimed containers are to be rationed. The value is the CPU time
	// that each container may use, in thousandths of what it has claimed.
	Rations map[int]int64
	// Evict asks for the eviction of one reclaimed pod.
	Evict bool
}

// Default is the policy that the daemon uses. Its zero value is ready for the first sample.
//
// Default makes four independent decisions: pool sizes, headroom, rations and evictions. Its four
// fields hold what it remembers for those decisions, in the same order. Each decision is made by a method named "next",
// such as [poolState.next].
type Default struct {
	pools    map[string]poolState
	headroom map[int]headroom
	squeezes map[int]squeeze
	shortage shortage
}

// Decide implements [Policy].
func (p Default) Decide(s Sample) (Decision, Policy) {
	next := Default{
		pools: map[string]poolState{}, headroom: map[int]headroom{}, squeezes: map[int]squeeze{},
		shortage: p.shortage.next(s),
	}
	d := Decision{
		Sizes: map[string]int{}, Headroom: map[int]int64{}, Rations: map[int]int64{},
		Evict: next.shortage.evict,
	}
	for device, pool := range s.Pools {
		next.pools[device] = p.pools[device].next(pool)
		d.Sizes[device] = next.pools[device].size
	}
	for id, cpus := range s.CPUs {
		next.headroom[id] = p.headroom[id].next(cpus, s.Elapsed)
		if milli := next.headroom[id].milli; milli > 0 {
			d.Headroom[id] = milli
		}
		if next.squeezes[id] = p.squeezes[id].next(cpus); next.squeezes[id].on {
			d.Rations[id] = int64(1000 * next.squeezes[id].allowance / cpus.Claimed)
		}
	}
	return d, next
}
