package desired

import (
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// Cpuset is a set of CPUs together with a set of NUMA nodes.
type Cpuset struct{ CPUs, Mems mask.Set }

// Expectation says what the kernel must report for a holder. Writing a cpuset proves nothing, because the kernel
// accepts CPUs that it cannot give, and then uses the parent's instead.
type Expectation struct {
	// Required is what the holder must be able to use: its exclusive CPUs, its pools' floors and its claimed memory.
	Required Cpuset
	// Allowed is the most that the holder may be able to use. An empty set allows anything.
	Allowed Cpuset
}

// Expect returns the [Expectation] of a holder, given the total of its grants and its desired values.
func Expect(node NodeState, own grant.Resources, values Values) Expectation {
	floors := node.Floors(own.Fractions).Intersect(node.Online)
	e := Expectation{Required: Cpuset{CPUs: own.CPUs.Union(floors), Mems: own.Mems}}
	if !own.CPUs.IsZero() || len(own.Fractions) > 0 {
		e.Allowed.CPUs = values.CPUs
	}
	if !own.Mems.IsZero() {
		e.Allowed.Mems = values.Mems
	}
	return e
}

// Lacking returns the required CPUs and NUMA nodes that are not among the effective ones.
func (e Expectation) Lacking(effective Cpuset) Cpuset {
	return Cpuset{CPUs: e.Required.CPUs.Minus(effective.CPUs), Mems: e.Required.Mems.Minus(effective.Mems)}
}

// Deviation says how the effective CPUs and NUMA nodes differ from those expected, as a phrase that follows a
// container's name. It returns "" if they meet the expectation.
func (e Expectation) Deviation(effective Cpuset) string {
	var phrases []string
	if !isBetween(effective.CPUs, e.Required.CPUs, e.Allowed.CPUs) {
		phrases = append(phrases, fmt.Sprintf("has CPUs %q in place of %q", effective.CPUs, e.Allowed.CPUs))
	}
	if !isBetween(effective.Mems, e.Required.Mems, e.Allowed.Mems) {
		phrases = append(phrases,
			fmt.Sprintf("has the memory of NUMA nodes %q in place of %q", effective.Mems, e.Allowed.Mems))
	}
	return strings.Join(phrases, " and ")
}

func isBetween(set, required, allowed mask.Set) bool {
	return allowed.IsZero() || set.Contains(required) && allowed.Contains(set)
}
