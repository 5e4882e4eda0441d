//go:build e2e

package e2e

import (
	"context"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Arguments for helm. Without the reconciler's periodic pass, a repair that a test sees
// must have been caused by an event.
const (
	withoutPeriodicPass = `--set-json=extraArgs=["--reconcile-period=24h"]`
	withPeriodicPass    = `--set-json=extraArgs=[]`
)

// holder is the pod of the basic example, with what its claim was first given.
type holder struct {
	namespace
	pod        *corev1.Pod
	cpus, mems mask.Set
}

// One pod goes through every fault, because starting a pod is slow. Any of the subtests
// can be run alone.
func TestHolderKeepsItsPartition(t *testing.T) {
	ns := newNamespace(t)
	t.Cleanup(func() { must(t, cluster.UpgradeDriver(context.Background(), withPeriodicPass)) })
	pod := ns.runExample(t, "basic")
	placed := placementOf(t, pod)
	h := &holder{namespace: ns, pod: pod, cpus: placed.cpus, mems: placed.mems}

	t.Run("from its start", func(t *testing.T) {
		awaitBestFence(t, h.pod)
		h.check(t)
	})
	t.Run("when its container restarts", func(t *testing.T) {
		onlyInFull(t, "TestRestartedContainerGetsTheSameCPUs")
		h.restartContainer(t)
	})
	t.Run("when systemd reloads while the daemon is down", h.reloadSystemd)
	t.Run("when containers start while the daemon is down", h.startContainersWithoutDaemon)
	t.Run("through a resize", h.resize)
	t.Run("through an upgrade", h.upgrade)
	t.Run("through a restart of the kubelet", h.restartKubelet)
	t.Run("through a restart of containerd", h.restartRuntime)
	t.Run("through a reboot", h.reboot)

	t.Run("and its CPUs are not given out again", func(t *testing.T) {
		onlyInFull(t, "TestRebootKeepsLiveClaimsAndFreesEndedOnes")
		ns.createHolder(t, "next", amounts{"cpu": "2"})
		next := startingCPUs(t, ns.awaitPod(t, "next"), app)
		equal(t, "CPUs", next.Len(), 2)
		equal(t, "overlap", next.Intersect(h.cpus), mask.Set{})
		ns.deletePod(t, "next")
		h.check(t)
	})
	t.Run("and doctor finds no problem", func(t *testing.T) {
		must(t, checkDoctor(t, 1))
	})
	t.Run("and the runtime is sent no update unasked", func(t *testing.T) {
		// The runtime's NRI library logs connections and unsolicited updates at the same
		// level. So a log that has the former would have the latter too.
		if runtimeLogCount(t, pluginConnected) == 0 {
			t.Fatalf("containerd's log has no %q, so it proves nothing", pluginConnected)
		}
		equal(t, "unsolicited updates", runtimeLogCount(t, "requested container updates"), 0)
	})
	t.Run("and leaves nothing behind", func(t *testing.T) {
		if hasPartitions() && exclusiveCPUs(t) == "" {
			t.Fatal("no cgroup lists exclusive CPUs while the holder runs")
		}
		ns.deletePod(t, h.pod.Name)
		equal(t, "exclusive CPUs", exclusiveCPUs(t), "")
		equal(t, "CPUs of the root cgroup", rootCgroup.cpus(t), allCPUs)
		for name, allowed := range hostDaemonCPUs(t) {
			equal(t, "released CPUs on which "+name+" may run", allowed.Intersect(h.cpus), h.cpus)
		}
	})
}

// check checks that the container in h.pod's status is still running, with everything that
// the claim gives it.
func (h *holder) check(t *testing.T) {
	t.Helper()
	container := cgroupOf(t, h.pod, app)
	if hasPartitions() {
		checkPartition(t, container, "root", h.cpus)
	} else {
		equal(t, "CPUs", container.cpus(t), h.cpus)
	}
	equal(t, "NUMA nodes", container.leaf().read(t, "cpuset.mems.effective"), h.mems.String())
	for _, c := range container.upToPod() {
		equal(t, "quota of "+string(c), c.quota(t), "max")
		equal(t, "hugepage limits of "+string(c), c.hugepageLimits(t), claimedHugepages)
	}
	equal(t, "status cpus", placementOf(t, h.pod).cpus, h.cpus)
}

var claimedHugepages = [2]string{strconv.Itoa(64 << 20), strconv.Itoa(64 << 20)}

// hugepageLimits returns the limits on use and on reservations.
func (c cgroup) hugepageLimits(t *testing.T) [2]string {
	t.Helper()
	return [2]string{c.read(t, "hugetlb.2MB.max"), c.read(t, "hugetlb.2MB.rsvd.max")}
}

// awaitNewContainer waits for the holder's container to be replaced, and checks
// the new one.
func (h *holder) awaitNewContainer(t *testing.T) {
	t.Helper()
	h.pod = h.awaitRestart(t, h.pod)
	equal(t, "CPUs at the start", startingCPUs(t, h.pod, app), h.cpus)
	h.check(t)
}
