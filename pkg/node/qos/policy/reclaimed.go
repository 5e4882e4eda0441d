package policy

import (
	"math"
	"time"
)

const (
	// smoothing is the time constant of the average behind the headroom.
	smoothing = time.Minute
	// warmUp is the number of samples that the first headroom takes.
	warmUp = 2
	// Headroom is a multiple of headroomStep milli-CPUs. It follows the average once
	// that is a step and headroomBand of the CPUs away.
	headroomStep = 100
	headroomBand = 0.05
)

// headroom is what is remembered of a NUMA node's spare time.
type headroom struct {
	samples int
	// others is averaged, rather than what it leaves, so that CPUs which a claim
	// takes are gone at once.
	others float64
	milli  int64
}

func (h headroom) next(c CPUs, elapsed time.Duration) headroom {
	h.samples++
	weight := max(1/float64(h.samples), 1-math.Exp(-float64(elapsed)/float64(smoothing)))
	h.others += weight * (c.Others() - h.others)

	all := 1000 * float64(c.Count)
	spare := max(0, all-1000*h.others)
	moved := math.Abs(spare-float64(h.milli)) >= headroomStep+headroomBand*all
	if h.samples == warmUp || h.samples > warmUp && (moved || spare < headroomStep) {
		h.milli = int64(spare/headroomStep) * headroomStep
	}
	return h
}

const (
	// Parts of the CPUs. Below scarceIdle, a pod that waits may be waiting for a
	// reclaimed one. A ration leaves keptIdle, so that new demand shows.
	scarceIdle = 0.025
	keptIdle   = 0.05
	// leastRaise spares the cgroups a write in every period.
	leastRaise = 0.01
	// Pods always wait a little on CPUs that are never idle. That counts sooner once
	// they use half of the time themselves.
	quietPressure = 0.15
	busyPressure  = 0.02
	// retryPeriods of calm end a squeeze even if the others' load has not fallen.
	retryPeriods = 120
)

// squeeze is what is remembered of a NUMA node's ration.
type squeeze struct {
	on, pressed bool
	// allowance is the CPUs that reclaimed containers may use together.
	allowance float64
	// peak is the most that others have used during the squeeze.
	peak float64
	calm int
}

func (s squeeze) next(c CPUs) squeeze {
	if c.Claimed == 0 {
		return squeeze{}
	}
	all := float64(c.Count)
	waiting := c.Pressure >= quietPressure || c.Pressure >= busyPressure && c.Others() >= all/2
	scarce := c.Idle < scarceIdle*all
	s.peak = max(s.peak, c.Others())

	switch {
	case waiting && scarce && s.pressed:
		// None of the first cut came back as idle time, so others want it all.
		s.allowance = 0
		return s
	case waiting && scarce:
		allowance := c.Reclaimed * max(0, 1-2*c.Pressure)
		if s.on {
			allowance = min(allowance, s.allowance)
		}
		return squeeze{on: true, pressed: true, allowance: allowance, peak: s.peak}
	case !s.on:
		return squeeze{}
	}

	s.pressed = false
	if raise := c.Idle - keptIdle*all; raise >= leastRaise*all {
		s.allowance = min(s.allowance+raise, all)
	}
	if s.calm++; waiting || scarce {
		s.calm = 0
	}
	// An allowance of every CPU holds nobody back, whoever is waiting.
	if s.calm >= retryPeriods || s.calm >= calmPeriods && c.Others() <= s.peak/2 || s.allowance >= all && c.Idle >= 2*keptIdle*all {
		return squeeze{}
	}
	return s
}
