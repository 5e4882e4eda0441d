package inspect

import (
	"fmt"
	"path"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

const (
	// leastRemote is the least remote memory that is worth a finding. The runtime leaves a few pages in every container.
	leastRemote = 4 << 20
	// leastWait is the least share of the time for which threads must wait for a CPU to be worth a finding.
	leastWait = 0.01
)

var shortList = cli.ShortList{Max: 8, And: " and "}

// findings collects a holder's findings.
type findings []Finding

// add adds a finding if the condition holds. format and args give its message, as for [fmt.Sprintf].
func (all *findings) add(condition bool, cause, fix, format string, args ...any) {
	if condition {
		*all = append(*all, Finding{Cause: cause, Message: fmt.Sprintf(format, args...), Fix: fix})
	}
}

// findings returns the possible causes of a holder's jitter, roughly the worst first.
func (f *facts) findings(h *Holder) []Finding {
	all := findings{}
	if f.Problem != nil {
		all.add(true, string(v1alpha1.ReasonNotPinned), f.Problem.Fix, "%s", f.Problem.Cause)
	}
	all.add(h.ThrottledSeconds > 0, "Throttled",
		"raise or remove the CPU limit; with exclusive CPUs, leave out the ClaimConfig's cpuLimit and containerLimits",
		"a CFS quota stopped it for %.3f s", h.ThrottledSeconds)
	all.add(h.RemoteBytes >= leastRemote, "RemoteMemory", f.fixRemoteMemory(),
		"%s of its memory is on NUMA nodes %s, away from its CPUs", machine.FormatBytes(h.RemoteBytes), f.remoteNodes())
	if h.CPUs.IsZero() {
		all.add(true, "SharedCPUs", "claim exclusive CPUs, from a class such as "+deviceclass.Dedicated,
			"it has no exclusive CPUs, so other pods run on its CPUs too")
		return all
	}
	all.add(h.WaitedSeconds > leastWait*f.seen.duration.Seconds(), "Waiting", f.fixWaiting(),
		"its threads waited for a CPU for %.3f s", h.WaitedSeconds)
	f.addIntruders(&all, h)
	f.addHostSettings(&all, h)
	return all
}

// addIntruders adds a finding for each kind of work that has run on the holder's CPUs.
func (f *facts) addIntruders(all *findings, h *Holder) {
	var interrupts []string
	for _, i := range h.Interrupts {
		interrupts = append(interrupts, fmt.Sprintf("%s (IRQ %d) ×%d", i.Name, i.IRQ, i.Count))
	}
	fix := "use the class " + deviceclass.Quiet + ", or another with tuning.interrupts: Move"
	if f.Grants.Total().Tuning.MoveInterrupts {
		fix = "read the claim's warnings; if the kernel manages the interrupt, start no disk I/O on these CPUs, " +
			"and boot with isolcpus=managed_irq," + h.CPUs.String()
	}
	all.add(interrupts != nil, "Interrupts", fix, "devices interrupted its CPUs: %s", shortList.Join(interrupts))

	threads := func(cause, fix, what string, kinds ...ThreadKind) {
		var names []string
		for _, t := range h.Threads {
			if name := t.Name; slices.Contains(kinds, t.Kind) {
				if t.Kind == Process && t.Cgroup != "" {
					name += " (" + path.Base(t.Cgroup) + ")"
				}
				names = append(names, fmt.Sprintf("%s ×%d", name, t.Runs))
			}
		}
		all.add(names != nil, cause, fix, "%s ran on its CPUs: %s", what, shortList.Join(names))
	}
	fix = "make the container a partition, as fenceReason in the claim's status explains, " +
		"or keep the host's services off these CPUs with systemd's AllowedCPUs"
	if f.partition != "" {
		fix = "give those threads other CPUs with taskset, or boot with nohz_full=" + h.CPUs.String()
	}
	threads("ForeignThreads", fix, "other threads", Process, KernelThread)
	fix = "use the class " + deviceclass.Quiet + ", or another with tuning.loadBalancing: Disabled"
	if !f.Grants.Unbalanced().IsZero() {
		fix = "read the claim's warnings, and take these CPUs out of /sys/devices/virtual/workqueue/cpumask"
	}
	threads("UnboundWorkers", fix, "the kernel's unbound work queues", UnboundWorker)
	threads("KernelThreads",
		fmt.Sprintf("such threads cannot move; boot with nohz_full=%s rcu_nocbs=%[1]s to give them less work", h.CPUs),
		"per-CPU kernel threads", BoundKernelThread)
}

// addHostSettings adds a finding for each setting of the host that can delay the holder, whether or not it did.
func (f *facts) addHostSettings(all *findings, h *Holder) {
	var siblings mask.Set
	for _, core := range f.machine.Cores {
		if core.Overlaps(h.CPUs) {
			siblings = siblings.Union(core.Minus(h.CPUs))
		}
	}
	all.add(!siblings.IsZero(), "SharedCores", "claim whole cores, or set wholeCores: true in the NodeConfig",
		"it shares cores with CPUs %s", siblings)
	sleepy, scaled := h.CPUs.Intersect(f.tunables.sleepy), h.CPUs.Intersect(f.tunables.scaled)
	all.add(!sleepy.IsZero(), "IdleStates", "use the class "+deviceclass.Quiet+", or another with tuning.wakeLatency",
		"CPUs %s may enter any idle state, and take time to wake", sleepy)
	all.add(!scaled.IsZero(), "Governor", "use a class with tuning.governor: performance",
		"the governor of CPUs %s changes their frequency", scaled)
	all.add(f.tunables.throttlesRealtime && f.Grants.Total().RealtimeLimit() > 0, "RealtimeThrottling",
		"let real-time threads sleep now and then, or set the sysctl kernel.sched_rt_runtime_us to -1",
		"the kernel can stop a real-time thread that never sleeps for a part of each second")
	ticking := h.CPUs.Minus(f.tunables.tickless)
	all.add(!ticking.IsZero(), "TimerTick",
		fmt.Sprintf("boot with nohz_full=%s rcu_nocbs=%[1]s, or with all CPUs that claims can get, "+
			"and run one thread on each CPU", h.CPUs),
		"the scheduler's tick interrupts CPUs %s whenever they are busy", ticking)
}

func (f *facts) remoteNodes() (ids mask.Set) {
	for id, bytes := range f.remote {
		if bytes > 0 {
			ids.Add(id)
		}
	}
	return ids
}

func (f *facts) fixRemoteMemory() string {
	switch claimed := f.Grants.Total().Mems; {
	case claimed.IsZero():
		return "claim memory in the same request as the CPUs"
	case claimed.Overlaps(f.remoteNodes()):
		return "claim CPUs and memory in one request, or tie the requests together with matchAttribute: " +
			v1alpha1.AttributeNUMANode
	}
	return "restart the container; the kernel could not move pages that it had before it was pinned"
}

func (f *facts) fixWaiting() string {
	if f.partition == desired.PartitionIsolated {
		return "pin each busy thread to a CPU of its own, because nothing balances load in an isolated partition"
	}
	return "run no more busy threads than it has CPUs, and remove the other threads that are listed here"
}
