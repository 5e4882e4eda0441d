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
			s := &simulation{t: t, generator: generator{rand.New(rand.NewPCG(uint64(seed), 0))}, seen: seen}
			s.start()
			for range *events {
				if s.event(); seed%3 == 0 && s.oneIn(12) {
					s.changeWithheld()
				}
				s.checkNode()
			}
			s.finish()
		})
		if !passed {
			return
		}
	}
	t.Log(seen)
	// Without this check, a generator that no longer reaches the hard cases would pass unnoticed.
	for _, situation := range []string{
		"refused", "released unprepared", "allocated from the slices before a change", "placed after a change",
		"placed on CPUs that are reserved by now", "placed in whole cores", "split over L3 caches",
		"placed on tier dedicated", "placed on tier l3", "placed on tier efficiency", "placed on tier isolated",
		"placed on tier shared", "placed on a device that has gone, of tier shared",
		"placed on tier reclaimed", "placed on a device that has gone, of tier reclaimed",
		"borrowed", "a role waits", "a pool with claims was removed", "a pool with claims has moved",
		"placed beside a peer", "placed apart from its peers",
		"a held CPU was withheld", "the ordinary pods' last CPU was withheld", "placed while CPUs are withheld",
		"not placed, because the host took CPUs",
	} {
		if ran >= 100 && seen[situation] == 0 {
			t.Errorf("no history reached: %s", situation)
		}
	}
}

func (s *simulation) start() {
	s.machine, s.config = s.generator.machine(), v1alpha1.DefaultNodeConfig()
	m := s.machine
	s.logf("cores %v, L3 caches %v, efficiency %q, isolated %q", m.Cores, m.L3Caches, m.Efficiency, m.Isolated)
	for range 100 {
		if s.reconfigure(); s.target != nil {
			return
		}
	}
	s.failf("no config suits the machine")
}

func (s *simulation) event() {
	switch n, waiting := s.IntN(20), s.unprepared(); {
	case n < 2:
		s.reconfigure()
	case n < 4:
		s.step(!s.oneIn(3))
	case n < 9 && len(waiting) > 0:
		s.prepare(pick(s.generator, waiting...))
	case n >= 9 && n < 12 && len(s.claims) > 0:
		s.release(pick(s.generator, s.claims...))
	default:
		s.allocate()
	}
}

// finish places every claim that still waits, ends them all, and expects the
// node to reach its target.
func (s *simulation) finish() {
	for _, c := range s.unprepared() {
		s.prepare(c)
		s.checkNode()
	}
	s.logf("release all")
	s.claims = nil
	// The first step may start to retire CPUs that only the second step can release.
	for range 2 {
		s.step(true)
		s.checkNode()
	}
	s.checkConverged()
}
