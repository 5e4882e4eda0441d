package main

import "math/rand/v2"

// A workload's size is drawn from these lists. Its memory is cut to what an empty NUMA node has.
var (
	cpuCounts = []int{1, 2, 2, 4, 4, 6, 8, 8, 12, 16}
	gibPerCPU = []int{1, 2, 2, 4, 4, 8}
)

// longestLife is the most steps for which a workload exists.
const longestLife = 40

// amounts is a number of CPUs and of GiB of memory.
type amounts struct{ cpus, gib int }

// workload stands for a ReplicaSet with one replica. It ends at a fixed step, even if its pod had to wait.
type workload struct {
	id int
	amounts
}

// step is one unit of the trace's time. Its departures come before its arrivals.
type step struct{ departures, arrivals []workload }

// demand limits what a trace asks for.
type demand struct {
	// cpus is the most that all workloads ask for at once.
	cpus int
	// gibPerCPU is the most memory that a workload asks for with each CPU.
	gibPerCPU int
}

// newTrace returns steps with workloads of random sizes and lifetimes. A workload arrives at the first step at which
// the demand allows it, and no later workload overtakes it.
func newTrace(seed uint64, steps int, most demand) []step {
	r := rand.New(rand.NewPCG(seed, 0))
	trace := make([]step, steps+longestLife)
	next, wanted := randomWorkload(r, 0, most), 0
	for now := range steps {
		for _, w := range trace[now].departures {
			wanted -= w.cpus
		}
		for wanted+next.cpus <= most.cpus {
			end := now + 1 + r.IntN(longestLife)
			trace[now].arrivals = append(trace[now].arrivals, next)
			trace[end].departures = append(trace[end].departures, next)
			wanted += next.cpus
			next = randomWorkload(r, next.id+1, most)
		}
	}
	return trace[:steps]
}

func randomWorkload(r *rand.Rand, id int, most demand) workload {
	cpus := cpuCounts[r.IntN(len(cpuCounts))]
	gib := cpus * min(gibPerCPU[r.IntN(len(gibPerCPU))], most.gibPerCPU)
	return workload{id: id, cpus: cpus, gib: min(gib, numaNodeSize.gib)}
}
