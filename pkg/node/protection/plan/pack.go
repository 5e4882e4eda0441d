package plan

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// maxSteps limits one search for homes, because bin packing can take exponential time. The pods count as not fitting if
// the search is cut short.
const maxSteps = 5000

// pack sets the NUMA nodes of the given pods so that they fit around the promises on the guarded NUMA nodes, and beside
// the settled pods, which stay as they are. If it finds no way, it changes nothing and returns false. It always
// succeeds if there is only one group of NUMA nodes.
func (s Scene) pack(pods, settled []*Pod, guarded mask.Set) bool {
	groups := s.groups(guarded)
	if len(groups) == 1 {
		for _, pod := range pods {
			pod.Mems = groups[0]
		}
		return true
	}
	for _, c := range []caution{moving, bare} {
		p := s.newPacking(pods, settled, groups, guarded, c)
		// The first order moves the fewest pages. The second finds a way more often.
		for _, order := range []func(a, b *item) int{costliestFirst, largestFirst} {
			slices.SortStableFunc(p.items, order)
			if p.steps = 0; p.findHomes(p.items) {
				slices.SortStableFunc(p.items, costliestFirst)
				p.spread(s.All())
				return true
			}
		}
	}
	return false
}

// packing is one attempt to give each pod a home: a group of NUMA nodes in which all that the pod needs is sure to be
// free. Amounts are indexed like the result of [Scene.kinds].
type packing struct {
	bins  []*bin
	items []*item
	steps int
}

// bin is a group of NUMA nodes.
type bin struct {
	set mask.Set
	// free is the room that is left after the pods whose home this is.
	free []int64
	// strict has the kinds of which pods must not be able to take more than is free.
	strict []bool
}

// item is a pod that is being packed.
type item struct {
	pod *Pod
	// options has an element for each bin, in the order of the pod's preference.
	options []option
	home    option
	// size is the pod's need of all kinds together.
	size int64
}

// option is a bin as one pod sees it.
type option struct {
	*bin
	// takes is the room that the pod takes in the bin.
	takes []int64
	// isCurrent says that the pod may use the bin now, and isLocal that its exclusive CPUs are there.
	isCurrent, isLocal bool
	resident           int64
}

func (s Scene) newPacking(pods, settled []*Pod, groups []mask.Set, guarded mask.Set, c caution) *packing {
	p, kinds := &packing{}, s.kinds()
	for _, group := range groups {
		b := &bin{set: group}
		for _, kind := range kinds {
			free := s.room(&group, kind, c)
			for _, pod := range settled {
				free -= pod.load(&group, kind)
			}
			b.free, b.strict = append(b.free, free), append(b.strict, guarded.Overlaps(group) && s.promisedOn(&group, kind) > 0)
		}
		p.bins = append(p.bins, b)
	}
	for _, pod := range pods {
		it := &item{pod: pod}
		for _, b := range p.bins {
			o := option{
				bin: b, isCurrent: pod.Mems.Overlaps(b.set), isLocal: pod.Local.Overlaps(b.set), resident: pod.resident(&b.set),
			}
			// Pages that the pod still has on NUMA nodes that it has left are ones that the kernel cannot migrate. They take
			// room there wherever the pod goes.
			left := b.set.Minus(pod.Mems)
			for k, kind := range kinds {
				stranded := pod.Used.on(&left, kind)
				if slices.Contains(pod.Unmovable, kind) {
					stranded = pod.Used.on(&b.set, kind)
				}
				b.free[k] -= stranded
				o.takes = append(o.takes, max(0, pod.need(kind)-pod.Credit.on(&b.set, kind)-stranded))
			}
			it.options = append(it.options, o)
		}
		for _, kind := range kinds {
			it.size += pod.need(kind)
		}
		slices.SortStableFunc(it.options, byPreference)
		p.items = append(p.items, it)
	}
	return p
}

// byPreference sorts first the bin that it would cost a pod the most to lose.
func byPreference(a, b option) int {
	return cmp.Or(trueFirst(a.isCurrent, b.isCurrent), trueFirst(a.isLocal, b.isLocal),
		cmp.Compare(b.resident, a.resident))
}

func costliestFirst(a, b *item) int { return byPreference(a.options[0], b.options[0]) }

func largestFirst(a, b *item) int { return cmp.Compare(b.size, a.size) }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// findHomes gives each of the items a home, by a depth-first search. If it fails, the bins are as they were.
func (p *packing) findHomes(items []*item) bool {
	if len(items) == 0 {
		return true
	}
	for _, o := range items[0].options {
		if p.steps++; p.steps > maxSteps || !o.fits(o.free, nil) {
			continue
		}
		items[0].home = o
		if o.takeFrom(o.free, 1); p.findHomes(items[1:]) {
			return true
		}
		o.takeFrom(o.free, -1)
	}
	return false
}

// fits reports whether the pod finds room in the given amounts. If only is not nil, it marks the kinds that count.
func (o option) fits(free []int64, only []bool) bool {
	for k, takes := range o.takes {
		if takes > 0 && takes > free[k] && (only == nil || only[k]) {
			return false
		}
	}
	return true
}

func (o option) takeFrom(free []int64, times int64) {
	for k, takes := range o.takes {
		free[k] -= times * takes
	}
}

// spread gives each pod its home, and those of its present bins in which it harms nobody. A pod that keeps all NUMA
// nodes needs no home, because the scheduler has made sure that the node has room for it. Any other pod depends on its
// home, which becomes strict. That can confine more pods, so spread repeats until no bin becomes stricter.
func (p *packing) spread(all mask.Set) {
	for stricter := true; stricter; {
		stricter = false
		free := map[*bin][]int64{}
		for _, b := range p.bins {
			free[b] = slices.Clone(b.free)
		}
		for _, it := range p.items {
			it.pod.Mems = it.home.set
			for _, o := range it.options {
				if o.bin != it.home.bin && o.isCurrent && o.fits(free[o.bin], o.strict) {
					o.takeFrom(free[o.bin], 1)
					it.pod.Mems = it.pod.Mems.Union(o.set)
				}
			}
			for k, takes := range it.home.takes {
				if takes > 0 && it.pod.Mems != all && !it.home.strict[k] {
					it.home.strict[k], stricter = true, true
				}
			}
		}
	}
}
