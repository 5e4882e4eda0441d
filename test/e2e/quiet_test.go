//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/inspect"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/test/testbed/noise"
)

func TestQuietCPUs(t *testing.T) {
	onlyInFull(t, "TestQuietClaimsEndInEitherOrder")
	changeValues(t, "--values=demo/examples/realtime/chart/values.yaml")
	t.Run("every setting comes back", testSettingsComeBack)
	t.Run("noise stays away", testNoiseStaysAway)
	t.Run("cyclictest", testCyclictest)
}

// runOfClass runs a pod with a claim of two CPUs, and returns the pod and the CPUs.
func (n namespace) runOfClass(t *testing.T, name, class string, options ...podOption) (*corev1.Pod, mask.Set) {
	t.Helper()
	n.createClaim(t, name, amounts{"cpu": "2"}, func(c *resourceapi.DeviceClaim) { c.Requests[0].Exactly.DeviceClassName = class })
	n.createPod(t, name, append(options, withClaim(name))...)
	pod := n.awaitPod(t, name)
	return pod, placementOf(t, pod).cpus
}

func polling(spec *corev1.PodSpec) { spec.Containers[0].Command = noise.Poll }

func inspectPod(t *testing.T, pod *corev1.Pod) inspect.Holder {
	t.Helper()
	output, err := cluster.Exec(t.Context(), daemonPod(t), daemonName, "dranuma", "inspect", pod.Namespace+"/"+pod.Name, "-o", "json")
	must(t, err)
	var report inspect.Report
	must(t, json.Unmarshal([]byte(output), &report))
	if len(report.Holders) != 1 || len(report.Skipped) > 0 {
		t.Fatalf("inspect reports %s", output)
	}
	return report.Holders[0]
}

func testSettingsComeBack(t *testing.T) {
	ns := newNamespace(t)
	want := readTunables(t)
	first, a := ns.runOfClass(t, "first", deviceclass.Quiet, func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever })
	_, b := ns.runOfClass(t, "second", deviceclass.Quiet)
	must(t, checkTuned(t, a.Union(b)))
	awaitWarnings(t, first, v1alpha1.ReasonInterruptsNotMoved)
	status := deviceStatusOf(t, first)
	equal(t, "fence", status.Fence, v1alpha1.FenceIsolatedPartition)
	equal(t, "a queue of the disk is named", strings.Contains(fmt.Sprint(status.Warnings), "(virtio2-req."), true)

	// The admin changes an interrupt, and a device is set up anew.
	ns.tamper(t, "the admin's change")
	nic := affinityFile(t, nicInput)
	want[nic] = mask.Of(0, a.First()).String()
	onNode(t, fmt.Sprintf("echo %s >%s; cd /sys/bus/virtio/drivers/virtio_rng; echo virtio1 >unbind", want[nic], nic))
	t.Cleanup(func() { onNode(t, fmt.Sprintf("echo %s >%s", allCPUs, nic)) })
	eventually(t, func() error { return checkTuned(t, a.Union(b)) })
	onNode(t, "echo virtio1 >/sys/bus/virtio/drivers/virtio_rng/bind")
	must(t, checkTuned(t, a.Union(b)))
	want[affinityFile(t, rngInput)] = allCPUs.String()

	// The daemon is killed, and the first container ends by itself while the daemon is away.
	cgroupOf(t, daemonPod(t), daemonName).kill(t)
	must(t, cluster.StopDriver(t.Context()))
	cgroupOf(t, first, app).kill(t)
	must(t, cluster.StartDriver(t.Context()))
	eventually(t, func() error { return checkTuned(t, b) })

	ns.deletePod(t, "second")
	if diff := cmp.Diff(want, readTunables(t)); diff != "" {
		t.Errorf("the settings after the claims have ended (-want +got):\n%s", diff)
	}
}

func testNoiseStaysAway(t *testing.T) {
	ns := newNamespace(t)
	nic, adminsBan := affinityFile(t, nicInput), mask.Of(allCPUs.Len()-1)

	// The control: a plain claim, with the NIC's interrupt on its CPUs.
	pod, plain := ns.runOfClass(t, "plain", deviceclass.Dedicated, polling)
	markPinsItself(t, pod)
	onNode(t, fmt.Sprintf("echo %s >%s", plain, nic))
	if events, _ := disturb(t, pod, plain); events.Interrupts[nicInput] == 0 {
		t.Fatal("the NIC does not interrupt a plain claim's CPUs")
	}
	onNode(t, "systemd-run --quiet --unit=pings busybox ping -q -i 0.05 $(ip route | awk '/default/ { print $3 }')")
	interrupts := inspectPod(t, pod).Interrupts
	onNode(t, "systemctl stop pings")
	equal(t, fmt.Sprintf("inspect names the NIC among %v", interrupts),
		slices.ContainsFunc(interrupts, func(i inspect.Interrupt) bool { return i.Name == nicInput }), true)
	ns.deletePod(t, "plain")

	onNode(t, fmt.Sprintf("systemctl set-environment IRQBALANCE_BANNED_CPULIST=%s; systemctl start irqbalance", adminsBan))
	t.Cleanup(func() { onNode(t, "systemctl stop irqbalance; systemctl unset-environment IRQBALANCE_BANNED_CPULIST") })
	const balancer = "systemctl show --value --property=MainPID irqbalance"
	pid := onNode(t, balancer)
	pod, quiet := ns.runOfClass(t, "quiet", deviceclass.Quiet, polling)
	markPinsItself(t, pod)
	equal(t, "the quiet claim's CPUs", quiet, plain)
	awaitBans(t, quiet.Union(adminsBan))
	events, foreign := disturb(t, pod, quiet)
	equal(t, "device interrupts", noise.Sum(events.Interrupts, ""), 0)
	equal(t, "foreign threads", strings.Join(foreign, " "), "")
	equal(t, "irqbalance's process", onNode(t, balancer), pid)
	awaitWarnings(t, pod, v1alpha1.ReasonInterruptsNotMoved)
	seen := inspectPod(t, pod)
	equal(t, "interrupts that inspect sees", len(seen.Interrupts), 0)
	for _, thread := range seen.Threads {
		equal(t, "kind of thread "+thread.Name, thread.Kind, inspect.BoundKernelThread)
	}
	holder := fmt.Sprintf(`dranuma_cpu_holder_info{claim="quiet",container_name=%q,cpu="%d",pod_name="quiet",pod_namespace=%q}`, app, quiet.First(), ns)
	equal(t, holder, metric(t, holder), "1")

	ns.tamper(t, "a restart of irqbalance, which forgets its bans")
	onNode(t, "systemctl restart irqbalance; sleep 1")
	awaitBans(t, quiet.Union(adminsBan))
	eventually(t, func() error { return checkTuned(t, quiet) })
	ns.deletePod(t, "quiet")
	awaitBans(t, adminsBan)
	must(t, checkTuned(t, mask.Set{}))
}

func testCyclictest(t *testing.T) {
	must(t, cluster.ImportCyclictest(t.Context()))
	t.Cleanup(func() {
		_, err := cluster.Kubectl(lasting(t), "delete", "deviceclass", "realtime.example.com")
		must(t, err)
	})
	ns := newNamespace(t)
	pod := ns.runExample(t, "realtime")
	markPinsItself(t, pod)
	held := placementOf(t, pod).cpus

	// check wants a thread under SCHED_FIFO on each CPU, without any capability.
	check := func() error {
		var want []string
		for cpu := range held.All() {
			want = append(want, fmt.Sprintf("FF 50 %d 0000000000000000", cpu))
		}
		got := onNode(t, `for thread in $(ps -C cyclictest -Lo tid=,cls= | awk '$2 == "FF" { print $1 }'); do
			echo $(ps -eLo tid=,cls=,rtprio=,psr= | awk -v id=$thread '$1 == id { print $2, $3, $4 }') $(awk '/^CapPrm/ { print $2 }' /proc/$thread/status)
		done`)
		if got != strings.Join(want, "\n") {
			return fmt.Errorf("the real-time threads are %q, want %q", got, want)
		}
		return nil
	}
	eventually(t, check)
	limit, err := cluster.Exec(t.Context(), pod, app, "sh", "-c", "ulimit -r; chrt -f 51 true 2>/dev/null || echo refused")
	must(t, err)
	equal(t, "the limit of a later command, and a priority above it", limit, "50\nrefused\n")

	t.Run("after a restart without the daemon", func(t *testing.T) {
		must(t, cluster.StopDriver(t.Context()))
		cgroupOf(t, pod, app).kill(t)
		ns.awaitRestart(t, pod)
		eventually(t, check)
	})
}
