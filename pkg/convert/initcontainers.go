package convert

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// lendToInitContainers decides on which CPUs each init container runs. An init container ends before the later
// containers start, so it can run on their CPUs.
//
// The first argument has, by container name, the [cpuSet] of each sidecar or regular container that has CPUs to itself.
// The second argument is the shared set. In a pod with pod-level resources, the sidecars and regular containers without
// CPUs of their own run on the shared set.
//
// If an init container needs more CPUs than the later containers can lend, an extra set named "init" provides the
// difference. In a pod with pod-level resources, the extra set's CPUs are taken from the shared set, so the containers
// on the shared set run on the extra set too. However, a sidecar is kept off the extra set if it would be running while
// an init container needs that set to itself.
//
// Finally, lendToInitContainers appends the shared set and the extra set to p.sets.
func (p *plan) lendToInitContainers(own map[string]*cpuSet, shared *cpuSet) {
	extra := &cpuSet{name: initRequest, users: slices.Clone(shared.users), keepsLimit: shared.keepsLimit}
	var sharingSidecars []string
	for i := range p.spec.InitContainers {
		c := &p.spec.InitContainers[i]
		if isSidecar(c) && own[c.Name] == nil {
			sharingSidecars = append(sharingSidecars, c.Name)
		}
		if isSidecar(c) || !slices.Contains(p.members, c.Name) || slices.Contains(p.sharers, c.Name) {
			continue
		}
		apps, sidecars := setsOf(own, p.spec.Containers), setsOf(own, p.spec.InitContainers[i:])
		need := c.Resources.Requests.Cpu().Value()
		mayUseShared := ownCPUs(c) == 0 || hasBudget(p.spec) && len(sharingSidecars) == 0
		var borrowed []*cpuSet
		switch {
		case ownCPUs(c) > 0 && total(apps) >= need:
			borrowed = cover(apps, need)
		case mayUseShared:
			borrowed = slices.Concat(apps, []*cpuSet{shared, extra}, cover(sidecars, need-total(apps)-shared.cpus))
		default:
			borrowed = slices.Concat(apps, cover(sidecars, need-total(apps)))
			if short := need - total(borrowed); short > 0 {
				extra.cpus = max(extra.cpus, short)
				isSharingSidecar := func(name string) bool { return slices.Contains(sharingSidecars, name) }
				extra.users = slices.DeleteFunc(extra.users, isSharingSidecar)
				borrowed = append(borrowed, extra)
			}
		}
		for _, s := range borrowed {
			s.users = append(s.users, c.Name)
		}
		if ownCPUs(c) == 0 {
			// This init container did not ask for CPUs to itself, and only runs on the exclusive CPUs of other containers. The
			// driver normally lifts the CPU limit of a container on exclusive CPUs. Put the limit into the ClaimConfig, so that
			// the driver enforces it instead.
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

// cover picks some of the given sets, which together have at least the given number of CPUs, for an init container to
// run on. It takes the smallest set that has all the CPUs still needed. If no set has that many, it takes the largest
// set and repeats. If all sets together have too few CPUs, it returns them all.
func cover(sets []*cpuSet, cpus int64) []*cpuSet {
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
