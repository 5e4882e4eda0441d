package policy

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// These constants say when a reclaimed pod is evicted.
const (
	// evictPressure is the minimum memory pressure (PSI) at which the machine can count as short of memory.
	evictPressure = 0.1
	// The machine counts as short of memory only if less than the fraction evictAvailable of its memory is available.
	// Pressure alone could come from a pod at its own memory limit, and evicting another pod would not help that pod.
	evictAvailable = 0.1
	// A pod is evicted once the shortage has lasted for evictAfter periods in a row.
	evictAfter = 6
	// evictPause is the minimum number of periods between evictions. It gives the evicted pod time to free its memory.
	evictPause = 12
)

// shortage is what the policy remembers about a shortage of memory on the whole machine.
type shortage struct {
	// lasted counts the periods in a row with a shortage.
	lasted int
	// pause counts down the periods until another eviction is allowed.
	pause int
	// evict is true if the latest period calls for an eviction.
	evict bool
}

func (s shortage) next(sample Sample) shortage {
	s.pause = max(0, s.pause-1)
	if s.lasted++; sample.MemoryPressure < evictPressure || sample.MemoryAvailable >= evictAvailable {
		s.lasted = 0
	}
	if s.evict = s.lasted >= evictAfter && s.pause == 0; s.evict {
		s.pause = evictPause
	}
	return s
}

// These constants govern protectMemory. A NUMA node's slack is the memory that would still be available if claims used
// all that they were promised, and a margin is 4% of its memory. The NUMA node is closed when its slack falls below one
// margin. It is opened only when it would have two margins, so that it does not flap.
const (
	// marginsPerNode makes a margin 1/25, or 4%, of a NUMA node's memory. The thresholds for closing and opening the
	// NUMA node are counted in margins.
	marginsPerNode = 25
	// A NUMA node is closed after closeAfter periods in a row with too little memory to spare.
	closeAfter = 2
	// A closed NUMA node is opened after openAfter periods in a row with enough memory to spare even if the ordinary pods
	// came back. Opening is slower than closing because a NUMA node that is opened too soon must be closed again, and
	// closing makes the kernel migrate the ordinary pods' pages.
	openAfter = 12
	// After any NUMA node is opened or closed, no other is closed for settlePeriods, while the kernel migrates pages.
	settlePeriods = 6
)

// slack returns the bytes that would still be available if claims used all the memory that they were promised. It is
// negative if the promises cannot be kept.
func (m Memory) slack() int64 { return m.Available - m.Unused }

func (m Memory) margin() int64 { return m.Total / marginsPerNode }

// protection is what the policy remembers for protectMemory.
type protection struct {
	nodes map[int]nodeHistory // by NUMA node
	// closed is the set of closed NUMA nodes. It is copied into the [Decision].
	closed mask.Set
	// exposed is the set of NUMA nodes that are short of memory but must stay open, because no other NUMA node has room
	// for their ordinary pods. It is copied into the [Decision].
	exposed mask.Set
	// settling counts down the periods until another NUMA node may be closed. The pause lets the kernel migrate pages.
	settling int
}

// nodeHistory is what the policy remembers about the memory of one NUMA node.
type nodeHistory struct {
	// streak counts the periods in a row that call for a change: those in which the NUMA node was open and short of
	// memory, or was closed and had enough memory to be opened.
	streak int
	// displaced is the bytes that ordinary pods had on the NUMA node when it was closed.
	displaced int64
}

// next decides which NUMA nodes are closed, given the latest memory use of each. A NUMA node that is short of memory is
// closed only if the other open NUMA nodes have room for the memory that ordinary pods use on it. Each of those NUMA
// nodes must keep a [Memory.slack] of two margins (8% of its memory). If there is no such room, the NUMA node stays
// open, and is listed in [Decision.Exposed].
func (p protection) next(nodes map[int]Memory) protection {
	next := protection{nodes: map[int]nodeHistory{}, settling: max(0, p.settling-1)}
	var ordinary int64
	for id, m := range nodes {
		ordinary += m.Ordinary
		if m.Closed {
			next.closed.Add(id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(nodes)) {
		m := nodes[id]
		h, known := p.nodes[id]
		if !known {
			// If the NUMA node was closed before the policy started, it is unknown how much memory ordinary pods had there.
			// Assume that all of their memory would move there if it were opened.
			h.displaced = math.MaxInt64
		}
		// A closed NUMA node may have memory to spare only because ordinary pods have left it. So it has enough memory to be
		// opened only if it would still have 8% of its memory to spare after those pods came back. Assume that they would
		// bring back as much memory as they had there when it was closed, but no more than they now use on the whole machine.
		plenty := m.Promised == 0 || m.slack()+m.Ordinary-min(h.displaced, ordinary) >= 2*m.margin()
		// A NUMA node that was short of memory but could not be closed counts as short until it has 8% of its memory to
		// spare, so that its warning does not come and go.
		short := m.Unused > 0 && (m.slack() < m.margin() || p.exposed.Has(id) && m.slack() < 2*m.margin())
		wantsChange := m.Closed && plenty || !m.Closed && short
		if h.streak++; !wantsChange {
			h.streak = 0
		}

		switch {
		case m.Closed && h.streak >= openAfter:
			next.closed.Remove(id)
			h, next.settling = nodeHistory{}, settlePeriods
		case m.Closed || h.streak < closeAfter:
		case room(nodes, next.closed.Union(mask.Of(id)), 2) <= m.Ordinary:
			next.exposed.Add(id)
		case next.settling == 0:
			next.closed.Add(id)
			h, next.settling = nodeHistory{displaced: m.Ordinary}, settlePeriods
		}
		next.nodes[id] = h
	}

	// If no open NUMA node has half a margin (2% of its memory) to spare, ordinary pods are about to be OOM-killed
	// although the machine has free memory. The closed NUMA node with the most to spare is then opened at once.
	if !next.closed.IsZero() && room(nodes, next.closed, 0.5) <= 0 {
		roomiest := slices.MaxFunc(slices.Collect(next.closed.All()), func(a, b int) int {
			return cmp.Compare(nodes[a].slack(), nodes[b].slack())
		})
		next.closed.Remove(roomiest)
		next.nodes[roomiest], next.settling = nodeHistory{}, settlePeriods
	}
	return next
}

// room returns how many more bytes the open NUMA nodes can take, which are those that are not in the "closed" set. Each
// open NUMA node must keep a [Memory.slack] of the given number of margins, where a margin is 4% of its memory.
func room(nodes map[int]Memory, closed mask.Set, margins float64) (bytes int64) {
	for id, m := range nodes {
		if !closed.Has(id) {
			bytes += max(0, m.slack()-int64(margins*float64(m.margin())))
		}
	}
	return bytes
}
