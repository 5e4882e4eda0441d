package fakenode

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// loadTick is how often a [Load] advances the counters.
const loadTick = 20 * time.Millisecond

// counters returns a new cgroup's statistics files, with nothing counted yet.
func counters() cgroupFiles {
	return cgroupFiles{
		"cpu.stat": cpuStat(0), "cpu.pressure": psi(0),
		"memory.pressure": psi(0), "memory.current": "0", "memory.numa_stat": "anon N0=0",
	}
}

func cpuStat(usage time.Duration) string {
	return fmt.Sprintf("usage_usec %d\nnr_periods 0\nnr_throttled 0", usage.Microseconds())
}

func psi(stall time.Duration) string {
	const averages = "avg10=0.00 avg60=0.00 avg300=0.00"
	return fmt.Sprintf("some %s total=%d\nfull %s total=0", averages, stall.Microseconds(), averages)
}

// procStat returns the text of /proc/stat. It counts in microseconds where the kernel
// counts in hundredths of a second, so that rounding does not distort the short periods
// that tests use.
func procStat(cpus mask.Set, busy map[int]time.Duration, uptime time.Duration) string {
	var lines []string
	for cpu := range cpus.All() {
		lines = append(lines, fmt.Sprintf("cpu%d %d 0 0 %d 0 0 0 0 0 0", cpu, busy[cpu].Microseconds(), (uptime-busy[cpu]).Microseconds()))
	}
	return strings.Join(lines, "\n")
}

// startCounters writes the machine's CPU and memory statistics, as those of an idle
// machine.
func (t *cgroupTree) startCounters() error {
	errs := errors.Join(writeFile(t.root().file("cpu.pressure"), psi(0)+"\n"), t.replace("proc/stat", procStat(t.machine.CPUs, nil, 0)))
	for _, numaNode := range t.machine.NUMANodes {
		if err := t.setMeminfo(nodeMeminfo(numaNode.ID), fmt.Sprintf("Node %d MemFree:", numaNode.ID), numaNode.Memory); !errors.Is(err, os.ErrNotExist) {
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

// SetFreeMemory sets the MemFree of a NUMA node.
func (n *Node) SetFreeMemory(numaNode int, bytes int64) error {
	return n.cgroups.setMeminfo(nodeMeminfo(numaNode), fmt.Sprintf("Node %d MemFree:", numaNode), bytes)
}

// SetAvailableMemory sets the machine's MemAvailable.
func (n *Node) SetAvailableMemory(bytes int64) error {
	return n.cgroups.setMeminfo("proc/meminfo", "MemAvailable:", bytes)
}

func nodeMeminfo(id int) string { return fmt.Sprintf("sys/devices/system/node/node%d/meminfo", id) }

func (t *cgroupTree) setMeminfo(file, key string, bytes int64) error {
	text, err := os.ReadFile(filepath.Join(t.paths.Root, file))
	if err != nil {
		return err
	}
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(text)), "\n"), func(line string) bool { return strings.HasPrefix(line, key) })
	return t.replace(file, strings.Join(append(lines, fmt.Sprintf("%s %d kB", key, bytes>>10)), "\n"))
}

// replace atomically writes a file below the host's root.
func (t *cgroupTree) replace(file, text string) error {
	file = filepath.Join(t.paths.Root, file)
	if err := writeFile(file+".new", text+"\n"); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// Load advances a node's CPU statistics as if containers ran busy threads. The threads
// spread evenly over their container's cpuset, stay within its quota, and share each CPU
// equally. Load ignores weights, and counts no throttling.
type Load struct {
	tree *cgroupTree
	stop chan struct{}
	done chan error

	mu      sync.Mutex
	threads map[*Container]float64
	starved map[Cgroup]time.Time

	uptime       time.Duration
	busy         map[int]time.Duration
	usage, stall map[*Container]time.Duration
}

// StartLoad starts a Load with no threads. A node may have only one, and the caller must
// stop it.
func (n *Node) StartLoad() *Load {
	l := &Load{
		tree: n.cgroups, stop: make(chan struct{}), done: make(chan error),
		threads: map[*Container]float64{}, starved: map[Cgroup]time.Time{},
		busy: map[int]time.Duration{}, usage: map[*Container]time.Duration{}, stall: map[*Container]time.Duration{},
	}
	go func() {
		var first error
		for last := time.Now(); ; {
			select {
			case <-l.stop:
				l.done <- first
				return
			case <-time.After(loadTick):
			}
			elapsed := time.Since(last)
			last = last.Add(elapsed)
			if err := l.advance(elapsed); first == nil {
				first = err
			}
		}
	}()
	return l
}

// Stop stops the counters, and returns the first error in advancing them.
func (l *Load) Stop() error {
	close(l.stop)
	return <-l.done
}

// Run sets the number of a container's busy threads. Set it back to 0 before the container
// exits.
func (l *Load) Run(c *Container, threads float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.threads[c] = threads
	maps.DeleteFunc(l.threads, func(_ *Container, threads float64) bool { return threads == 0 })
}

// Starve makes the pod's statistics show, from now on, that it waits for memory.
func (l *Load) Starve(p *Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.starved[p.Cgroup] = time.Now()
}

func (l *Load) advance(elapsed time.Duration) (errs error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	part := func(ratio float64) time.Duration { return time.Duration(ratio * float64(elapsed)) }

	cpusets, perCPU, wanted := map[*Container]mask.Set{}, map[*Container]float64{}, map[int]float64{}
	for c, threads := range l.threads {
		cpus, err := c.CPUs()
		limit, limitErr := c.Read("cpu.max")
		errs = errors.Join(errs, err, limitErr)
		threads = min(threads, amount(limit)/cfsPeriod)
		cpusets[c], perCPU[c] = cpus, threads/float64(cpus.Len())
		for cpu := range cpus.All() {
			wanted[cpu] += perCPU[c]
		}
	}
	for c, threads := range l.threads {
		var got float64
		for cpu := range cpusets[c].All() {
			got += perCPU[c] / max(1, wanted[cpu])
		}
		l.usage[c] += part(got)
		l.stall[c] += part(max(0, 1-got/threads))
		errs = errors.Join(errs, c.Cgroup.Write("cpu.stat", cpuStat(l.usage[c])), c.Cgroup.Write("cpu.pressure", psi(l.stall[c])))
	}
	for c, since := range l.starved {
		errs = errors.Join(errs, c.Write("memory.pressure", psi(time.Since(since))))
	}
	l.uptime += elapsed
	for cpu, threads := range wanted {
		l.busy[cpu] += part(min(1, threads))
	}
	return errors.Join(errs, l.tree.replace("proc/stat", procStat(l.tree.machine.CPUs, l.busy, l.uptime)))
}
