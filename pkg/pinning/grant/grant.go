// Package grant describes what one request of a prepared claim gives to the
// containers that name it.
//
// A grant travels in the arguments of the request's CDI hook. Only the runtime
// and its plugins can add a hook to a container, so a grant found there is
// proof, where an environment variable or annotation would be the word of the
// pod's author.
package grant

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Claim identifies a ResourceClaim.
type Claim struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String returns namespace/name.
func (c Claim) String() string { return c.Namespace + "/" + c.Name }

// Resources is an amount of what the driver hands out.
type Resources struct {
	// CPUs are held exclusively.
	CPUs mask.Set `json:"cpus,omitzero"`
	// Fractions are of CPUs that are shared.
	Fractions []Fraction `json:"fractions,omitempty"`
	// Mems are the NUMA nodes of Memory and Hugepages.
	Mems mask.Set `json:"mems,omitzero"`
	// Memory is in bytes.
	Memory    int64            `json:"memory,omitempty"`
	Hugepages hugepage.Amounts `json:"hugepages,omitempty"`
	// Interleave spreads memory over Mems page by page.
	Interleave bool `json:"interleave,omitempty"`
	// KeepQuota leaves a container its CFS quota although it has CPUs.
	KeepQuota bool `json:"keepQuota,omitempty"`
	// Caps are the most that containers may use, by their name.
	Caps map[string]Cap `json:"caps,omitempty"`
}

// Cap is the most that a container may use. A zero field is no cap.
type Cap struct {
	MilliCPU int64 `json:"milliCPU,omitempty"`
	Memory   int64 `json:"memory,omitempty"`
}

// Plus returns what r and o hold together.
func (r Resources) Plus(o Resources) Resources {
	caps := r.Caps
	if len(o.Caps) > 0 {
		caps = maps.Clone(o.Caps)
		maps.Copy(caps, r.Caps)
	}
	return Resources{
		CPUs:       r.CPUs.Union(o.CPUs),
		Fractions:  slices.Concat(r.Fractions, o.Fractions),
		Mems:       r.Mems.Union(o.Mems),
		Memory:     r.Memory + o.Memory,
		Hugepages:  r.Hugepages.Plus(o.Hugepages),
		Interleave: r.Interleave || o.Interleave,
		KeepQuota:  r.KeepQuota || o.KeepQuota,
		Caps:       caps,
	}
}

// Grant is what one request holds, over all of its devices.
type Grant struct {
	Claim Claim `json:"claim"`
	// Request is the name that containers use, without any subrequest.
	Request string `json:"request"`
	Resources
}

// Set holds grants, each request at most once.
type Set []Grant

// With returns s and the given grants. A grant replaces an earlier one for the
// same request.
func (s Set) With(grants ...Grant) Set {
	out := slices.Clone(s)
	for _, g := range grants {
		i := slices.IndexFunc(out, func(o Grant) bool { return o.Claim.UID == g.Claim.UID && o.Request == g.Request })
		if i < 0 {
			out = append(out, g)
		} else {
			out[i] = g
		}
	}
	return out
}

// Of returns the grants of one claim.
func (s Set) Of(claimUID string) Set {
	return slices.DeleteFunc(slices.Clone(s), func(g Grant) bool { return g.Claim.UID != claimUID })
}

// Without returns the grants of every claim but one.
func (s Set) Without(claimUID string) Set {
	return slices.DeleteFunc(slices.Clone(s), func(g Grant) bool { return g.Claim.UID == claimUID })
}

// Claims returns the claims that the grants belong to, each once.
func (s Set) Claims() []Claim {
	var claims []Claim
	for i := range s {
		if !slices.Contains(claims, s[i].Claim) {
			claims = append(claims, s[i].Claim)
		}
	}
	return claims
}

// Total returns what the grants hold together.
func (s Set) Total() Resources {
	var total Resources
	for i := range s {
		total = total.Plus(s[i].Resources)
	}
	return total
}
