package property

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

var (
	seeds  = flag.Int("seeds", 200, "the number of histories")
	events = flag.Int("events", 80, "the length of a history; lower it to find a short one that fails")
)

// coverage counts the situations that the histories have reached.
type coverage map[string]int

func (c coverage) count(situation string, reached bool) {
	if reached {
		c[situation]++
	}
}

func TestWhatTheSchedulerGrantsIsPlaced(t *testing.T) {
	seen, ran := coverage{}, 0
	for seed := range *seeds {
		passed := t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			ran++
			w := &world{t: t, dice: dice{rand.New(rand.NewPCG(uint64(seed), 0))}, seen: seen}
			w.start()
			for range *events {
				w.event()
				w.checkNode()
			}
			w.finish()
		})
		if !passed {
			return
		}
	}
	t.Log(seen)
	// A generator that no longer reaches the hard cases would pass in silence.
	for _, situation := range []string{
		"refused", "released unprepared", "allocated from the slices before a change", "placed after a change",
		"placed on CPUs that are reserved by now", "placed in whole cores", "split over L3 caches",
		"placed on tier dedicated", "placed on tier l3", "placed on tier efficiency", "placed on tier isolated",
		"placed on tier shared", "placed on a device that has gone, of tier shared",
		"placed on tier reclaimed", "placed on a device that has gone, of tier reclaimed",
		"borrowed", "a role waits", "a pool with claims was removed", "a pool with claims has moved",
		"placed beside a peer", "placed apart from its peers",
	} {
		if ran >= 100 && seen[situation] == 0 {
			t.Errorf("no history reached: %s", situation)
		}
	}
}

func (w *world) start() {
	w.machine, w.config = w.dice.machine(), v1alpha1.DefaultNodeConfig()
	m := w.machine
	w.logf("cores %v, L3 caches %v, efficiency %q, isolated %q", m.Cores, m.L3Caches, m.Efficiency, m.Isolated)
	for range 100 {
		if w.reconfigure(); w.target != nil {
			return
		}
	}
	w.failf("no config suits the machine")
}

func (w *world) event() {
	switch n, waiting := w.IntN(20), w.unprepared(); {
	case n < 2:
		w.reconfigure()
	case n < 4:
		w.step(!w.oneIn(3))
	case n < 9 && len(waiting) > 0:
		w.prepare(pick(w.dice, waiting...))
	case n >= 9 && n < 12 && len(w.claims) > 0:
		w.release(pick(w.dice, w.claims...))
	default:
		w.allocate()
	}
}

// finish places every claim that still waits, ends them all, and expects the
// node to reach its target.
func (w *world) finish() {
	for _, c := range w.unprepared() {
		w.prepare(c)
		w.checkNode()
	}
	w.logf("release all")
	w.claims = nil
	// One step may start to retire CPUs that only the next can let go of.
	for range 2 {
		w.step(true)
		w.checkNode()
	}
	w.checkConverged()
}
