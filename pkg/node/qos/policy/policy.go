// Package policy decides what changes while pods run: the sizes of pools, how much
// idle time is offered and may be used, when to evict, and which NUMA nodes' memory
// ordinary pods keep off. It does no I/O and has no clock.
//
// Amounts of CPU time are in CPUs, averaged over a sample. A pressure is the part
// of a sample, from 0 to 1, for which the worst-off container or pod was stalled.
package policy

import (
	"time"

	"github.com/dranuma/dranuma/pkg/mask"
)

// Policy is a rule together with what it remembers.
type Policy interface {
	// Decide returns a decision, and the policy to ask about the next sample. It
	// changes neither its receiver nor the sample.
	Decide(Sample) (Decision, Policy)
}

// Sample is what happened in one period. A map is empty if its feature is not in use.
type Sample struct {
	Elapsed time.Duration
	// Pools go by device, and CPUs and Memory by NUMA node.
	Pools  map[string]Pool
	CPUs   map[int]CPUs
	Memory map[int]Memory
	// MemoryPressure is that of pods that are not reclaimed. MemoryAvailable is the
	// part of the machine's memory that is free or reclaimable. They are measured
	// only while there is a pod to evict, and the latter only under pressure.
	MemoryPressure, MemoryAvailable float64
}

// Pool is the load on a named pool on one NUMA node.
type Pool struct {
	// Size is the number of CPUs that the pool had, from Floor to Max.
	Floor, Size, Max int
	// Use leaves out reclaimed containers.
	Use float64
	// Pressure leaves out the waits that a container's own quota explains.
	Pressure float64
}

// CPUs is the load on those CPUs of a NUMA node that no claim holds, pools included.
type CPUs struct {
	Count int
	// Idle is the time that nothing used, and Reclaimed what reclaimed containers did.
	Idle, Reclaimed float64
	// Claimed is the sum of the running reclaimed containers' claims.
	Claimed float64
	// Pressure is as in [Pool], for the other pods that run here.
	Pressure float64
}

// Others returns the time that everything but reclaimed containers used.
func (c CPUs) Others() float64 { return max(0, float64(c.Count)-c.Idle-c.Reclaimed) }

// Memory is the memory of a NUMA node that has CPUs, in bytes and without hugepages.
type Memory struct {
	// Available is free, or a cache that the kernel can drop.
	Total, Available int64
	// Promised is what claims hold, and Unused the part that they have yet to take.
	Promised, Unused int64
	// Ordinary is what pods use without a claim.
	Ordinary int64
	// Closed says that ordinary pods are being kept off it.
	Closed bool
}

// Decision is what a policy wants. The zero Decision has every pool at its floor,
// and offers, rations, evicts and closes nothing.
type Decision struct {
	// Sizes has the CPUs that each pool should have, if there are enough to lend.
	Sizes map[string]int
	// Headroom has the milli-CPUs to offer as reclaimed, by NUMA node.
	Headroom map[int]int64
	// Rations has the NUMA nodes to squeeze, each with the thousandths of its claim
	// that a reclaimed container may use.
	Rations map[int]int64
	// Evict asks for the eviction of one reclaimed pod.
	Evict bool
	// Closed are the NUMA nodes whose memory ordinary pods must keep off. Exposed
	// ones would be closed if the others had room.
	Closed, Exposed mask.Set
}

// Default is the policy that the daemon uses. Its zero value has seen no sample.
type Default struct {
	pools    map[string]sizing
	headroom map[int]headroom
	squeezes map[int]squeeze
	shortage shortage
	memory   protection
}

// Decide implements [Policy].
func (p Default) Decide(s Sample) (Decision, Policy) {
	next := Default{
		pools: map[string]sizing{}, headroom: map[int]headroom{}, squeezes: map[int]squeeze{},
		shortage: p.shortage.next(s), memory: p.memory.next(s.Memory),
	}
	d := Decision{
		Sizes: map[string]int{}, Headroom: map[int]int64{}, Rations: map[int]int64{},
		Evict: next.shortage.evict, Closed: next.memory.closed, Exposed: next.memory.exposed,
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
