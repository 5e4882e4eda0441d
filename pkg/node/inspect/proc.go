package inspect

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// scanPause is the time between two looks at all threads. /proc has only the CPU on which a thread last ran, so a
// thread that comes and goes within that time is missed.
const scanPause = 100 * time.Millisecond

// These bits of a thread's flags mark a thread of the kernel, and one whose CPUs only the kernel may choose.
const (
	flagKernel        = 0x00200000
	flagNoSetAffinity = 0x04000000
)

// hostProc is the host's /proc. A nil hostProc sees nothing.
type hostProc struct {
	fs       procfs.FS
	kthreadd procfs.Proc
}

// openProc fails unless the /proc below hostRoot shows every thread of the machine. It does if it shows the kernel's.
func openProc(hostRoot string) (*hostProc, error) {
	if fs, err := procfs.NewFS(filepath.Join(hostRoot, "proc")); err == nil {
		if kthreadd, err := fs.Proc(2); err == nil {
			if name, _ := kthreadd.Comm(); name == "kthreadd" {
				return &hostProc{fs: fs, kthreadd: kthreadd}, nil
			}
		}
	}
	return nil, errors.New("the host's processes are not visible; set the chart's quiet.enabled, " +
		"or run this command on the node")
}

// ticks returns how many timer interrupts each CPU has had.
func (p *hostProc) ticks() (map[int]uint64, error) {
	if p == nil {
		return nil, nil
	}
	interrupts, err := p.kthreadd.Interrupts()
	if err != nil {
		return nil, err
	}
	// The columns are those of the online CPUs.
	stat, err := p.fs.Stat()
	online, counts := slices.Sorted(maps.Keys(stat.CPU)), interrupts["LOC"].Values
	if err != nil || len(counts) != len(online) {
		return nil, errors.Join(err, errors.New("/proc/interrupts has no row LOC for all CPUs, which only x86 has"))
	}
	ticks := map[int]uint64{}
	for i, cpu := range online {
		ticks[int(cpu)], _ = strconv.ParseUint(counts[i], 10, 64)
	}
	return ticks, nil
}

// visit stands for the threads of one name and cgroup on one watched CPU.
type visit struct {
	name, cgroup string
	kind         ThreadKind
	cpu          int
}

// sighting is a thread whose last CPU is a watched one.
type sighting struct {
	visit
	sched procfs.ProcSchedstat
}

// watchThreads returns the threads that run on the given CPUs within the given time, and how often they are known to
// have been given the CPU. It fails only if ctx ends.
func (p *hostProc) watchThreads(ctx context.Context, cpus mask.Set, duration time.Duration) (map[visit]uint64, error) {
	runs, last := map[visit]uint64{}, p.scan(cpus)
	for end := time.Now().Add(duration); time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(scanPause):
		}
		now := p.scan(cpus)
		addRuns(runs, last, now)
		last = now
	}
	return runs, nil
}

// scan returns, by their ids, the threads that last ran on one of the given CPUs.
func (p *hostProc) scan(cpus mask.Set) map[int]sighting {
	seen := map[int]sighting{}
	for thread, stat := range p.threads {
		if !cpus.Has(int(stat.Processor)) {
			continue
		}
		sched, _ := thread.Schedstat() // If the kernel has none, only a thread's arrival is noticed.
		if cgroup, err := cgroupOf(thread); err == nil {
			seen[thread.PID] = sighting{visit{stat.Comm, cgroup, kindOf(stat), int(stat.Processor)}, sched}
		}
	}
	return seen
}

// addRuns adds how often each thread is known to have run on its CPU between two scans.
func addRuns(runs map[visit]uint64, earlier, later map[int]sighting) {
	for id, is := range later {
		switch was, wasSeen := earlier[id]; {
		case wasSeen && was == is:
		case !wasSeen || was.cpu != is.cpu || is.sched.RunTimeslices <= was.sched.RunTimeslices:
			runs[is.visit]++
		default:
			runs[is.visit] += is.sched.RunTimeslices - was.sched.RunTimeslices
		}
	}
}

// threads yields every thread of the machine. It passes over those that end meanwhile.
func (p *hostProc) threads(yield func(procfs.Proc, *procfs.ProcStat) bool) {
	if p == nil {
		return
	}
	processes, _ := p.fs.AllProcs()
	for _, process := range processes {
		threads, _ := p.fs.AllThreads(process.PID)
		for _, thread := range threads {
			if stat, err := thread.Stat(); err == nil && !yield(thread, &stat) {
				return
			}
		}
	}
}

// cgroupOf returns a thread's cgroup. In a container, the path is relative to that container's cgroup. cgroupOf fails
// if the thread has ended.
func cgroupOf(thread procfs.Proc) (string, error) {
	groups, err := thread.Cgroups()
	if i := slices.IndexFunc(groups, func(g procfs.Cgroup) bool { return g.HierarchyID == 0 }); i >= 0 {
		return strings.TrimPrefix(filepath.Clean(groups[i].Path), "/"), err
	}
	return "", err
}

func kindOf(stat *procfs.ProcStat) ThreadKind {
	switch {
	case stat.Flags&flagKernel == 0:
		return Process
	case strings.HasPrefix(stat.Comm, "kworker/u"):
		return UnboundWorker
	case stat.Flags&flagNoSetAffinity != 0:
		return BoundKernelThread
	}
	return KernelThread
}
