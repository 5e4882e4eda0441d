package sample

import (
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/qos/policy"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// Since returns the node's CPU and memory use between an earlier [Reading] and r. It assumes that the claims and pods
// in r existed for all that time. It returns false if the two Readings cannot be compared. That is so if one of them is
// nil, if the given Reading is not older than r, or if only r has CPU counters.
func (r *Reading) Since(earlier *Reading) (policy.Sample, bool) {
	if r == nil || earlier == nil {
		return policy.Sample{}, false
	}
	newCPUCounters := earlier.cpus == nil && r.cpus != nil
	if newCPUCounters || !r.at.After(earlier.at) {
		return policy.Sample{}, false
	}
	span := span{from: earlier, to: r}
	s := policy.Sample{Elapsed: r.at.Sub(earlier.at), MemoryAvailable: r.available}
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

// span is the time between two [Reading] values of the kernel's counters.
type span struct{ from, to *Reading }

// load is the CPU time that one container used during a span, in CPUs, and the CPU pressure that it was under.
type load struct {
	holds         grant.Resources
	use, pressure float64
}

// rate turns CPU time or stall time that was counted during the span into an average: 10s of CPU time in a span of 5s
// gives 2. It returns 0 if d is negative.
func (s span) rate(d time.Duration) float64 {
	return max(0, float64(d)/float64(s.to.at.Sub(s.from.at)))
}

// busy returns the CPU time that was used on the given CPUs during the span, in CPUs.
func (s span) busy(cpus mask.Set) (sum float64) {
	for cpu := range cpus.All() {
		from, known := s.from.cpus[cpu]
		if to := s.to.cpus[cpu]; known && to.total > from.total {
			// The idle fraction is clamped, because the kernel's iowait counter can decrease.
			sum += 1 - min(1, max(0, float64(to.idle-from.idle)/float64(to.total-from.total)))
		}
	}
	return sum
}

// loads returns the CPU use and CPU pressure of each container whose counters are known for the whole span.
func (s span) loads() (loads []load) {
	for path, to := range s.to.containers {
		from, known := s.from.containers[path]
		// Pool members and reclaimed containers are read in every period. If the earlier Reading lacks such a container, the
		// container started during the span, with its counters at zero. Other containers are not read in every period. If the
		// earlier Reading lacks one of those, its use during the span is unknown, so skip it.
		if !known && len(to.holds.Fractions) == 0 {
			continue
		}
		// A container that used up its CFS quota would not have run more on emptier CPUs, however long it waited. Its CPU
		// pressure is therefore reduced by the fraction of CFS periods in which the quota ran out.
		throttled := max(to.own.since(from.own), to.pod.since(from.pod))
		pressure := min(1, s.rate(to.stall-from.stall)) * (1 - throttled)
		loads = append(loads, load{holds: to.holds, use: s.rate(to.usage - from.usage), pressure: pressure})
	}
	return loads
}

// since returns the fraction of CFS periods in which the cgroup's CFS quota ran out. It covers the time between the
// given earlier counts and the counts in t.
func (t throttling) since(earlier throttling) float64 {
	return min(1, max(0, float64(t.throttled-earlier.throttled)/float64(max(1, t.periods-earlier.periods))))
}

// numaNodes returns, by NUMA node, how busy its unclaimed CPUs and pool CPUs were during the span. A NUMA
// node with no such CPUs is left out.
func (s span) numaNodes(loads []load) map[int]policy.CPUs {
	node := s.to.Node
	unheld := node.Unclaimed
	for _, pool := range node.Pools {
		unheld = unheld.Union(pool.CPUs)
	}
	nodes := map[int]policy.CPUs{}
	for _, numaNode := range s.to.Placer.Machine.NUMANodes {
		cpus := numaNode.CPUs.Intersect(unheld)
		if cpus.IsZero() {
			continue
		}
		var c policy.CPUs
		c.Ration, c.Rationed = node.Rations[numaNode.ID]
		for _, l := range loads {
			// The kernel does not count pressure by CPU, so an ordinary container's pressure counts on every NUMA node
			// on which the container can run.
			if len(l.holds.Fractions) == 0 && cpus.Overlaps(node.Unclaimed) {
				c.Pressure = max(c.Pressure, l.pressure)
			}
			for _, f := range l.holds.Fractions {
				switch {
				case f.NUMANode != numaNode.ID:
				case l.holds.OnlyReclaimed():
					// If a container has reclaimed time on several NUMA nodes, its CPU use is split among them in proportion
					// to what it claimed on each.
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

// pools returns how large and how busy each pool was during the span, by device name. numaNodes
// is the result of [span.numaNodes].
func (s span) pools(loads []load, numaNodes map[int]policy.CPUs) map[string]policy.PoolLoad {
	pools := map[string]policy.PoolLoad{}
	for _, device := range s.to.Placer.Pools() {
		pool := s.to.Node.Pools[device.Name]
		p := policy.PoolLoad{Floor: pool.Floor.Len(), Size: pool.CPUs.Len(), Max: max(device.MaxCPUs, pool.Floor.Len())}
		busy, hasMember := s.busy(pool.CPUs), false
		for _, l := range loads {
			var all mask.Set // the CPUs of all the pools that the container is in
			for _, f := range l.holds.Fractions {
				all = all.Union(s.to.Node.Pools[f.Device].CPUs)
			}
			if !all.Overlaps(pool.CPUs) {
				continue
			}
			hasMember, p.Pressure = true, max(p.Pressure, l.pressure)
			// The kernel does not count a cgroup's time by CPU, so estimate the container's time in this pool. Take the
			// container's total use, and subtract the busy time of its exclusive CPUs. Then split the rest among the container's
			// pools, in proportion to how busy each pool was.
			if busy > 0 {
				p.Use += max(0, l.use-s.busy(l.holds.CPUs)) * busy / s.busy(all)
			}
		}
		if hasMember {
			// Interrupts, steal time and processes outside pods also take CPU time from the pool's members. So all busy time of
			// the pool's CPUs counts as use, except what reclaimed containers may have used.
			p.Use = min(busy, max(p.Use, busy-numaNodes[device.NUMANode].Reclaimed))
		}
		pools[device.Name] = p
	}
	return pools
}
