// Package inspect finds out what each holder really has, and what disturbs it. It implements "dranuma inspect", and the
// daemon's metrics about holders. It changes nothing, and works whether or not the daemon is running.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/irq"
	"github.com/dranuma/dranuma/pkg/node/qos/sample"
	"github.com/dranuma/dranuma/pkg/pinning"
)

// ErrNoHolder means that no container of the named pod runs with a claim on this node.
var ErrNoHolder = errors.New("no such pod runs with a claim on this node")

// Options say what [Observe] looks at.
type Options struct {
	HostRoot string
	Host     pinning.Host
	// Pod is NAME or NAMESPACE/NAME, or empty for all pods.
	Pod string
	// Duration is how long interrupts and threads are watched.
	Duration time.Duration
}

// Observe watches the running holders for opts.Duration, and reports on each.
func Observe(ctx context.Context, opts Options) (Report, error) {
	m, err := machine.Read(opts.HostRoot)
	if err != nil {
		return Report{}, fmt.Errorf("%w; point --host-root at a directory that holds sys and proc", err)
	}
	if _, err := opts.Host.Roster.NodeState(); err != nil {
		return Report{}, fmt.Errorf("%w; run this in the daemon's pod, or point --run-dir at its run directory", err)
	}
	report := Report{Holders: []Holder{}}
	holders, err := runningHolders(opts.Host)
	report.skip("some pods", err)
	holders = slices.DeleteFunc(holders, func(h holder) bool { return !h.isOf(opts.Pod) })
	if len(holders) == 0 && opts.Pod != "" {
		return Report{}, errors.Join(fmt.Errorf("pod %.320q: %w; without a pod's name, all holders are listed",
			opts.Pod, ErrNoHolder), err)
	} else if len(holders) == 0 {
		return report, nil
	}

	var cpus mask.Set
	before := make([]sample.Contention, len(holders))
	for i := range holders {
		cpus = cpus.Union(holders[i].exclusive())
		before[i], _ = sample.ReadContention(opts.Host.Cgroups, holders[i].Path) // The second reading has any error.
	}
	seen, err := watch(ctx, opts, cpus, &report)
	if err != nil {
		return Report{}, err
	}
	report.Seconds = seen.duration.Seconds()
	tunables := readTunables(opts.HostRoot, cpus)
	for i := range holders {
		f := facts{holder: holders[i], machine: m, seen: seen, tunables: tunables, before: before[i]}
		var memoryErr error
		f.after, err = sample.ReadContention(opts.Host.Cgroups, f.Path)
		f.remote, memoryErr = f.remoteMemory(opts.Host.Cgroups, m)
		if opts.Host.Cgroups.IsEmpty(f.Path) {
			report.skip(f.String(), errors.New("it ended meanwhile"))
			continue
		}
		report.skip("the throttling of "+f.String(), err)
		report.skip("the pages of "+f.String(), memoryErr)
		if err == nil && !f.after.HasPressure {
			report.skip("waiting for a CPU", errors.New("the kernel reports no pressure; boot it with psi=1"))
		}
		report.Holders = append(report.Holders, f.describe())
	}
	return report, nil
}

// activity is what happened on the holders' exclusive CPUs while they were watched.
type activity struct {
	duration   time.Duration
	interrupts irq.Counts
	// names has the name of each interrupt that fired.
	names map[int]string
	// ticks has the timer interrupts of each CPU. It is nil if they could not be read.
	ticks   map[int]uint64
	threads map[visit]uint64
}

// watch counts interrupts and threads on the given CPUs. What it cannot see goes into the report as skipped.
func watch(ctx context.Context, opts Options, cpus mask.Set, report *Report) (activity, error) {
	began := time.Now()
	interrupts, interruptsErr := irq.Count(opts.HostRoot, cpus)
	report.skip("device interrupts", interruptsErr)
	proc, err := openProc(opts.HostRoot)
	report.skip("foreign threads and timer ticks", err)
	ticks, err := proc.ticks()
	report.skip("timer ticks", err)

	seen := activity{names: map[int]string{}}
	if seen.threads, err = proc.watchThreads(ctx, cpus, opts.Duration); err != nil {
		return activity{}, err
	}
	if later, _ := proc.ticks(); ticks != nil && later != nil {
		for cpu := range later {
			later[cpu] -= ticks[cpu]
		}
		seen.ticks = later
	}
	later, _ := irq.Count(opts.HostRoot, cpus) // An error was reported above.
	seen.interrupts, seen.duration = later.Since(interrupts), time.Since(began)
	for line := range seen.interrupts {
		seen.names[line.ID] = irq.Name(opts.HostRoot, line.ID)
	}
	return seen, nil
}
