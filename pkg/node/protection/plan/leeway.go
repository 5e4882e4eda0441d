package plan

import "github.com/dranuma/dranuma/pkg/machine/mask"

// Leeway is the memory that a scene's NUMA nodes can give to newcomers before any pod has to move. With it, most claims
// and pods are admitted in a time that does not depend on the number of pods. It knows nothing of hugepages.
type Leeway struct {
	numaNodes map[int]margin
	// watched are the NUMA nodes on which memory is promised, or on which a confined pod depends.
	watched mask.Set
}

// margin is the leeway of one NUMA node. See [Scene.withstandsBursts] for burst and maxBurst.
type margin struct{ spare, burst, maxBurst int64 }

// Newcomer is the memory of a claim or a pod that a scene does not have yet.
type Newcomer struct {
	// Promised has a claim's bytes by NUMA node.
	Promised map[int]int64
	// Request and Limit are those of a pod that may use all NUMA nodes.
	Request, Limit int64
}

// Leeway returns the scene's leeway.
func (s Scene) Leeway() *Leeway {
	l, all := &Leeway{numaNodes: map[int]margin{}, watched: s.Promised(Memory)}, s.All()
	for id := range s.Total {
		set := mask.Of(id)
		l.numaNodes[id] = margin{spare: s.spare(&set, Memory, moving), burst: s.bursts(&set), maxBurst: s.maxBurst(&set)}
	}
	for i := range s.Pods {
		if s.Pods[i].Mems != all {
			l.watched = l.watched.Union(s.Pods[i].Mems)
		}
	}
	return l
}

// Take deducts a newcomer's memory. It reports whether there was enough, so that [Scene.Next] would move no pod for it.
func (l *Leeway) Take(n Newcomer) (fits bool) {
	fits = len(l.numaNodes) > 0
	for id, m := range l.numaNodes {
		if n.Promised[id] > 0 {
			l.watched.Add(id)
		}
		m.spare -= n.Promised[id] + n.Request
		m.burst = min(m.maxBurst, m.burst+min(m.maxBurst, max(0, n.Limit-n.Request)))
		isAffected := n.Promised[id]+n.Request > 0 || n.Limit > 0
		if l.numaNodes[id] = m; isAffected && l.watched.Has(id) && m.spare < m.burst {
			fits = false
		}
	}
	return fits
}
