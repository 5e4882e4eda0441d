package inspect

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/node/qos/sample"
)

// facts are everything that was read about one holder. Their methods do no I/O.
type facts struct {
	holder
	machine       *machine.Machine
	seen          activity
	tunables      tunables
	before, after sample.Contention
	// remote has the holder's bytes on each remote NUMA node.
	remote map[int]int64
}

func (f *facts) describe() Holder {
	h := Holder{
		Namespace: f.namespace, Pod: f.pod, Container: f.Container,
		CPUs: f.exclusive(), EffectiveCPUs: f.Effective.CPUs, EffectiveMems: f.Effective.Mems,
		Partition: string(f.partition), RemoteBytes: total(f.remote),
		ThrottledSeconds: max(0, f.after.Throttled-f.before.Throttled).Seconds(),
		WaitedSeconds:    max(0, f.after.Waited-f.before.Waited).Seconds(),
		Interrupts:       f.interrupts(), Threads: f.foreignThreads(),
	}
	if f.seen.ticks != nil && !h.CPUs.IsZero() {
		h.TimerTicks = new(uint64)
		for cpu := range h.CPUs.All() {
			*h.TimerTicks += f.seen.ticks[cpu]
		}
	}
	h.Findings = f.findings(&h)
	return h
}

func (f *facts) interrupts() []Interrupt {
	counts, cpus := map[int]uint64{}, f.exclusive()
	for line, n := range f.seen.interrupts {
		if cpus.Has(line.CPU) {
			counts[line.ID] += n
		}
	}
	all := []Interrupt{}
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		all = append(all, Interrupt{IRQ: id, Name: f.seen.names[id], Count: counts[id]})
	}
	slices.SortStableFunc(all, func(a, b Interrupt) int { return cmp.Compare(b.Count, a.Count) })
	return all
}

func (f *facts) foreignThreads() []Thread {
	runs, cpus := map[Thread]uint64{}, f.exclusive()
	for v, n := range f.seen.threads {
		// The name of a container's cgroup has the container's id, so no other cgroup has that name.
		if isOwn := slices.Contains(strings.Split(v.cgroup, "/"), path.Base(f.Path)); cpus.Has(v.cpu) && !isOwn {
			runs[Thread{Name: v.name, Kind: v.kind, Cgroup: v.cgroup}] += n
		}
	}
	all := []Thread{}
	for thread, n := range runs {
		thread.Runs = n
		all = append(all, thread)
	}
	slices.SortFunc(all, func(a, b Thread) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cgroup, b.Cgroup))
	})
	return all
}
