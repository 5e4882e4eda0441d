package placement

import (
	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// takeTuning gives a share the tuning of its result, or warns why that tuning does not count. The share's CPUs must
// have been chosen.
func (s *Share) takeTuning(result Result, off bool) {
	if result.OwnTuning {
		s.warn(v1alpha1.ReasonTuningNotApplied, "its own tuning is ignored: "+config.ErrTuningInClaim.Error())
	}
	switch tuning := tuningOf(result.Config.Tuning); {
	case tuning == grant.Tuning{}:
	case len(s.Fractions) > 0:
		s.warn(v1alpha1.ReasonTuningNotApplied, "tuning is only for exclusive CPUs, and this device's CPUs are shared")
	case s.CPUs.IsZero():
		// A claim's requests often have one class, also those that ask only for memory.
	case off:
		s.warn(v1alpha1.ReasonTuningNotApplied, TuningOffMessage)
	default:
		s.Tuning = tuning
	}
}

// TuningOffMessage tells the user why a daemon that was started without --tuning applies none.
const TuningOffMessage = "the driver on this node may not tune CPUs; set the chart's quiet.enabled"

func tuningOf(t v1alpha1.Tuning) grant.Tuning {
	tuning := grant.Tuning{
		MoveInterrupts:   t.Interrupts == v1alpha1.InterruptsMove,
		NoLoadBalancing:  t.LoadBalancing == v1alpha1.LoadBalancingDisabled,
		Governor:         t.Governor,
		RealtimePriority: t.RealtimePriority,
	}
	if t.WakeLatency != nil {
		tuning.WakeLatency = new(t.WakeLatency.Duration)
	}
	return tuning
}

// keepTuning gives each share with exclusive CPUs the tuning that the earlier grants have for its request. Whether the
// node applies tuning may have changed since the claim was prepared, and a claim keeps what it got.
func keepTuning(record *Record, earlier grant.Set) {
	for i := range record.Shares {
		for j := range earlier {
			if share := &record.Shares[i]; earlier[j].Request == share.BaseRequest() && !share.CPUs.IsZero() {
				share.Tuning = earlier[j].Tuning
			}
		}
	}
}

// TunesHost reports whether any share's tuning needs a setting of the host. The record may be nil.
func (r *Record) TunesHost() bool {
	for i := 0; r != nil && i < len(r.Shares); i++ {
		if r.Shares[i].Tuning.ChangesHost() {
			return true
		}
	}
	return false
}
