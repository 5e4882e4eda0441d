package policy

import (
	"math"
	"time"
)

// These constants set the headroom, which is the CPU time that a NUMA node offers to the scheduler as reclaimed.
const (
	// smoothing is the time constant of the moving average of the CPU use from which the headroom is computed.
	smoothing = time.Minute
	// warmUp is the number of samples that are averaged before any headroom is offered.
	warmUp = 2
	// The headroom is rounded down to a multiple of headroomStep milli-CPUs.
	headroomStep = 100
	// headroomBand is a tolerance that stops noise from changing the offer. It is a fraction of the NUMA node's unheld
	// CPUs. The headroom changes only when the measured spare time differs from the headroom by at least headroomStep plus
	// this tolerance.
	headroomBand = 0.05
)

// headroom is what the policy remembers about the spare CPU time of one NUMA node.
type headroom struct {
	samples int
	// others is the moving average of the CPU use on the unheld CPUs, not counting reclaimed containers. The spare time is
	// the number of unheld CPUs minus this average. The number of CPUs is not averaged, so the spare time drops at once
	// when a claim takes CPUs away.
	others float64
	// milli is the headroom to offer, in milli-CPUs.
	milli int64
}

// next returns the headroom after one more sample. The headroom is the number of unheld CPUs minus their average use.
// That use does not count reclaimed containers.
func (h headroom) next(c CPUs, elapsed time.Duration) headroom {
	h.samples++
	// Use a plain mean of the first samples, and an exponential average later. The exponential average starts at zero, so
	// at first it would understate the CPU use.
	weight := max(1/float64(h.samples), 1-math.Exp(-float64(elapsed)/float64(smoothing)))
	h.others += weight * (c.Others() - h.others)

	all := 1000 * float64(c.Count)
	spare := max(0, all-1000*h.others)
	moved := math.Abs(spare-float64(h.milli)) >= headroomStep+headroomBand*all
	// If less than headroomStep milli-CPUs are spare, the headroom drops to zero, however small that change is.
	outdated := moved || spare < headroomStep
	if h.samples == warmUp || h.samples > warmUp && outdated {
		h.milli = int64(spare/headroomStep) * headroomStep
	}
	return h
}

// These constants govern the rations: the CFS quotas that limit a NUMA node's reclaimed containers while
// other pods wait for CPUs. cpu.idle is not enough, because it ranks a pod only among its siblings in the
// cgroup tree, not across QoS classes.
const (
	// Idle time is scarce when less than the fraction scarceIdle of the unheld CPUs is idle. Only then can reclaimed
	// containers be the reason why another pod waits.
	scarceIdle = 0.025
	// keptIdle is the fraction of the unheld CPUs that rations are sized to leave idle. Pods that are not reclaimed can
	// grow into that idle time, so a rise in their demand shows in their measured use.
	keptIdle = 0.05
	// leastRaise is the smallest step by which a NUMA node's rations are raised in total, as a fraction of its unheld
	// CPUs. Without it, the CFS quotas would be rewritten in every period.
	leastRaise = 0.01
	// Pods that are not reclaimed count as waiting for CPUs once their CPU pressure (PSI) reaches quietPressure. The
	// threshold is set high, because pods always wait a little on CPUs that are never idle.
	quietPressure = 0.15
	// busyPressure takes the place of quietPressure while the pods that are not reclaimed use at least half of the unheld
	// CPUs. Those pods then count as waiting for CPUs at this lower CPU pressure.
	busyPressure = 0.02
	// retryPeriods is how many periods in a row the pods that are not reclaimed must have had time to spare, and not
	// waited for CPUs, before the rations are lifted as a trial. The trial shows whether the rations are still needed. It
	// happens even if those pods use as much CPU time as before.
	retryPeriods = 120
)

// squeeze is what the policy remembers about rationing the reclaimed containers of one NUMA node. The zero value
// means that they are not rationed.
type squeeze struct {
	// on is true while the reclaimed containers are rationed.
	on bool
	// cut is true if the latest period lowered the reclaimed containers' rations.
	cut bool
	// allowance is the CPU time that the reclaimed containers may use together, in CPUs.
	allowance float64
	// peak is the highest value of [CPUs.Others], the CPU use without reclaimed containers, since rationing began.
	peak float64
	// calm counts the calm periods in a row. A period is calm if no other pod was waiting, and there was idle time or the
	// other pods used at most half of their peak.
	calm int
}

// next returns the state of a NUMA node's rations after one more period. It lowers the rations while other pods wait
// for busy CPUs, raises them when CPU time is left idle, and lifts them once the other pods' CPU use has fallen to half
// of its peak.
func (s squeeze) next(c CPUs) squeeze {
	if c.Claimed == 0 {
		return squeeze{}
	}
	all := float64(c.Count)
	if c.Rationed && !s.on {
		// A policy that has just started takes over the ration that is in force.
		s = squeeze{on: true, allowance: c.Claimed * float64(c.Ration) / 1000}
		s.peak = all - s.allowance // assume that at their peak the other pods used all CPU time outside the rations
	}
	waiting := c.Pressure >= quietPressure || c.Pressure >= busyPressure && c.Others() >= all/2
	scarce := c.Idle < scarceIdle*all
	s.peak = max(s.peak, c.Others())

	switch {
	case waiting && scarce && s.cut:
		// The rations were lowered in the last period, but the other pods have used up the freed CPU time and still wait. So
		// lower the rations to zero.
		s.allowance = 0
		return s
	case waiting && scarce:
		// The first cut of the rations is in proportion to the other pods' CPU pressure. At a pressure of 0.25 the reclaimed
		// containers lose half of the CPU time that they used, and at 0.5 they lose all of it.
		allowance := c.Reclaimed * max(0, 1-2*c.Pressure)
		if s.on {
			allowance = min(allowance, s.allowance)
		}
		return squeeze{on: true, cut: true, allowance: allowance, peak: s.peak}
	case !s.on:
		return squeeze{}
	}

	s.cut = false
	if raise := c.Idle - keptIdle*all; raise >= leastRaise*all {
		s.allowance = min(s.allowance+raise, all)
	}
	// Once the other pods' use has halved, a lack of idle time means only that the reclaimed containers fill the rest.
	halved := c.Others() <= s.peak/2
	contended := waiting || scarce && !halved
	if s.calm++; contended {
		s.calm = 0
	}
	loadPassed := s.calm >= calmPeriods && halved
	// Rations that add up to all the CPUs limit nothing. If CPU time is left idle even so, the reclaimed containers are
	// not the reason why any pod waits, and the rations are lifted.
	needless := s.allowance >= all && c.Idle >= 2*keptIdle*all
	if loadPassed || needless || s.calm >= retryPeriods {
		return squeeze{}
	}
	return s
}
