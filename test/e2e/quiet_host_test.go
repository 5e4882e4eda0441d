//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/noise"
)

// This file reads and disturbs what the tuning of a claim is about.

// tunables has the value of each file that tuning may change, by its path.
type tunables map[string]string

const (
	defaultAffinity = "/proc/irq/default_smp_affinity"
	workqueueCPUs   = "/sys/devices/virtual/workqueue/cpumask"
	// nicInput and rngInput name the interrupts for received packets and for random numbers.
	nicInput, rngInput = "virtio0-input.0", "virtio1-input"
)

func readTunables(t *testing.T) tunables {
	t.Helper()
	all := tunables{}
	for line := range strings.Lines(onNode(t, fmt.Sprintf("grep . %s %s /proc/irq/*/smp_affinity_list %s",
		defaultAffinity, workqueueCPUs, "/sys/devices/system/cpu/cpu*/power/pm_qos_resume_latency_us"))) {
		path, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		all[path] = value
	}
	return all
}

// affinityFile returns the file with the affinity of the interrupt that has the given name.
func affinityFile(t *testing.T, name string) string {
	t.Helper()
	return onNode(t, fmt.Sprintf("dirname /proc/irq/*/%s", name)) + "/smp_affinity_list"
}

// checkTuned returns nil if exactly the given CPUs may not idle, and are avoided by unbound workers, by new interrupts,
// and by every interrupt that can be moved.
func checkTuned(t *testing.T, quiet mask.Set) (errs error) {
	t.Helper()
	all := readTunables(t)
	// The kernel keeps its workers off isolcpus, and the driver sends no interrupt there.
	masks := map[string]mask.Set{defaultAffinity: ordinaryCPUs(t).Minus(quiet), workqueueCPUs: ordinaryCPUs(t).Minus(quiet)}
	if quiet.IsZero() {
		masks[defaultAffinity] = allCPUs
	}
	for path, cpus := range masks {
		if want := cpus.Hex(); strings.TrimLeft(all[path], "0") != want {
			errs = errors.Join(errs, fmt.Errorf("%s is %s, want %s", path, all[path], want))
		}
	}
	for cpu := range allCPUs.All() {
		path := fmt.Sprintf("/sys/devices/system/cpu/cpu%d/power/pm_qos_resume_latency_us", cpu)
		if (all[path] == "n/a") != quiet.Has(cpu) {
			errs = errors.Join(errs, fmt.Errorf("%s is %s, and the quiet CPUs are %s", path, all[path], quiet))
		}
	}
	// The kernel makes the file of an interrupt that cannot move read-only.
	for path := range strings.FieldsSeq(onNode(t, "find /proc/irq -name smp_affinity_list -perm -200")) {
		if parseList(t, all[path]).Overlaps(quiet) {
			errs = errors.Join(errs, fmt.Errorf("%s is %s, and the quiet CPUs are %s", path, all[path], quiet))
		}
	}
	return errs
}

// irqbalanceBans asks irqbalance for its banned CPUs.
func irqbalanceBans(t *testing.T) mask.Set {
	t.Helper()
	reply := onNode(t, `perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(glob "/run/irqbalance/*.sock"); $s->send("setup"); print <$s>'`)
	_, hex, _ := strings.Cut(reply, "BANNED ")
	banned, err := mask.ParseHex(hex)
	must(t, err)
	return banned
}

func awaitBans(t *testing.T, want mask.Set) {
	t.Helper()
	eventually(t, func() error {
		if got := irqbalanceBans(t); got != want {
			return fmt.Errorf("irqbalance bans CPUs %q, want %q", got, want)
		}
		return nil
	})
}

// perCPUThread matches the names of the kernel's threads that belong to one CPU, such as ksoftirqd/2 and kworker/2:1H.
var perCPUThread = regexp.MustCompile(`^(swapper|ksoftirqd|migration|cpuhp|kworker)/\d`)

// disturb makes noise, and returns what reached the CPUs of a polling pod. The second result names every thread that
// the kernel's tracer saw on those CPUs, apart from the pod's and the per-CPU threads of the kernel.
func disturb(t *testing.T, pod *corev1.Pod, cpus mask.Set) (events noise.Events, foreign []string) {
	t.Helper()
	const tracing = "cd /sys/kernel/tracing; "
	own := strings.Fields(cgroupOf(t, pod, app).leaf().read(t, "cgroup.threads"))
	onNode(t, tracing+fmt.Sprintf("echo %s >tracing_cpumask; echo >trace; echo 1 >events/sched/sched_switch/enable", cpus.Hex()))
	events, err := noise.Disturb(t.Context(), cluster.Guest, pod, cpus, 15*time.Second)
	switches := onNode(t, tracing+`echo 0 >events/sched/sched_switch/enable
		sed -n 's/.*next_comm=\(.*\) next_pid=\([0-9]*\).*/\2 \1/p' trace | sort -u`)
	must(t, err)
	sawOwn := false
	for line := range strings.Lines(switches) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains(own, id) {
			sawOwn = true
		} else if !perCPUThread.MatchString(name) && !slices.Contains(foreign, name) {
			foreign = append(foreign, name)
		}
	}
	t.Logf("on CPUs %s: interrupts %v, %d involuntary switches, foreign threads %q", cpus, events.Interrupts, events.Switches, foreign)
	packets := noise.Sum(events.Interrupts, nicInput) + noise.Sum(events.Elsewhere, nicInput)
	if disk := noise.Sum(events.Elsewhere, "-req."); packets < 20 || disk < 20 || !sawOwn {
		t.Fatalf("the noise had %d interrupts of the NIC and %d of the disk; the tracer saw the pod: %t", packets, disk, sawOwn)
	}
	return events, foreign
}
