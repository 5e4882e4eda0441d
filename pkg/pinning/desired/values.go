package enforce

import (
	"cmp"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Values are the settings of one cgroup. They are absolute, and a zero field
// leaves its setting alone.
type Values struct {
	CPUs mask.Set
	Mems mask.Set
	// Interleave holds the NUMA nodes of an interleaving memory policy. That is
	// set on a process rather than a cgroup, so only the runtime can apply it.
	Interleave mask.Set
	// Unthrottled lifts the CFS quota.
	Unthrottled bool
	// Quota is in milli-CPUs, and is zero if Unthrottled is set. Memory is in bytes.
	Quota, Memory Bound
	Ration        Ration
	Priority      Priority
	// Hugepages are the limits on both use and reservations. The latter makes
	// mmap fail, where the former alone would kill with SIGBUS at first touch.
	Hugepages hugepage.Amounts
	// HugepagesAtMost are like Hugepages, but only ever lower a limit.
	HugepagesAtMost hugepage.Amounts
}

// Bound adjusts a limit that comes from the pod's spec.
type Bound struct {
	// Default is the limit of a cgroup that has none.
	Default int64
	// AtMost is the highest limit that a cgroup may keep.
	AtMost int64
	// MootFrom is as much as the cgroup could use with no limit. One that is no
	// lower is removed.
	MootFrom int64
}

// Over returns the limit for a cgroup whose own is given. Either may be [Unlimited].
func (b Bound) Over(limit int64) int64 {
	if limit == Unlimited {
		limit = cmp.Or(b.Default, limit)
	}
	if limit = min(limit, cmp.Or(b.AtMost, limit)); b.MootFrom > 0 && limit >= b.MootFrom {
		return Unlimited
	}
	return limit
}
