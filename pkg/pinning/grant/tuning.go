package grant

import (
	"cmp"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Tuning is what a DeviceClass asks for a request's exclusive CPUs. The zero Tuning asks for nothing.
type Tuning struct {
	// MoveInterrupts keeps device interrupts off the CPUs.
	MoveInterrupts bool `json:"moveInterrupts,omitempty"`
	// NoLoadBalancing makes the CPUs an isolated partition.
	NoLoadBalancing bool `json:"noLoadBalancing,omitempty"`
	// WakeLatency is the longest that a CPU may take to leave an idle state, or nil for no limit.
	WakeLatency *time.Duration `json:"wakeLatency,omitempty"`
	// Governor is the cpufreq governor of the CPUs.
	Governor string `json:"governor,omitempty"`
	// RealtimePriority is the RLIMIT_RTPRIO of the containers that name the request.
	RealtimePriority int `json:"realtimePriority,omitempty"`
}

// ChangesHost reports whether the tuning needs a setting of the host, as opposed to one of a container.
func (t Tuning) ChangesHost() bool {
	return t.MoveInterrupts || t.WakeLatency != nil || t.Governor != ""
}

// plus returns t, unless it is zero, with the higher real-time priority of the two. The other fields are about the CPUs
// of one request, and all shares of a request have the same ones.
func (t Tuning) plus(o Tuning) Tuning {
	sum := cmp.Or(t, o)
	sum.RealtimePriority = max(t.RealtimePriority, o.RealtimePriority)
	return sum
}

// Unbalanced returns the exclusive CPUs of the grants that ask for no load balancing.
func (s Set) Unbalanced() (cpus mask.Set) {
	for i := range s {
		if s[i].Tuning.NoLoadBalancing {
			cpus = cpus.Union(s[i].CPUs)
		}
	}
	return cpus
}

// RealtimeLimit returns the RLIMIT_RTPRIO of a container whose grants have this total, or 0 to leave the limit alone.
// A container that also runs on shared CPUs gets none, because a real-time thread would starve the other pods there.
func (r Resources) RealtimeLimit() int {
	if len(r.Fractions) > 0 {
		return 0
	}
	return r.Tuning.RealtimePriority
}
