package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Report is what [Observe] found. Its JSON form is the output of "dranuma inspect -o json".
type Report struct {
	// Seconds is how long the holders were watched. All counts and times in the report are for that long.
	Seconds float64  `json:"seconds"`
	Holders []Holder `json:"holders"`
	// Skipped says what could not be seen, and why.
	Skipped []string `json:"skipped,omitempty"`
}

// Holder is what one container has, and what disturbs it.
type Holder struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// CPUs are the container's exclusive CPUs. Interrupts, ticks and threads are counted only on these.
	CPUs          mask.Set `json:"cpus"`
	EffectiveCPUs mask.Set `json:"effectiveCPUs"`
	EffectiveMems mask.Set `json:"effectiveMems"`
	// Partition is "root" or "isolated" if the container is a cpuset partition.
	Partition string `json:"partition,omitempty"`
	// RemoteBytes is the memory, hugepages included, on NUMA nodes that are not the nearest to any of its CPUs.
	RemoteBytes      int64   `json:"remoteBytes"`
	ThrottledSeconds float64 `json:"throttledSeconds"`
	// WaitedSeconds is the time in which a thread of the container waited for a CPU.
	WaitedSeconds float64 `json:"waitedSeconds"`
	// TimerTicks is nil if they could not be counted.
	TimerTicks *uint64 `json:"timerTicks,omitempty"`
	// Interrupts and Threads are sorted with the most frequent first.
	Interrupts []Interrupt `json:"interrupts"`
	Threads    []Thread    `json:"threads"`
	Findings   []Finding   `json:"findings"`
}

// Interrupt is a device interrupt that has fired on a holder's CPUs.
type Interrupt struct {
	IRQ   int    `json:"irq"`
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}

// Thread stands for the threads of one name and cgroup that are not the holder's, and have run on its CPUs.
type Thread struct {
	Name string     `json:"name"`
	Kind ThreadKind `json:"kind"`
	// Cgroup is the path of a process's cgroup, or the end of that path if inspect runs in a container.
	Cgroup string `json:"cgroup,omitempty"`
	// Runs is at least how often the threads were given one of the CPUs.
	Runs uint64 `json:"runs"`
}

// ThreadKind says what it takes to keep a thread off a CPU.
type ThreadKind string

const (
	// Process is a thread of a program. Any partition keeps it away.
	Process ThreadKind = "Process"
	// KernelThread is a thread of the kernel that may run anywhere. Any partition keeps most of those away.
	KernelThread ThreadKind = "KernelThread"
	// UnboundWorker serves the kernel's unbound work queues. An isolated partition keeps it away.
	UnboundWorker ThreadKind = "UnboundWorker"
	// BoundKernelThread is a thread that the kernel ties to a CPU.
	BoundKernelThread ThreadKind = "BoundKernelThread"
)

// Finding is one possible cause of jitter, with what to do about it.
type Finding struct {
	// Cause is one word that classifies the finding. docs/user/tasks/jitter.md lists them.
	Cause   string `json:"cause"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// skip notes, unless err is nil, that something could not be seen.
func (r *Report) skip(what string, err error) {
	if note := fmt.Sprintf("%s: %v", what, err); err != nil && !slices.Contains(r.Skipped, note) {
		r.Skipped = append(r.Skipped, note)
	}
}

// Text returns the report for a terminal. It is free of control characters, which a thread's name can have.
func (r *Report) Text() string {
	var lines []string
	for i := range r.Holders {
		h := &r.Holders[i]
		ticks := "not counted"
		if h.TimerTicks != nil {
			ticks = fmt.Sprint(*h.TimerTicks)
		}
		lines = append(lines, fmt.Sprintf("Pod %s/%s, container %s", h.Namespace, h.Pod, h.Container),
			fmt.Sprintf("  CPUs %s (exclusive: %s; partition: %s), memory nodes %s, remote memory %s",
				h.EffectiveCPUs, cmp.Or(h.CPUs.String(), "none"), cmp.Or(h.Partition, "none"),
				h.EffectiveMems, machine.FormatBytes(h.RemoteBytes)),
			fmt.Sprintf("  Throttled %.3f s, waited for a CPU %.3f s, timer ticks %s",
				h.ThrottledSeconds, h.WaitedSeconds, ticks))
		for _, f := range h.Findings {
			lines = append(lines, "  "+f.Cause+": "+f.Message, "    Fix: "+f.Fix)
		}
		lines = append(lines, "")
	}
	for _, skipped := range r.Skipped {
		lines = append(lines, "Skipped "+skipped)
	}
	lines = append(lines, fmt.Sprintf("Holders: %d. Watched for %.1f s.", len(r.Holders), r.Seconds))
	for i := range lines {
		lines[i] = cli.Printable(lines[i])
	}
	return strings.Join(lines, "\n") + "\n"
}
