package integration

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/node/inspect"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

func TestInspectShowsAHolderAndSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	n.runHolder("other", amounts{"cpu": "2"})
	must(t, app.Cgroup.Write("memory.numa_stat", "active_anon N0=4096 N1=67108864"))
	n.Daemon.Kill()

	output, err := n.Daemon.Inspect("--duration=1ms", "--output=json", n.Name+"/app")
	must(t, err)
	var report inspect.Report
	must(t, json.Unmarshal([]byte(output), &report))
	if len(report.Holders) != 1 {
		t.Fatalf("inspect reports %s", output)
	}
	equal(t, "effective CPUs", report.Holders[0].EffectiveCPUs, app.FirstCPUs)
	equal(t, "remote bytes", report.Holders[0].RemoteBytes, 64<<20)

	text, err := n.Daemon.Inspect("--duration=1ms")
	must(t, err)
	mentions(t, text, "Holders: 2.", "RemoteMemory: 64Mi", "nohz_full="+app.FirstCPUs.String(),
		"Skipped device interrupts", "Skipped foreign threads", "quiet.enabled")
	_, err = n.Daemon.Inspect("elsewhere/app")
	refused(t, err, "exit status 2", "no such pod")
	_, err = n.Daemon.Inspect("--duration=0s")
	refused(t, err, "exit status 2", "--duration")
}

func TestExplainGivesTheCommandThatInspectsAPod(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	markRunning := func(name string) {
		_, err := n.cluster.Kubectl(t.Context(), "patch", "pod", name, "-n", n.Name, "--subresource=status", `--patch={"status": {"phase": "Running"}}`)
		must(t, err)
	}
	n.runHolder("app", amounts{"cpu": "2"})
	markRunning("app")
	runAgent := func(name, command string) {
		daemon := pod(name, corev1.Container{Name: "node", Image: "driver", Command: []string{command}})
		daemon.Labels = map[string]string{"app.kubernetes.io/component": "node"}
		n.schedule(daemon)
		markRunning(name)
	}
	runAgent("another-drivers", "/usr/bin/csi")
	runAgent("daemon", "/usr/bin/dranuma")
	n.awaitExplanation(0, "app", "kubectl -n "+n.Name+" exec daemon -- dranuma inspect "+n.Name+"/app")
	runAgent("an-impostor", "/usr/bin/dranuma")
	n.awaitExplanation(0, "app", "exec DRIVER_POD_ON_"+n.Name+" -- dranuma inspect "+n.Name+"/app")
}

func TestMetricsNameEachCPUsHolderOnce(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("shared", request("main", amounts{"cpu": "2"}))
	p, first := n.run(pod("app", container("first", "shared"), container("last", "shared")))
	n.start(p, "last")
	cpu := first.FirstCPUs.First()
	must(t, fakesysfs.AddInterrupt(n.Paths.Root, nicIRQ, "eth0-rx", -1, allCPUs))
	interrupts := func(count, want int) string {
		t.Helper()
		must(t, fakesysfs.SetInterruptCount(n.Paths.Root, nicIRQ, cpu, count))
		return n.awaitMetric(fmt.Sprintf(`dranuma_cpu_device_interrupts_total{cpu="%d"} %d$`, cpu, want))
	}
	interrupts(1000, 0)
	interrupts(1005, 5)
	page := interrupts(2, 7) // The interrupt was freed, and set up again.

	mentions(t, page, fmt.Sprintf(`dranuma_cpu_holder_info{claim="shared",container_name="last",cpu="%d",pod_name="app",pod_namespace=%q} 1`, cpu, n.Name))
	series := regexp.MustCompile(`(?m)^dranuma_(cpu|holder)_`)
	equal(t, "series of two CPUs and one holder", len(series.FindAllString(page, -1)), 2*2+3)
	n.end(p)
	equal(t, "series after the pod has ended", series.MatchString(n.awaitMetric("dranuma_prepared_claims 0")), false)
}
