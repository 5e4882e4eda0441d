package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/convert"
)

// outcome says what a conversion did with one pod, in words that can follow a number.
type outcome string

const (
	converted        outcome = "converted"
	convertedAlready outcome = "converted already"
	optedOut         outcome = "opted out by label"
	hasOwnClaim      outcome = "with a hand-written claim"
	notGuaranteed    outcome = "not Guaranteed"
	noWholeCPUs      outcome = "without whole CPUs"
	ineligible       outcome = "ineligible for another reason"
	notATemplate     outcome = "with containers outside a pod template"
)

// outcomeOf returns the outcome for a pod that cannot be converted for the given reason.
func outcomeOf(refusal error) outcome {
	switch {
	case errors.Is(refusal, convert.ErrNotGuaranteed):
		return notGuaranteed
	case errors.Is(refusal, convert.ErrNoWholeCPUs):
		return noWholeCPUs
	}
	return ineligible
}

// Tally counts the Pods and pod templates by what a conversion did with them.
type Tally map[outcome]int

// String returns one line, such as "1 converted, 3 left alone (2 not Guaranteed, 1 opted out by label)".
func (t Tally) String() string {
	if len(t) == 0 {
		return "0 converted, 0 left alone: the files hold no Pod or pod template"
	}
	alone, reasons := 0, []string{}
	for _, o := range slices.Sorted(maps.Keys(t)) {
		if o != converted {
			alone, reasons = alone+t[o], append(reasons, fmt.Sprintf("%d %s", t[o], o))
		}
	}
	line := fmt.Sprintf("%d converted, %d left alone", t[converted], alone)
	if alone > 0 {
		line += " (" + strings.Join(reasons, ", ") + ")"
	}
	return line
}
