package desired

import (
	"cmp"
	"reflect"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Values are the desired settings of one cgroup. Applying them twice is the same as
// applying them once. A zero field leaves its setting as it is.
type Values struct {
	CPUs mask.Set
	Mems mask.Set
	// Interleave holds the NUMA nodes over which to interleave the container's memory (MPOL_INTERLEAVE).
	// The kernel sets that on a process rather than a cgroup, so only the container runtime can apply it.
	Interleave mask.Set
	// Unthrottled removes the CFS quota.
	Unthrottled bool
	// Quota gives the CFS quota a default and a ceiling, in milli-CPUs. It is zero if Unthrottled is set.
	Quota Bound
	// Memory gives the memory limit a default and a ceiling, in bytes.
	Memory Bound
	// MemoryLow is the least memory.low, in bytes. Up to that amount, the kernel reclaims the cgroup's memory only when
	// there is nothing else to reclaim. memory.min would have it kill a process instead, even to spare a page cache.
	MemoryLow int64
	// NoSwap keeps the cgroup's memory out of swap.
	NoSwap bool
	// Ration lowers the CFS quota of a reclaimed container while it is rationed, and restores the quota afterwards.
	Ration Ration
	// Priority sets cpu.weight and cpu.idle.
	Priority Priority
	// Hugepages are the hugetlb limits. Each is written both as the limit on pages in use and as the limit on reserved
	// pages. The limit on reserved pages makes mmap fail if a process maps too much. Without it, the process would get
	// SIGBUS later, when it touched the pages.
	Hugepages hugepage.Amounts
	// HugepagesAtMost are ceilings on the hugetlb limits. A lower limit stays as it is.
	HugepagesAtMost hugepage.Amounts
}

// Split divides a container's values between its cgroup and the inner cgroup in which crun runs its processes. Both
// restrict the processes, so both get the cpuset and the limits. Only the outer cgroup competes with other containers,
// so it alone gets the priority and the ration. Only the inner cgroup is sure to have the limits from the pod's spec,
// so it alone gets a default in place of a missing limit.
func (v Values) Split() (outer, inner Values) {
	outer, inner = v, v
	outer.Quota.Default, outer.Memory.Default = 0, 0
	inner.Priority, inner.Ration = Priority{}, Ration{}
	return outer, inner
}

// Fingerprint is a compact copy of a [Values], and must cover every field of Values. The reconciler keeps one for
// every cgroup, to notice when the desired values change. A Fingerprint takes a tenth of the memory of a Values,
// because it stores each mask.Set (half a kilobyte) as text such as "0-3,8".
type Fingerprint struct {
	sets        [3]string
	unthrottled bool
	noSwap      bool
	memoryLow   int64
	bounds      [2]Bound
	ration      Ration
	priority    Priority
	hugepages   [2]hugepage.Amounts
}

// Fingerprint returns a compact copy of v for later comparison. The copy shares v's hugepage maps.
func (v Values) Fingerprint() *Fingerprint {
	return &Fingerprint{
		[...]string{v.CPUs.String(), v.Mems.String(), v.Interleave.String()}, v.Unthrottled, v.NoSwap, v.MemoryLow,
		[...]Bound{v.Quota, v.Memory}, v.Ration, v.Priority, [...]hugepage.Amounts{v.Hugepages, v.HugepagesAtMost},
	}
}

// Equal reports whether f and o are the fingerprints of the same values. Either may be nil.
func (f *Fingerprint) Equal(o *Fingerprint) bool { return reflect.DeepEqual(f, o) }

// Bound changes a CFS quota or memory limit that the kubelet set from the pod's spec: it can supply a missing
// limit, lower a high one, or remove a pointless one. A zero field has no effect.
type Bound struct {
	// Default is the limit to give a cgroup that has no limit.
	Default int64
	// AtMost is the highest limit that a cgroup may keep.
	AtMost int64
	// RemoveAbove is the lowest limit that no longer restricts the cgroup, such as a quota of 4 CPUs for a container
	// that is pinned to 4 CPUs. A limit of this amount or more is removed.
	RemoveAbove int64
}

// Apply returns the limit that a cgroup should have, given the limit that it has now. It takes three steps in order:
// a missing limit becomes Default, a limit above AtMost is lowered to AtMost, and a limit of RemoveAbove or more is
// removed. In the argument and the result, [Unlimited] stands for no limit.
func (b Bound) Apply(limit int64) int64 {
	if limit == Unlimited {
		limit = cmp.Or(b.Default, limit)
	}
	if limit = min(limit, cmp.Or(b.AtMost, limit)); b.RemoveAbove > 0 && limit >= b.RemoveAbove {
		return Unlimited
	}
	return limit
}
