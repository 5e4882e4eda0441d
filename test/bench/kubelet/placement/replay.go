package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/placement/cpus"
)

// allocator chooses some of the free CPUs, and says how long the choice alone took.
type allocator func(free mask.Set, cpus int) (mask.Set, time.Duration, error)

// dranuma returns the driver's allocator for the first NUMA node.
func dranuma(m *machine.Machine) allocator {
	layout := cpus.NewLayout(m, m.NUMANodes[0].CPUs)
	return func(free mask.Set, count int) (mask.Set, time.Duration, error) {
		start := time.Now()
		result, err := layout.Place(free, cpus.Request{CPUs: count})
		took := time.Since(start)
		return result.CPUs, took, err
	}
}

// newMachine returns two sockets with two threads per core and eight cores per L3 cache.
func newMachine(cpus int) *machine.Machine {
	return synthetic.Spec{Sockets: 2, Cores: cpus / 4, Threads: 2, CoresPerL3: 8}.Machine()
}

// contender is an allocator on the first NUMA node of a machine, and its record.
type contender struct {
	machine  *machine.Machine
	allocate allocator
	// micros holds the time of each allocation.
	micros []float64
	// splits counts the claims whose CPUs lie in more than one L3 cache.
	splits int
}

func (c *contender) splitPercent() float64 {
	return 100 * float64(c.splits) / float64(len(c.micros))
}

// turn is how many claims a contender places before the next has the processor.
// Short turns expose all of them to the same noise.
const turn = 100

// race has each contender play the trace that the seed gives for its machine.
func race(seed uint64, claims int, contenders []*contender) error {
	var replays []*replay
	for _, c := range contenders {
		node := c.machine.NUMANodes[0].CPUs
		replays = append(replays, &replay{contender: c, trace: newTrace(seed, node.Len(), claims), free: node})
	}
	for left := claims; left > 0; left -= turn {
		for _, r := range replays {
			for range min(turn, left) {
				if err := r.next(); err != nil {
					return fmt.Errorf("seed %d on %d CPUs: %w", seed, r.machine.CPUs.Len(), err)
				}
			}
		}
	}
	return nil
}

// replay is a contender's way through one trace.
type replay struct {
	*contender
	trace []step
	free  mask.Set
	// given holds the CPUs of each step so far.
	given []mask.Set
}

func (r *replay) next() error {
	step := r.trace[len(r.given)]
	for _, claim := range step.releases {
		r.free = r.free.Union(r.given[claim])
	}
	cpus, took, err := r.allocate(r.free, step.cpus)
	if err != nil {
		return err
	}
	if cpus.Len() != step.cpus || !r.free.Contains(cpus) {
		return fmt.Errorf("asked for %d CPUs of %s, got %s", step.cpus, r.free, cpus)
	}
	r.free, r.given = r.free.Minus(cpus), append(r.given, cpus)
	r.micros = append(r.micros, float64(took)/float64(time.Microsecond))
	if !slices.ContainsFunc(r.machine.L3Caches, func(cache mask.Set) bool { return cache.Contains(cpus) }) {
		r.splits++
	}
	return nil
}
