package sample

import (
	"time"

	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/policy"
)

// Since returns what happened between an earlier reading and this one, taking the
// scene to have been this one's throughout. It reports false if the earlier one is
// nil or did not cover the CPUs.
func (r *Reading) Since(earlier *Reading) (policy.Sample, bool) {
	if earlier == nil || earlier.cpus == nil && r.cpus != nil || !r.at.After(earlier.at) {
		return policy.Sample{}, false
	}
	span := span{from: earlier, to: r, elapsed: r.at.Sub(earlier.at)}
	s := policy.Sample{Elapsed: span.elapsed, Memory: r.memory, MemoryAvailable: r.available}
	for path, stall := range r.memoryStalls {
		if before, ok := earlier.memoryStalls[path]; ok {
			s.MemoryPressure = max(s.MemoryPressure, min(1, span.rate(stall-before)))
		}
	}
	if r.cpus != nil {
		loads := span.loads()
		s.CPUs = span.numaNodes(loads)
		s.Pools = span.pools(loads, s.CPUs)
	}
	return s, true
}

// span is the time between two readings.
type span struct {
	from, to *Reading
	elapsed  time.Duration
}

// load is what a container did in a span.
type load struct {
	holds         grant.Resources
	use, pressure float64
}

func (s span) rate(d time.Duration) float64 { return max(0, float64(d)/float64(s.elapsed)) }

// busy returns how many of the CPUs were not idle.
func (s span) busy(cpus mask.Set) (sum float64) {
	for cpu := range cpus.All() {
		from, known := s.from.cpus[cpu]
		if to := s.to.cpus[cpu]; known && to.total > from.total {
			// The kernel's count of iowait can run backwards.
			sum += 1 - min(1, max(0, float64(to.idle-from.idle)/float64(to.total-from.total)))
		}
	}
	return sum
}

func (s span) loads() []load {
	var loads []load
	for path := range s.to.containers {
		to := s.to.containers[path]
		from, known := s.from.containers[path]
		// Holders are always read, so a new one has just started from zero.
		if !known && !to.holder {
			continue
		}
		// A container that used up its quota has had all that it may, however long it
		// waited for it.
		throttled := max(to.own.since(from.own), to.pod.since(from.pod))
		loads = append(loads, load{holds: to.holds, use: s.rate(to.usage - from.usage), pressure: min(1, s.rate(to.stall-from.stall)) * (1 - throttled)})
	}
	return loads
}

// since returns the part of the quota's periods in which it ran out.
func (t throttling) since(earlier throttling) float64 {
	return min(1, max(0, float64(t.throttled-earlier.throttled)/float64(max(1, t.periods-earlier.periods))))
}

func (s span) numaNodes(loads []load) map[int]policy.CPUs {
	scene := &s.to.scene
	nodes := map[int]policy.CPUs{}
	for i := range scene.Stock.Machine.NUMANodes {
		numaNode := &scene.Stock.Machine.NUMANodes[i]
		cpus := numaNode.CPUs.Intersect(scene.unheld())
		if cpus.IsZero() {
			continue
		}
		var c policy.CPUs
		for j := range loads {
			l := &loads[j]
			if len(l.holds.Fractions) == 0 && cpus.Overlaps(scene.Node.Unclaimed) {
				c.Pressure = max(c.Pressure, l.pressure)
			}
			for k := range l.holds.Fractions {
				switch f := &l.holds.Fractions[k]; {
				case f.NUMANode != numaNode.ID:
				case l.holds.OnlyReclaimed():
					c.Claimed += float64(f.MilliCPU) / 1000
					c.Reclaimed += l.use * float64(f.MilliCPU) / float64(l.holds.Reclaimed())
				case !f.Reclaimed:
					c.Pressure = max(c.Pressure, l.pressure)
				}
			}
		}
		busy := s.busy(cpus)
		c.Count, c.Idle, c.Reclaimed = cpus.Len(), float64(cpus.Len())-busy, min(c.Reclaimed, busy)
		nodes[numaNode.ID] = c
	}
	return nodes
}

func (s span) pools(loads []load, numaNodes map[int]policy.CPUs) map[string]policy.Pool {
	scene := &s.to.scene
	pools := map[string]policy.Pool{}
	for _, device := range scene.Stock.Pools() {
		cpus := scene.Node.Pools[device.Name]
		p := policy.Pool{Floor: cpus.Floor.Len(), Size: cpus.CPUs.Len(), Max: max(device.MaxCPUs, cpus.Floor.Len())}
		busy, members := s.busy(cpus.CPUs), 0
		for i := range loads {
			l := &loads[i]
			all := scene.poolCPUs(l.holds)
			if !all.Overlaps(cpus.CPUs) {
				continue
			}
			members++
			p.Pressure = max(p.Pressure, l.pressure)
			// The kernel does not count a cgroup's time by CPU. What the member's exclusive
			// CPUs did was its own, and the rest is split as its pools were busy.
			if busy > 0 {
				p.Use += max(0, l.use-s.busy(l.holds.CPUs)) * busy / s.busy(all)
			}
		}
		if members > 0 {
			// Interrupts, the hypervisor and processes outside pods take room as well.
			p.Use = min(busy, max(p.Use, busy-numaNodes[device.NUMANode].Reclaimed))
		}
		pools[device.Name] = p
	}
	return pools
}

// poolCPUs returns the present CPUs of the pools of which fractions are held.
func (s Scene) poolCPUs(holds grant.Resources) (cpus mask.Set) {
	for i := range holds.Fractions {
		cpus = cpus.Union(s.Node.Pools[holds.Fractions[i].Device].CPUs)
	}
	return cpus
}
