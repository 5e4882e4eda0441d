package inspect

import (
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/irq"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// undisturbed returns the facts of a holder of CPUs 2-3 that has nothing to complain of.
func undisturbed() *facts {
	cpus := mask.Of(2, 3)
	f := &facts{
		machine:  &machine.Machine{Cores: []mask.Set{mask.Of(0, 1), cpus}},
		tunables: tunables{tickless: cpus, throttlesRealtime: true},
		seen: activity{
			duration: time.Second, names: map[int]string{7: "eth0-rx"}, interrupts: irq.Counts{{ID: 7, CPU: 1}: 900},
			threads: map[visit]uint64{{name: "own", cgroup: "pod/app.scope/container", kind: Process, cpu: 2}: 5, {name: "far", kind: Process, cpu: 1}: 1},
		},
	}
	f.Path, f.Grants = "/kubepods/pod/app.scope", grant.Set{{CPUs: cpus}}
	f.before.Throttled, f.after.Throttled = time.Minute, time.Minute
	return f
}

func TestEachDisturbanceHasItsFix(t *testing.T) {
	interrupted := func(f *facts) { f.seen.interrupts = irq.Counts{{ID: 7, CPU: 2}: 4, {ID: 7, CPU: 3}: 1} }
	visited := func(name, cgroup string, kind ThreadKind) func(*facts) {
		return func(f *facts) {
			f.seen.threads[visit{name, cgroup, kind, 2}], f.seen.threads[visit{name, cgroup, kind, 3}] = 1, 3
		}
	}
	for _, test := range []struct {
		change              func(*facts)
		cause, message, fix string
	}{
		{func(f *facts) { f.Problem = &pinning.NotPinnedError{Cause: "why", Fix: "how"} }, "NotPinned", "why", "how"},
		{func(f *facts) { f.after.Throttled += time.Second / 4 }, "Throttled", "0.250 s", "CPU limit"},
		{func(f *facts) { f.remote = map[int]int64{1: 1 << 30, 2: 0} }, "RemoteMemory", "1Gi of its memory is on NUMA nodes 1,", "claim memory"},
		{func(f *facts) { f.remote, f.Grants[0].Mems = map[int]int64{1: 1 << 30}, mask.Of(1) }, "RemoteMemory", "", "matchAttribute"},
		{func(f *facts) { f.Grants[0].CPUs = mask.Set{} }, "SharedCPUs", "", "claim exclusive CPUs"},
		{func(f *facts) { f.after.Waited, f.partition = time.Second, desired.PartitionIsolated }, "Waiting", "1.000 s", "pin each"},
		{interrupted, "Interrupts", "eth0-rx (IRQ 7) ×5", "quiet.dra.numa"},
		{func(f *facts) { interrupted(f); f.Grants[0].Tuning.MoveInterrupts = true }, "Interrupts", "", "isolcpus=managed_irq,2-3"},
		{visited("sshd", "system.slice/ssh.service", Process), "ForeignThreads", "sshd (ssh.service) ×4", "partition"},
		{visited("kworker/u8:1", "", UnboundWorker), "UnboundWorkers", "kworker/u8:1 ×4", "loadBalancing: Disabled"},
		{visited("ksoftirqd/3", "", BoundKernelThread), "KernelThreads", "ksoftirqd/3", "rcu_nocbs=2-3"},
		{func(f *facts) { f.Grants[0].CPUs = mask.Of(2) }, "SharedCores", "CPUs 3", "whole cores"},
		{func(f *facts) { f.tunables.sleepy = mask.Of(0, 3) }, "IdleStates", "CPUs 3 ", "wakeLatency"},
		{func(f *facts) { f.tunables.scaled = mask.Of(2) }, "Governor", "CPUs 2 ", "performance"},
		{func(f *facts) { f.Grants[0].Tuning.RealtimePriority = 1 }, "RealtimeThrottling", "", "sched_rt_runtime_us"},
		{func(f *facts) { f.tunables.tickless = mask.Of(2) }, "TimerTick", "CPUs 3 ", "nohz_full=2-3"},
	} {
		t.Run(test.cause, func(t *testing.T) {
			f := undisturbed()
			test.change(f)
			got := f.describe().Findings
			if len(got) != 1 || got[0].Cause != test.cause || !strings.Contains(got[0].Message, test.message) || !strings.Contains(got[0].Fix, test.fix) {
				t.Errorf("got %q, want only %s with %q and the fix %q", got, test.cause, test.message, test.fix)
			}
		})
	}
}

func TestNameOfAThreadCannotCommandTheTerminal(t *testing.T) {
	f := undisturbed()
	f.seen.threads = map[visit]uint64{{name: "a\x1b[2J\nb", kind: Process, cpu: 2}: 1}
	report := Report{Holders: []Holder{f.describe()}}
	if text := report.Text(); !strings.Contains(text, `a\x1b[2J b`) {
		t.Errorf("the text is %q", text)
	}
}
