package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/safefile"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

const (
	everyTuning = `"tuning": {"interrupts": "Move", "loadBalancing": "Disabled", "wakeLatency": "0s", "governor": "performance", "realtimePriority": 50}`
	// nicIRQ may be on any CPU at first.
	nicIRQ = 24
	// often makes the daemon sync without a cause.
	often = "--reconcile-period=100ms"
)

var adminsBan = mask.Of(15)

// tunedNode is a node with interrupts, irqbalance, and a DeviceClass of its own name that has everyTuning.
type tunedNode struct {
	*node
	irqbalance *fakenode.Irqbalance
}

func startTunedNode(t *testing.T, daemonArgs ...string) *tunedNode {
	t.Helper()
	n := &tunedNode{node: newNode(t, shared, fakenode.Options{PartitionFiles: true, DaemonArgs: daemonArgs})}
	must(t, errors.Join(fakesysfs.AddTunables(n.Paths.Root, allCPUs), fakesysfs.AddInterrupt(n.Paths.Root, nicIRQ, "eth0-rx", -1, allCPUs)))
	n.startIrqbalance(1)
	_, err := shared.Client.ResourceV1().DeviceClasses().Create(t.Context(), classOf(n.Name, everyTuning), metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() {
		must(t, shared.Client.ResourceV1().DeviceClasses().Delete(context.Background(), n.Name, metav1.DeleteOptions{}))
	})
	n.up()
	return n
}

func (n *tunedNode) startIrqbalance(pid int) {
	n.t.Helper()
	started, err := n.StartIrqbalance(pid, adminsBan)
	must(n.t, err)
	n.irqbalance = started
	n.t.Cleanup(func() { _ = started.Close() }) // The test may have closed it.
}

func (n *tunedNode) tunedRequest(name, cpus string) resourceapi.DeviceRequest {
	r := request(name, amounts{"cpu": cpus})
	r.Exactly.DeviceClassName = n.Name
	r.Exactly.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: `device.attributes["dra.numa"].tier == "dedicated"`}}}
	return r
}

func (n *tunedNode) runTuned(name string) (*fakenode.Pod, *fakenode.Container) {
	n.t.Helper()
	return n.runClaim(name, claimOf(n.tunedRequest("main", "2")))
}

// String and Read make the node's root a cgroupReader.
func (n *tunedNode) String() string { return "the node's root" }

func (n *tunedNode) Read(path string) (string, error) {
	data, err := os.ReadFile(filepath.Join(n.Paths.Root, path))
	return strings.TrimSpace(string(data)), err
}

func affinityOf(irq int) string { return fmt.Sprintf("proc/irq/%d/smp_affinity_list", irq) }

// isTuned returns a check that exactly the given CPUs are tuned, and that all else is as at first.
func (n *tunedNode) isTuned(quiet mask.Set) func() error {
	want := files{"proc/irq/default_smp_affinity": allCPUs.Minus(quiet).Hex(), affinityOf(nicIRQ): allCPUs.Minus(quiet).String()}
	for cpu := range allCPUs.All() {
		latency, governor := "0", "schedutil"
		if quiet.Has(cpu) {
			latency, governor = "n/a", "performance"
		}
		want[fmt.Sprintf("sys/devices/system/cpu/cpu%d/power/pm_qos_resume_latency_us", cpu)] = latency
		want[fmt.Sprintf("sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", cpu)] = governor
	}
	return func() error {
		if got := n.irqbalance.Banned(); got != quiet.Union(adminsBan) {
			return fmt.Errorf("irqbalance bans CPUs %s, and the quiet ones are %q", got, quiet)
		}
		return has(n, want)()
	}
}

func realtimeLimit(c *fakenode.Container) uint64 {
	limits := c.Spec.Process.Rlimits
	if i := slices.IndexFunc(limits, func(l oci.POSIXRlimit) bool { return l.Type == "RLIMIT_RTPRIO" }); i >= 0 {
		return limits[i].Soft
	}
	return 0
}

func TestQuietClaimsEndInEitherOrder(t *testing.T) {
	t.Parallel()
	for ends, name := range []string{"the first ends first", "the second ends first"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startTunedNode(t, "--tuning")
			n.createClaim("first", n.tunedRequest("main", "2"))
			first := n.admit(n.schedule(pod("first", container("app", "first"))))
			must(t, n.isTuned(n.reportedCPUs("first", "main"))())

			a := n.start(first, "app")
			second, b := n.runTuned("second")
			must(t, n.isTuned(a.FirstCPUs.Union(b.FirstCPUs))())
			must(t, has(a.Cgroup, files{"cpuset.cpus.partition": "isolated"})())
			equal(t, "RLIMIT_RTPRIO", realtimeLimit(a), 50)
			r := n.awaitReport("first", "main", func(r report) bool { return r.Fence == v1alpha1.FenceIsolatedPartition })
			equal(t, "Degraded", r.degraded(), false)

			pods, cpus := []*fakenode.Pod{first, second}, []mask.Set{a.FirstCPUs, b.FirstCPUs}
			n.end(pods[ends])
			must(t, n.isTuned(cpus[1-ends])())
			n.crash()
			n.end(pods[1-ends])
			must(t, n.isTuned(mask.Set{})())
		})
	}
}

func TestTuningIsKeptInForce(t *testing.T) {
	t.Parallel()
	n := startTunedNode(t, "--tuning", often)
	p, app := n.runTuned("app")
	quiet := app.FirstCPUs

	const newIRQ = 25
	must(t, fakesysfs.AddInterrupt(n.Paths.Root, newIRQ, "eth1-rx", 0, quiet))
	eventually(t, has(n, files{affinityOf(newIRQ): n.cpusOf(0).Minus(quiet).String()}))

	must(t, n.irqbalance.Close())
	n.startIrqbalance(2)
	eventually(t, n.isTuned(quiet))

	// An admin's value yields to the claim, and comes back after it.
	governor := fmt.Sprintf("sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", quiet.First())
	must(t, safefile.Write(filepath.Join(n.Paths.Root, governor), []byte("powersave\n"), 0o644))
	mentions(t, n.awaitEvent("app", v1alpha1.ReasonDriftRepaired), "scaling_governor", "powersave")
	n.awaitMetric(`dranuma_drift_repairs_total{file="scaling_governor"} 1`)
	must(t, n.isTuned(quiet)())
	n.end(p)
	must(t, has(n, files{governor: "powersave", affinityOf(newIRQ): quiet.String()})())
}

func TestTuningIsRestoredByARetiringDaemon(t *testing.T) {
	t.Parallel()
	n := startTunedNode(t, "--tuning")
	p, app := n.runTuned("app")
	// A daemon dies between removing the claim's record and restoring the settings.
	overrides, err := os.ReadFile(filepath.Join(n.Paths.Run, "tuning.json"))
	must(t, err)
	n.end(p)
	n.awaitDeallocation("app")
	n.Daemon.Kill()
	n.write(n.Paths.Run, "tuning.json", string(overrides))
	n.write(n.Paths.Root, affinityOf(nicIRQ), allCPUs.Minus(app.FirstCPUs).String())

	n.Daemon.Args = append(n.Daemon.Args, "--retire", "--tuning=false")
	must(t, n.Daemon.Launch())
	if n.awaitExit() == nil {
		t.Error("a daemon that may not restore the settings has retired")
	}
	mentions(t, n.Daemon.Tail(), "cannot be restored", "quiet.enabled")

	n.Daemon.Args = append(n.Daemon.Args, "--tuning")
	must(t, n.Daemon.Launch())
	eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
	must(t, n.isTuned(mask.Set{})())
	equal(t, "files", fmt.Sprint(n.contents(n.Paths.Run)), "[]")
}

func TestRestartedDaemonAsksIrqbalanceOnceForAllClaims(t *testing.T) {
	t.Parallel()
	n := startTunedNode(t, "--tuning")
	var quiet mask.Set
	for _, name := range []string{"a", "b", "c"} {
		_, app := n.runTuned(name)
		quiet = quiet.Union(app.FirstCPUs)
	}
	n.Daemon.Kill()
	// irqbalance answers the first sync, and is then silent, as it is for a while after each change of its bans.
	must(t, n.irqbalance.Close())
	n.startIrqbalance(2)
	n.irqbalance.FallSilentAfter(2)
	n.up()
	must(t, n.isTuned(quiet)())
	if unanswered := n.irqbalance.Unanswered(); unanswered > 1 {
		t.Errorf("the daemon has waited for %d answers in turn before it served the kubelet", unanswered)
	}
}

func TestRealtimeIsNotGrantedOnSharedCPUs(t *testing.T) {
	t.Parallel()
	n := startTunedNode(t, "--tuning")
	n.configure("pools: [{name: web, cpusPerNUMANode: 2}]")
	pooled := n.tunedRequest("pooled", "500m")
	pooled.Exactly.Selectors[0].CEL.Expression = `device.attributes["dra.numa"].tier == "shared"`
	_, app := n.runClaim("app", claimOf(n.tunedRequest("main", "2"), pooled))
	equal(t, "RLIMIT_RTPRIO", realtimeLimit(app), 0)
	n.awaitReport("app", "pooled", func(r report) bool {
		return r.warns(v1alpha1.ReasonTuningNotApplied, "only for exclusive CPUs") &&
			r.warns(v1alpha1.ReasonTuningNotApplied, "tuning.realtimePriority", "shared CPUs")
	})
}

func TestRealtimeLimitThatTheHookCannotSetIsReported(t *testing.T) {
	t.Parallel()
	n := startTunedNode(t, "--tuning")
	p, _ := n.runTuned("app")
	n.Daemon.Kill()
	n.restart(p, "app") // A made-up container has no process.
	n.up()
	n.awaitReport("app", "main", func(r report) bool { return r.warns(v1alpha1.ReasonTuningNotApplied, "RLIMIT_RTPRIO") })
}

func TestRecoveredClaimKeepsItsTuning(t *testing.T) {
	t.Parallel()
	n := startTunedNode(t, "--tuning", often)
	p, app := n.runTuned("app")
	n.Daemon.Kill()
	n.empty(filepath.Join(n.Paths.Plugin(), "claims"))
	n.up()
	n.awaitReport("app", "main", func(r report) bool { return r.warns(v1alpha1.ReasonRecovered) })
	must(t, n.isTuned(app.FirstCPUs)())
	n.end(p)
	must(t, n.isTuned(mask.Set{})())
}

func TestTuningThatDoesNotCountChangesNothing(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		flag, want string
		own        bool
	}{
		"a claim's own":               {"--tuning", "only a DeviceClass may set tuning", true},
		"on a node that may not tune": {"--tuning=false", "quiet.enabled", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startTunedNode(t, test.flag, often)
			devices := claimOf(n.tunedRequest("main", "2"))
			if test.own {
				devices = claimOf(request("main", amounts{"cpu": "2"}))
				devices.Config = append(devices.Config, claimConfig(everyTuning))
			}
			_, app := n.runClaim("app", devices)
			r := n.awaitReport("app", "main", func(r report) bool { return r.Fence == v1alpha1.FencePartition })
			equal(t, fmt.Sprint("a warning among ", r.Warnings), r.warns(v1alpha1.ReasonTuningNotApplied, test.want), true)
			mentions(t, n.awaitEventOn("Pod", "app", v1alpha1.ReasonTuningNotApplied), test.want)
			equal(t, "RLIMIT_RTPRIO", realtimeLimit(app), 0)
			must(t, n.isTuned(mask.Set{})())
		})
	}
}

func TestWhatCannotBeTunedIsReported(t *testing.T) {
	t.Parallel()
	n := startTunedNode(t, "--tuning")
	for cpu := range allCPUs.All() {
		must(t, os.RemoveAll(filepath.Join(n.Paths.Root, fmt.Sprintf("sys/devices/system/cpu/cpu%d/cpufreq", cpu))))
	}
	_, app := n.runClaim("app", claimOf(n.tunedRequest("main", "1"), request("plain", amounts{"cpu": "2"})))
	own := n.reportedCPUs("app", "main")

	r := n.awaitReport("app", "main", func(r report) bool {
		return r.warns(v1alpha1.ReasonTuningNotApplied, "tuning.governor: CPUs "+own.String(), "no cpufreq policy") &&
			r.warns(v1alpha1.ReasonTuningNotApplied, "tuning.wakeLatency", "claim all of CPUs "+n.coresOf(own).String()) &&
			r.warns(v1alpha1.ReasonTuningNotApplied, "tuning.loadBalancing", "CPUs that keep load balancing")
	})
	equal(t, "Degraded", r.degraded(), true)
	n.awaitEventOn("Pod", "app", v1alpha1.ReasonTuningNotApplied)
	n.awaitMetric(`dranuma_degraded_claims{reason="TuningNotApplied"} 1`)
	must(t, has(app.Cgroup, files{"cpuset.cpus.partition": "root"})())
	must(t, has(n, files{fmt.Sprintf("sys/devices/system/cpu/cpu%d/power/pm_qos_resume_latency_us", own.First()): "0"})())
	equal(t, "irqbalance's bans", n.irqbalance.Banned(), own.Union(adminsBan))
}
