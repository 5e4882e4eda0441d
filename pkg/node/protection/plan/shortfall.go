package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// namedPods is the most pods that the text of a [Shortfall] names.
const namedPods = 3

// Shortfall says that a claim's holder may not find all that it was promised of one kind on one NUMA node. Amounts are
// in bytes.
type Shortfall struct {
	ClaimUID string
	NUMANode int
	Kind     Kind
	// Total is what the NUMA node has, Promised is what all claims hold of it, and Host is what is used outside pods.
	Total, Promised, Host int64
	// Pods are the pods that have or may take some of it without a claim, the largest first.
	Pods []Share
}

// Share is one pod's part in a [Shortfall]. The pod uses Used, and can take up to Most within its requests.
type Share struct {
	Name       string
	Used, Most int64
}

// Shortfalls returns the promises that may be broken while the pods have their present NUMA nodes, in the order of the
// promises.
func (s Scene) Shortfalls() (shortfalls []Shortfall) {
	kinds, all := s.kinds(), s.All()
	for _, kind := range kinds {
		var short mask.Set
		for id := range all.All() {
			if s.spare(new(mask.Of(id)), kind, staying) < 0 {
				short.Add(id)
			}
		}
		for _, promise := range s.Promises {
			if promise.Amounts[kind] > 0 && short.Has(promise.NUMANode) {
				if f := s.shortfall(promise, kind); f.AtRisk() > 0 {
					shortfalls = append(shortfalls, f)
				}
			}
		}
	}
	return shortfalls
}

func (s Scene) shortfall(promise Promise, kind Kind) Shortfall {
	set := new(mask.Of(promise.NUMANode))
	f := Shortfall{
		ClaimUID: promise.ClaimUID, NUMANode: promise.NUMANode, Kind: kind,
		Total: s.Total.on(set, kind), Promised: s.promisedOn(set, kind), Host: s.Host.on(set, kind),
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		share := Share{Name: pod.Name, Used: pod.Used.on(set, kind)}
		if pod.Mems.Overlaps(*set) {
			share.Most = max(0, pod.Request[kind]-pod.Credit.on(set, kind))
		}
		// What a holder takes beyond its claim is no loss to that holder.
		if !slices.Contains(pod.Claims, promise.ClaimUID) {
			share.Most += pod.Bound.on(set, kind)
		}
		if share.Most = max(share.Most, share.Used); share.Most > 0 {
			f.Pods = append(f.Pods, share)
		}
	}
	slices.SortFunc(f.Pods, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.Most, a.Most), cmp.Compare(a.Name, b.Name))
	})
	return f
}

// Missing returns how many of the promised bytes others are using now. It is not positive if there are none.
func (f Shortfall) Missing() int64 {
	missing := f.Promised + f.Host - f.Total
	for _, pod := range f.Pods {
		missing += pod.Used
	}
	return min(missing, f.Promised)
}

// AtRisk returns how many of the promised bytes others are using, or can take within their requests.
func (f Shortfall) AtRisk() int64 {
	atRisk := f.Promised + f.Host - f.Total
	for _, pod := range f.Pods {
		atRisk += pod.Most
	}
	return min(atRisk, f.Promised)
}

// String gives the counts, and says who has the rest.
func (f Shortfall) String() string {
	format := machine.FormatBytes
	others := []string{"processes outside pods use " + format(f.Host)}
	var rest int64
	for i, pod := range f.Pods {
		switch {
		case i >= namedPods:
			rest += pod.Most
		case pod.Most > pod.Used:
			others = append(others, fmt.Sprintf("pod %s uses %s and may take %s", pod.Name, format(pod.Used), format(pod.Most)))
		default:
			others = append(others, fmt.Sprintf("pod %s uses %s", pod.Name, format(pod.Used)))
		}
	}
	if rest > 0 {
		others = append(others, fmt.Sprintf("%d more pods may take %s", len(f.Pods)-namedPods, format(rest)))
	}
	return fmt.Sprintf("%s of the %s of %s that claims hold on NUMA node %d may be missing when it is touched: "+
		"the NUMA node has %s, %s", format(f.AtRisk()), format(f.Promised), f.Kind, f.NUMANode, format(f.Total),
		strings.Join(others, ", "))
}

// Fix tells an administrator what to do about the shortfall.
func (f Shortfall) Fix() string {
	if f.Promised+f.Host > f.Total {
		return "stop the processes outside pods, or reserve what they use in the NodeConfig and create the claim's pod again"
	}
	return "move one of those pods to another node, or create the claim's pod again"
}

// Offerable returns the bytes of hugepages that claims can have in all, for each pool of which others have a part. That
// part is what the host and the pods use, and what is requested by the pods that may use no other NUMA node. The result
// is never below what is promised, because the scheduler allocates nothing from a device that is overcommitted.
func (s Scene) Offerable() map[int]hugepage.Amounts {
	offerable := map[int]hugepage.Amounts{}
	for id, total := range s.Total {
		set := mask.Of(id)
		for kind, bytes := range total {
			taken := s.Host[id][kind]
			for i := range s.Pods {
				taken += s.Pods[i].takesFromOffer(&set, kind)
			}
			if kind != Memory && taken > 0 {
				left := max(bytes-taken, s.promisedOn(&set, kind)) / int64(kind) * int64(kind)
				offerable[id] = offerable[id].Plus(hugepage.Amounts{hugepage.Size(kind): left})
			}
		}
	}
	return offerable
}

// takesFromOffer returns the bytes of one kind that the pod uses on a NUMA node, or can get nowhere else. The holder of
// a claim that spans NUMA nodes is expected to spread its pages as it claimed them.
func (p *Pod) takesFromOffer(numaNode *mask.Set, kind Kind) int64 {
	var certain int64
	if p.Mems == *numaNode {
		certain = max(0, p.Request[kind]-p.Credit.on(numaNode, kind))
	}
	if len(p.Bound) == 1 {
		certain += p.Bound.on(numaNode, kind)
	}
	return max(certain, p.Used.on(numaNode, kind))
}
