package convert

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// seatInitContainers lends each init container CPUs of the containers that start
// after it. Where those are too few, the set "init" makes up for them. In a pod
// with a budget that set is cut from the shared CPUs, and kept from the sidecars
// that would disturb its init containers.
func (p *plan) seatInitContainers(own map[string]*cpuSet, shared *cpuSet) {
	extra := &cpuSet{name: initRequest, users: slices.Clone(shared.users), keepsLimit: shared.keepsLimit}
	var sharingSidecars []string
	for i := range p.spec.InitContainers {
		c := &p.spec.InitContainers[i]
		if isSidecar(c) && own[c.Name] == nil {
			sharingSidecars = append(sharingSidecars, c.Name)
		}
		if isSidecar(c) || !slices.Contains(p.members, c.Name) {
			continue
		}
		apps, sidecars := setsOf(own, p.spec.Containers), setsOf(own, p.spec.InitContainers[i:])
		need := c.Resources.Requests.Cpu().Value()
		var seats []*cpuSet
		switch {
		case ownCPUs(c) > 0 && total(apps) >= need:
			seats = enough(apps, need)
		case ownCPUs(c) == 0 || hasBudget(p.spec) && len(sharingSidecars) == 0:
			seats = slices.Concat(apps, []*cpuSet{shared, extra}, enough(sidecars, need-total(apps)-shared.cpus))
		default:
			seats = slices.Concat(apps, enough(sidecars, need-total(apps)))
			if short := need - total(seats); short > 0 {
				extra.cpus = max(extra.cpus, short)
				extra.users = slices.DeleteFunc(extra.users, func(name string) bool { return slices.Contains(sharingSidecars, name) })
				seats = append(seats, extra)
			}
		}
		for _, seat := range seats {
			seat.users = append(seat.users, c.Name)
		}
		if ownCPUs(c) == 0 {
			// The CPUs that it borrows would lift its limit.
			p.holdLimit(c, corev1.ResourceCPU)
		}
	}
	if hasBudget(p.spec) {
		shared.cpus -= extra.cpus
	}
	p.sets = append(p.sets, shared, extra)
}

func setsOf(own map[string]*cpuSet, containers []corev1.Container) []*cpuSet {
	var sets []*cpuSet
	for _, c := range containers {
		if s := own[c.Name]; s != nil {
			sets = append(sets, s)
		}
	}
	return sets
}

// enough returns few sets that have the CPUs together, or else all of them.
func enough(sets []*cpuSet, cpus int64) []*cpuSet {
	left := slices.SortedStableFunc(slices.Values(sets), func(a, b *cpuSet) int { return cmp.Compare(a.cpus, b.cpus) })
	var taken []*cpuSet
	for cpus > 0 && len(left) > 0 {
		i := slices.IndexFunc(left, func(s *cpuSet) bool { return s.cpus >= cpus })
		if i < 0 {
			i = len(left) - 1
		}
		taken, cpus = append(taken, left[i]), cpus-left[i].cpus
		left = slices.Delete(left, i, i+1)
	}
	return taken
}
