package policy

import "math"

const (
	// A pool grows when it is busy and its members wait. Either alone is harmless:
	// one thread can fill a CPU, and threads that wake together queue on an idle pool.
	poolBusy     = 0.85
	poolPressure = 0.1
	// A pool that is full doubles, or under severe pressure takes its maximum.
	poolFull   = 0.98
	poolSevere = 0.5
	// poolTarget is how busy a pool is after shrinking. The gap up to poolBusy keeps
	// a steady load from making it grow again.
	poolTarget = 0.65
	// calmPeriods is how long a load must stay away before it is believed gone.
	calmPeriods = 6
	// A pool that has to grow within regretPeriods of shrinking waits twice as long
	// the next time, up to maxRegrets doublings.
	regretPeriods = 60
	maxRegrets    = 3
)

// sizing is what is remembered of a pool.
type sizing struct {
	size    int
	pressed bool
	// calm counts the periods in a row in which fewer CPUs would have done, and peak
	// is the most that any of them needed.
	calm, peak int
	// probation counts down from the last shrinking.
	probation, regrets int
}

func (s sizing) next(p Pool) sizing {
	limit := max(p.Floor, p.Max)
	s.size = min(max(s.size, p.Floor), limit)
	if s.probation--; s.probation == 0 {
		s.regrets = 0
	}
	wasPressed := s.pressed
	s.pressed = p.Pressure >= poolPressure && p.Use >= poolBusy*float64(p.Size)

	switch needed := max(p.Floor, int(math.Ceil(p.Use/poolTarget))); {
	case s.pressed:
		// A full pool does not show how much more is wanted. Too much is put right
		// later, from what was used.
		if wasPressed || p.Pressure >= poolSevere {
			needed = limit
		} else if p.Use >= poolFull*float64(p.Size) {
			needed = 2 * p.Size
		}
		s.size = min(max(s.size, needed), limit)
		if s.probation > 0 {
			s.regrets = min(s.regrets+1, maxRegrets)
		}
		s.calm, s.peak, s.probation = 0, 0, 0
	case needed >= s.size:
		s.calm, s.peak = 0, 0
	default:
		s.calm, s.peak = s.calm+1, max(s.peak, needed)
		if s.calm >= calmPeriods<<s.regrets {
			s.size, s.calm, s.peak, s.probation = s.peak, 0, 0, regretPeriods
		}
	}
	return s
}
