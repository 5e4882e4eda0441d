package policy

import (
	"cmp"
	"math"
)

// These constants decide when a pool grows and shrinks. poolBusy, poolFull and poolTarget are utilizations: 0.85 means
// that the pool's current CPUs are 85% busy.
const (
	// A pool counts as "pressed", and grows, only if its utilization is at least poolBusy. CPU pressure alone would
	// mislead, because threads that wake at the same moment wait even in a pool that is mostly idle.
	poolBusy = 0.85
	// A pool counts as "pressed", and grows, only if its CPU pressure (PSI) is at least poolPressure. Utilization alone
	// would mislead, because a single thread keeps a CPU busy without waiting for another.
	poolPressure = 0.1
	// A pool that must grow doubles in size if its utilization is at least poolFull. Such a pool uses all that it has, so
	// its use does not show how much it needs.
	poolFull = 0.98
	// A pool that must grow goes straight to its maximum size if its CPU pressure (PSI) is at least poolSevere.
	poolSevere = 0.5
	// poolTarget is the utilization that a pool should have after it has been resized to fit its use. It is well below
	// poolBusy, at which a pool grows, so that a steady load does not make a pool that has just shrunk grow again.
	poolTarget = 0.65
	// calmPeriods is the number of periods for which the policy waits after the load has dropped. A pool shrinks only
	// after it has needed fewer CPUs for that many periods in a row. Likewise, a drop in load lifts the rations only after
	// that many periods in a row in which no other pod waited for a CPU.
	calmPeriods = 6
	// A pool that must grow again within backoffPeriods of shrinking has shrunk too soon. Each time that happens, the pool
	// waits twice as many periods before it shrinks again.
	backoffPeriods = 60
	// maxBackoffs is the maximum number of times that a pool's wait before shrinking is doubled.
	maxBackoffs = 3
)

// poolState is what the policy remembers about one pool from one period to the next.
type poolState struct {
	// size is the number of CPUs that the policy wants the pool to have.
	size int
	// pressed is true if the pool was both busy and under pressure in the latest period.
	pressed bool
	// calm counts the periods in a row in which the pool needed fewer CPUs than the policy wanted it to have.
	calm int
	// peak is the maximum number of CPUs that the pool needed in any of the periods that s.calm counts. The pool will
	// shrink to that size.
	peak int
	// probation counts down the periods after the pool has shrunk. If the pool must grow before the count reaches zero, it
	// shrank too soon.
	probation int
	// backoffs counts how often the pool has shrunk too soon. Each backoff doubles the wait before the pool next shrinks.
	// The count is reset when s.probation has counted down to zero.
	backoffs int
}

// next returns the pool's state after one more period. A pool grows at once when it is busy and its containers wait for
// CPUs, and shrinks only after it has been too large for several periods.
func (s poolState) next(p PoolLoad) poolState {
	limit := max(p.Floor, p.Max)
	// A policy that has just started takes over the size that the pool has.
	s.size = min(max(cmp.Or(s.size, p.Size), p.Floor), limit)
	if s.probation--; s.probation == 0 {
		s.backoffs = 0
	}
	wasPressed := s.pressed
	s.pressed = p.Pressure >= poolPressure && p.Use >= poolBusy*float64(p.Size)

	switch needed := max(p.Floor, int(math.Ceil(p.Use/poolTarget))); {
	case s.pressed:
		// A pool whose containers wait for CPUs needs more than its use shows, so it grows generously. It grows to its
		// maximum if the pressure is severe or has lasted two periods. Otherwise it doubles if it is fully used. If the pool
		// grows too much, the use in later periods shows the real demand, and the pool shrinks to fit.
		if wasPressed || p.Pressure >= poolSevere {
			needed = limit
		} else if p.Use >= poolFull*float64(p.Size) {
			needed = 2 * p.Size
		}
		s.size = min(max(s.size, needed), limit)
		if s.probation > 0 {
			s.backoffs = min(s.backoffs+1, maxBackoffs)
		}
		s.calm, s.peak, s.probation = 0, 0, 0
	case needed >= s.size:
		s.calm, s.peak = 0, 0
	default:
		s.calm, s.peak = s.calm+1, max(s.peak, needed)
		if s.calm >= calmPeriods<<s.backoffs {
			s.size, s.calm, s.peak, s.probation = s.peak, 0, 0, backoffPeriods
		}
	}
	return s
}
