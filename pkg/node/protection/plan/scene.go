// Package plan decides which NUMA nodes each pod may take memory and hugepages from, so that what claims were promised
// is there when their holders touch it. It does no I/O.
//
// The kernel has no limit for each NUMA node, and reserves hugepages only for the machine as a whole. All that it
// offers is cpuset.mems, and a pod may take everything that it requested from any one NUMA node in that set. So a pod
// counts in full on every NUMA node that it may use, whether or not it has touched anything yet.
//
// A [Scene] describes a node at one moment. [Scene.Next] decides the pods' NUMA nodes. [Scene.Shortfalls] finds the
// promises that may be broken all the same, and [Scene.Offerable] says how many hugepages are left for claims.
package plan

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Kind is a kind of memory: hugepages of that size, or [Memory].
type Kind hugepage.Size

// Memory is the memory outside the hugepage pools.
const Memory Kind = 0

// String returns the name of the kind's resource in a pod's spec, such as "hugepages-2Mi".
func (k Kind) String() string {
	if k == Memory {
		return "memory"
	}
	return "hugepages-" + hugepage.Size(k).String()
}

// Amounts holds a number of bytes for each kind of memory.
type Amounts map[Kind]int64

// AmountsOf returns the given bytes of memory and hugepages as Amounts.
func AmountsOf(memory int64, hugepages hugepage.Amounts) Amounts {
	amounts := Amounts{Memory: memory}
	for size, bytes := range hugepages {
		amounts[Kind(size)] = bytes
	}
	return amounts
}

// HasHugepages reports whether the amount of some page size is above 0.
func (a Amounts) HasHugepages() bool {
	for kind, bytes := range a {
		if kind != Memory && bytes > 0 {
			return true
		}
	}
	return false
}

// ByNUMANode holds amounts by the id of a NUMA node.
type ByNUMANode map[int]Amounts

// Add adds bytes of one kind on one NUMA node.
func (b ByNUMANode) Add(numaNode int, kind Kind, bytes int64) {
	if b[numaNode] == nil {
		b[numaNode] = Amounts{}
	}
	b[numaNode][kind] += bytes
}

// on returns the bytes of one kind on the given NUMA nodes together.
func (b ByNUMANode) on(set *mask.Set, kind Kind) (bytes int64) {
	for id, amounts := range b {
		if set.Has(id) {
			bytes += amounts[kind]
		}
	}
	return bytes
}

// Scene is the memory of a node's NUMA nodes, with everything that has a share in it.
type Scene struct {
	// Total has the size of each NUMA node's memory and hugepage pools. Its keys are the NUMA nodes of the scene.
	Total ByNUMANode
	// Host is what the kernel uses, and the processes that are in none of Pods. Caches that can be dropped do not count.
	Host     ByNUMANode
	Promises []Promise
	Pods     []Pod
}

// Promise is what one claim holds on one NUMA node.
type Promise struct {
	ClaimUID string
	NUMANode int
	Amounts  Amounts
}

// WithoutMemory returns the promise of the same hugepages, and of no [Memory].
func (p Promise) WithoutMemory() Promise {
	p.Amounts = maps.Clone(p.Amounts)
	delete(p.Amounts, Memory)
	return p
}

// Pod describes the memory and hugepages that a pod takes without having claimed them.
type Pod struct {
	UID string
	// Name is the pod's namespace and name, or its UID if those are unknown.
	Name string
	// Claims has the UIDs of the pod's claims.
	Claims []string
	// Mems are the NUMA nodes that the pod may use now. They apply to its containers that claim no memory or hugepages.
	Mems mask.Set
	// Request is what those containers may take within their requests.
	Request Amounts
	// Credit is the part of Request that those containers can take only out of their pod's own claims, because all of the
	// pod's containers share one hugetlb limit. It is listed on the claims' NUMA nodes, where it is counted already.
	Credit ByNUMANode
	// Limit is the most [Memory] that those containers can take.
	Limit int64
	// Used is what the pod uses beyond its claims.
	Used ByNUMANode
	// Bound is what the pod's holders can take beyond their claims. They cannot be moved off their claims' NUMA nodes.
	Bound ByNUMANode
	// Unmovable has the kinds of which the pod has been seen to leave pages behind. See [Pod.LeftBehind].
	Unmovable []Kind
	// Local are the NUMA nodes of the pod's exclusive CPUs. The pod leaves them only if no other pod can leave instead.
	Local mask.Set
}

// load returns the most bytes of one kind that the pod has or may get on the given NUMA nodes, within its requests.
func (p *Pod) load(set *mask.Set, kind Kind) int64 {
	if p.Request[kind] > 0 && p.Mems.Overlaps(*set) {
		return max(p.Request[kind]-p.Credit.on(set, kind), p.Used.on(set, kind))
	}
	return p.Used.on(set, kind)
}

// need returns the bytes of one kind that the pod must find room for if it is moved.
func (p *Pod) need(kind Kind) int64 {
	var used int64
	for _, amounts := range p.Used {
		used += amounts[kind]
	}
	return max(p.Request[kind], used)
}

// resident returns the bytes of all kinds that the kernel would migrate if the pod left the given NUMA nodes.
func (p *Pod) resident(set *mask.Set) (bytes int64) {
	for id, amounts := range p.Used {
		if set.Has(id) && p.Mems.Has(id) {
			for _, n := range amounts {
				bytes += n
			}
		}
	}
	return bytes
}

// LeftBehind returns Unmovable, and the kinds of which the pod has pages on NUMA nodes that it may not use. The kernel
// migrates only pages that are mapped and not pinned, and so not those of a closed file or of a device's buffers.
// Memory counts only if most of it is left behind, because the kernel's own pages for the pod always are.
func (p *Pod) LeftBehind() []Kind {
	stranded, used := Amounts{}, Amounts{}
	for id, amounts := range p.Used {
		for kind, bytes := range amounts {
			if used[kind] += bytes; !p.Mems.Has(id) {
				stranded[kind] += bytes
			}
		}
	}
	kinds := slices.Clone(p.Unmovable)
	for kind, bytes := range stranded {
		if bytes > 0 && (kind != Memory || bytes > used[kind]/2) && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// FinishMove expects the pages that the pod has on NUMA nodes that it may not use to be on their way to the others.
func (p *Pod) FinishMove(all mask.Set) {
	mems := p.Mems
	p.Mems = all
	p.moveTo(mems, mems.First())
}

// moveTo gives the pod other NUMA nodes, and expects its pages on those that it leaves to migrate to the target.
func (p *Pod) moveTo(mems mask.Set, target int) {
	left, used := p.Mems.Minus(mems), ByNUMANode{}
	for id, amounts := range p.Used {
		for kind, bytes := range amounts {
			if left.Has(id) && !slices.Contains(p.Unmovable, kind) {
				used.Add(target, kind, bytes)
			} else {
				used.Add(id, kind, bytes)
			}
		}
	}
	p.Mems, p.Used = mems, used
}

// All returns the scene's NUMA nodes.
func (s Scene) All() mask.Set { return mask.Of(slices.Collect(maps.Keys(s.Total))...) }

// Promised returns the NUMA nodes on which some of a kind is promised.
func (s Scene) Promised(kind Kind) (set mask.Set) {
	for _, promise := range s.Promises {
		if promise.Amounts[kind] > 0 {
			set.Add(promise.NUMANode)
		}
	}
	return set.Intersect(s.All())
}

// kinds returns the kinds that the NUMA nodes have or that are promised, in ascending order.
func (s Scene) kinds() []Kind {
	var kinds []Kind
	for _, amounts := range s.Total {
		kinds = slices.AppendSeq(kinds, maps.Keys(amounts))
	}
	for _, promise := range s.Promises {
		kinds = slices.AppendSeq(kinds, maps.Keys(promise.Amounts))
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// promisedOn returns the bytes of one kind that are promised on the given NUMA nodes.
func (s Scene) promisedOn(set *mask.Set, kind Kind) (bytes int64) {
	for _, promise := range s.Promises {
		if set.Has(promise.NUMANode) {
			bytes += promise.Amounts[kind]
		}
	}
	return bytes
}

// unpromised returns the bytes of one kind that the given NUMA nodes have left for pods, after the host and the claims.
func (s Scene) unpromised(set *mask.Set, kind Kind) int64 {
	return s.Total.on(set, kind) - s.Host.on(set, kind) - s.promisedOn(set, kind)
}
