package status

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// SetNotApplied says why one field of a claim's tuning, such as "governor", is not in force. An empty reason means that
// it is. Each field has a warning of its own, and only a new reason sends an Event.
func (r *Reporter) SetNotApplied(claimUID, field, why string) {
	r.update(claimUID, func(s *claimState) bool {
		switch {
		case s.notApplied[field] == why:
			return false
		case why == "":
			delete(s.notApplied, field)
		default:
			s.notApplied[field] = why
			r.emit(s.record.ClaimRef, notAppliedWarning(field, why), s.pods()...)
		}
		return true
	})
}

// tuningWarnings returns a warning for each field of the claim's tuning that is not in force.
func (s *claimState) tuningWarnings() (warnings []v1alpha1.Warning) {
	for _, field := range slices.Sorted(maps.Keys(s.notApplied)) {
		warnings = append(warnings, notAppliedWarning(field, s.notApplied[field]))
	}
	return warnings
}

func notAppliedWarning(field, why string) v1alpha1.Warning {
	return v1alpha1.Warning{Reason: v1alpha1.ReasonTuningNotApplied, Message: "tuning." + field + ": " + why}
}

// SetUnmovable is [Reporter.SetWarning] for InterruptsNotMoved, which is known before the claim has an owner.
func (r *Reporter) SetUnmovable(claimUID, message string) {
	r.update(claimUID, func(s *claimState) bool {
		return r.putAndEmit(s, v1alpha1.Warning{Reason: v1alpha1.ReasonInterruptsNotMoved, Message: message}, s.pods()...)
	})
}

// pods returns the claim's owner or, until it has one, the pods for which the claim was prepared.
func (s *claimState) pods() []Pod {
	if s.owner == (Pod{}) {
		return s.consumers
	}
	return []Pod{s.owner}
}
