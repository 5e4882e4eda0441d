package policy

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dranuma/dranuma/pkg/mask"
)

const (
	// Pressure alone may be a pod at its own limit, which no eviction helps.
	evictPressure  = 0.1
	evictAvailable = 0.1
	// evictAfter periods of both bring an eviction, and evictPause more the next.
	evictAfter = 6
	evictPause = 12
)

// shortage is what is remembered of the machine's memory.
type shortage struct {
	lasted, pause int
	evict         bool
}

func (h shortage) next(s Sample) shortage {
	h.pause = max(0, h.pause-1)
	if h.lasted++; s.MemoryPressure < evictPressure || s.MemoryAvailable >= evictAvailable {
		h.lasted = 0
	}
	if h.evict = h.lasted >= evictAfter && h.pause == 0; h.evict {
		h.pause = evictPause
	}
	return h
}

const (
	// A margin is this part of a NUMA node's memory.
	marginsPerNode = 25
	// closeAfter periods of shortage close a NUMA node, and openAfter of plenty open it.
	closeAfter = 2
	openAfter  = 12
	// settlePeriods pass between a change and the next closing, for pages to move.
	settlePeriods = 6
)

// slack returns what would be left if claims took all that they were promised.
func (m Memory) slack() int64 { return m.Available - m.Unused }

func (m Memory) margin() int64 { return m.Total / marginsPerNode }

// protection is what is remembered of the NUMA nodes' memory.
type protection struct {
	nodes           map[int]guard
	closed, exposed mask.Set
	settling        int
}

// guard is what is remembered of one.
type guard struct {
	// streak counts the periods in a row that spoke for closing it, or for opening it.
	streak int
	// displaced is what ordinary pods had on it when it was closed.
	displaced int64
}

func (p protection) next(nodes map[int]Memory) protection {
	next := protection{nodes: map[int]guard{}, settling: max(0, p.settling-1)}
	var ordinary int64
	for id, m := range nodes {
		ordinary += m.Ordinary
		if m.Closed {
			next.closed.Add(id)
		}
	}
	ids := slices.Sorted(maps.Keys(nodes))
	for _, id := range ids {
		m := nodes[id]
		g, known := p.nodes[id]
		if !known {
			g.displaced = math.MaxInt64
		}
		// Closing has moved pages away. They count as if they were to come back.
		plenty := m.Promised == 0 || m.slack()+m.Ordinary-min(g.displaced, ordinary) >= 2*m.margin()
		short := m.Unused > 0 && (m.slack() < m.margin() || p.exposed.Has(id) && m.slack() < 2*m.margin())
		if g.streak++; m.Closed && !plenty || !m.Closed && !short {
			g.streak = 0
		}

		switch {
		case m.Closed && g.streak >= openAfter:
			next.closed.Remove(id)
			g, next.settling = guard{}, settlePeriods
		case m.Closed || g.streak < closeAfter:
		case room(nodes, next.closed.Union(mask.Of(id)), 2) <= m.Ordinary:
			next.exposed.Add(id)
		case next.settling == 0:
			next.closed.Add(id)
			g, next.settling = guard{displaced: m.Ordinary}, settlePeriods
		}
		next.nodes[id] = g
	}

	// Ordinary pods would be killed for want of memory that the machine has.
	if !next.closed.IsZero() && room(nodes, next.closed, 0.5) <= 0 {
		roomiest := slices.MaxFunc(slices.Collect(next.closed.All()), func(a, b int) int {
			return cmp.Compare(nodes[a].slack(), nodes[b].slack())
		})
		next.closed.Remove(roomiest)
		next.nodes[roomiest], next.settling = guard{}, settlePeriods
	}
	return next
}

// room returns what the open NUMA nodes can take and still have some margins of slack.
func room(nodes map[int]Memory, closed mask.Set, margins float64) (bytes int64) {
	for id, m := range nodes {
		if !closed.Has(id) {
			bytes += max(0, m.slack()-int64(margins*float64(m.margin())))
		}
	}
	return bytes
}
