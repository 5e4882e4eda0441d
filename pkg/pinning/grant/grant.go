// Package grant describes what one request of a prepared claim gives to the
// containers that name it.
//
// A grant travels in the arguments of the request's CDI hook. Only the runtime
// and its plugins can add a hook to a container, so a grant found there can
// be trusted. An environment variable or an annotation could be forged by the
// pod's author.
package grant

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// ClaimRef identifies a ResourceClaim.
type ClaimRef struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String returns namespace/name.
func (c ClaimRef) String() string { return c.Namespace + "/" + c.Name }

// Resources are the CPUs, memory and hugepages of one or more grants, with the settings
// that their claims ask for.
type Resources struct {
	// CPUs are the exclusive CPUs.
	CPUs mask.Set `json:"cpus,omitzero"`
	// Fractions are amounts of time on CPUs that other containers use too.
	Fractions []Fraction `json:"fractions,omitempty"`
	// Mems are the NUMA nodes that the claimed memory and hugepages come from.
	Mems mask.Set `json:"mems,omitzero"`
	// Memory is the amount of claimed memory, in bytes, without hugepages.
	Memory int64 `json:"memory,omitempty"`
	// Hugepages has the claimed bytes of each page size.
	Hugepages hugepage.Amounts `json:"hugepages,omitempty"`
	// SharedMounts has, for each page size, the path at which the pod's containers share a hugetlbfs. It is empty unless
	// the ClaimConfig's hugepagesSharing is Pod.
	SharedMounts map[hugepage.Size]string `json:"sharedMounts,omitempty"`
	// Interleave spreads memory over Mems page by page.
	Interleave bool `json:"interleave,omitempty"`
	// KeepQuota keeps the CFS quota of a container with exclusive CPUs. By default the driver removes that quota.
	KeepQuota bool `json:"keepQuota,omitempty"`
	// Caps holds the ClaimConfig's containerLimits, by container name.
	Caps map[string]Cap `json:"caps,omitempty"`
	// Tuning is zero unless there are exclusive CPUs.
	Tuning Tuning `json:"tuning,omitzero"`
}

// Cap is the maximum CPU time and memory that one container may use, from the ClaimConfig's containerLimits. Memory is
// in bytes. A zero field sets no limit.
type Cap struct {
	MilliCPU int64 `json:"milliCPU,omitempty"`
	Memory   int64 `json:"memory,omitempty"`
}

// Plus returns the sum of r and o, and changes neither. If both have a [Cap] for the same container, or a
// shared mount for the same page size, r's is used.
func (r Resources) Plus(o Resources) Resources {
	return Resources{
		CPUs:         r.CPUs.Union(o.CPUs),
		Fractions:    slices.Concat(r.Fractions, o.Fractions),
		Mems:         r.Mems.Union(o.Mems),
		Memory:       r.Memory + o.Memory,
		Hugepages:    r.Hugepages.Plus(o.Hugepages),
		SharedMounts: merged(r.SharedMounts, o.SharedMounts),
		Interleave:   r.Interleave || o.Interleave,
		KeepQuota:    r.KeepQuota || o.KeepQuota,
		Caps:         merged(r.Caps, o.Caps),
		Tuning:       r.Tuning.plus(o.Tuning),
	}
}

// merged returns the entries of both maps, and changes neither. The first map's value wins.
func merged[K comparable, V any](first, second map[K]V) map[K]V {
	if len(second) == 0 {
		return first
	}
	both := maps.Clone(second)
	maps.Copy(both, first)
	return both
}

// Grant is what one request of a claim gives to the containers that name the request.
// It is the sum over all devices that were allocated for the request.
type Grant struct {
	Claim ClaimRef `json:"claim"`
	// Request is the request's name as a container's resources.claims gives it, without any "/subrequest".
	Request string `json:"request"`
	Resources
}

// Equal reports whether g and o give the same to the same request. A nil map or slice equals an empty one.
func (g Grant) Equal(o Grant) bool {
	a, aErr := json.Marshal(g)
	b, bErr := json.Marshal(o)
	return aErr == nil && bErr == nil && bytes.Equal(a, b)
}

// Set is a list of grants, with at most one for each request of each claim. Its methods never modify it.
type Set []Grant

// With returns a copy of s with the given grants added. A grant replaces an earlier one for the
// same request of the same claim.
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

// Without returns the grants that do not belong to the given claim.
func (s Set) Without(claimUID string) Set {
	return slices.DeleteFunc(slices.Clone(s), func(g Grant) bool { return g.Claim.UID == claimUID })
}

// Claims returns the claims that the grants belong to, each once.
func (s Set) Claims() []ClaimRef {
	var claims []ClaimRef
	for i := range s {
		if !slices.Contains(claims, s[i].Claim) {
			claims = append(claims, s[i].Claim)
		}
	}
	return claims
}

// Total returns the sum of the grants' resources.
func (s Set) Total() Resources {
	var total Resources
	for i := range s {
		total = total.Plus(s[i].Resources)
	}
	return total
}
