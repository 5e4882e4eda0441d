//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

const (
	// pluginConnected matches what containerd logs when the NRI plugin connects.
	pluginConnected = "40-dranuma.*connected and synchronized"
	// maxSliceGap is how long the slices may be missing after the kubelet has deleted
	// them. Left to itself, the resourceslice library would take 30 s.
	maxSliceGap = 5 * time.Second
)

func (h *holder) restartContainer(t *testing.T) {
	before := containerStatus(h.pod, app).RestartCount
	cgroupOf(t, h.pod, app).kill(t)
	h.awaitNewContainer(t)
	equal(t, "attempts to start", containerStatus(h.pod, app).RestartCount-before, 1)
}

// reloadSystemd has systemd rewrite the cgroups from its own properties. The daemon is
// down and repairs nothing, so the holder keeps only what the daemon had told systemd.
func (h *holder) reloadSystemd(t *testing.T) {
	h.awaitSystemdTold(t)
	h.tamper(t, "a reload of systemd")
	must(t, cluster.StopDriver(t.Context()))
	reloadSystemd(t)
	h.check(t)
}

func (h *holder) awaitSystemdTold(t *testing.T) {
	t.Helper()
	if stack.CgroupDriver != guest.Systemd {
		return
	}
	container := cgroupOf(t, h.pod, app)
	eventually(t, func() error {
		for _, c := range []cgroup{container, container.parent()} {
			if quota := c.property(t, "CPUQuotaPerSecUSec"); quota != "infinity" {
				return fmt.Errorf("systemd has the quota %s for %s", quota, c)
			}
		}
		return nil
	})
	equal(t, "systemd's CPUs for the container", container.allowedCPUs(t), h.cpus)
}

func (h *holder) startContainersWithoutDaemon(t *testing.T) {
	must(t, cluster.StopDriver(t.Context()))
	h.createPod(t, "latecomer")
	latecomer := h.awaitPod(t, "latecomer")
	t.Run("the kernel keeps an ordinary pod off the CPUs", func(t *testing.T) {
		if !hasPartitions() {
			t.Skip("that needs a partition, which this kernel cannot make")
		}
		equal(t, "CPUs at the start", startingCPUs(t, latecomer, app), allCPUs.Minus(h.cpus))
	})
	t.Run("the hook gives the holder its CPUs and hugepages, and lifts its quota", func(t *testing.T) {
		h.restartContainer(t)
		if *full {
			checkMapping(t, probe(t, h.pod, app, "-hugepages=64").AnonymousHugepages, h.mems.First(), 64, hugepageKiB)
		}
	})

	// The daemon has to start again anyway. Give it the values that the resize subtest
	// needs, which saves a restart there.
	must(t, cluster.UpgradeDriver(t.Context(), withoutPeriodicPass))
	t.Run("the daemon catches up", func(t *testing.T) {
		equal(t, "the ordinary pod's list", cgroupOf(t, latecomer, app).parent().read(t, "cpuset.cpus"), ordinaryCPUs(t).Minus(h.cpus).String())
		h.awaitSystemdTold(t)
		h.check(t)
	})
	h.deletePod(t, "latecomer")
}

// resize resizes the pod in place. The kubelet then zeroes the pod's hugetlb limit, and
// sets a quota on pod and container. The daemon must undo both.
func (h *holder) resize(t *testing.T) {
	if stack.Kubernetes == "1.36" {
		// Before 1.37, the API server takes a container's resources.claims for a change.
		if err := resizeCPU(t, h.pod, app, "3"); err == nil || !strings.Contains(err.Error(), "only cpu and memory") {
			t.Fatalf("got the error %v, want the API server's refusal", err)
		}
		h.check(t)
		return
	}
	const repairs = `dranuma_drift_repairs_total{file="hugetlb.2MB.max"}`
	must(t, cluster.UpgradeDriver(t.Context(), withoutPeriodicPass))
	h.tamper(t, "a resize")
	container := cgroupOf(t, h.pod, app)
	pod := container.parent()
	repaired, weight := metric(t, repairs), pod.read(t, "cpu.weight")

	must(t, resizeCPU(t, h.pod, app, "3"))
	eventually(t, func() error {
		// The kubelet shrinks the pod's cgroup after its containers', so a new weight
		// there means that it has finished.
		if pod.read(t, "cpu.weight") == weight {
			return errors.New("the kubelet has not resized the pod")
		}
		if metric(t, repairs) == repaired {
			return errors.New("the daemon has counted no repair of a hugetlb limit")
		}
		if limits, quota := pod.hugepageLimits(t), pod.quota(t); limits != claimedHugepages || quota != "max" {
			return fmt.Errorf("the pod has the hugepage limits %v and the quota %s", limits, quota)
		}
		return nil
	})
	h.awaitSystemdTold(t)
	h.check(t)
}

func (h *holder) upgrade(t *testing.T) {
	tag := strconv.FormatInt(time.Now().Unix(), 10)
	image := "localhost/dranuma:v" + tag
	onNode(t, fmt.Sprintf("ctr --namespace k8s.io images tag %s %s", daemonPod(t).Spec.Containers[0].Image, image))
	must(t, cluster.BeginUpgrade(t.Context(), "--set=image.tag=v"+tag, withPeriodicPass))
	h.createPod(t, "bystander")
	must(t, cluster.AwaitRollout(t.Context()))

	daemon, bystander := daemonPod(t), h.awaitPod(t, "bystander")
	equal(t, "the daemon's image", daemon.Spec.Containers[0].Image, image)
	equal(t, "restarts of the new daemon", containerStatus(daemon, daemonName).RestartCount, 0)
	equal(t, "restarts of a pod that started meanwhile", containerStatus(bystander, app).RestartCount, 0)
	equal(t, "its warnings", h.warningsOf(t, bystander.Name), "")
	equal(t, "its CPUs", cgroupOf(t, bystander, app).cpus(t), ordinaryCPUs(t).Minus(h.cpus))
	h.check(t)
	h.deletePod(t, "bystander")
}

func (h *holder) restartKubelet(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	slices := cluster.Client.ResourceV1().ResourceSlices()
	before, err := slices.List(ctx, metav1.ListOptions{})
	must(t, err)
	changes, err := slices.Watch(ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	must(t, err)
	defer changes.Stop()

	onNode(t, "systemctl restart --no-block kubelet")
	gap, err := timeUntilRestored(changes.ResultChan(), len(before.Items))
	must(t, err)
	t.Logf("the slices were missing for %s", gap.Round(time.Millisecond))
	if gap > maxSliceGap {
		t.Errorf("that is longer than %s", maxSliceGap)
	}
	// Reading the logs waits for the kubelet, which rewrites its own cgroups before it
	// serves logs. So the check below comes after those writes.
	equal(t, "CPUs at the start", startingCPUs(t, h.pod, app), h.cpus)
	h.check(t)
}

// timeUntilRestored returns the time from the first deletion that a watch shows
// until count objects have been added.
func timeUntilRestored(events <-chan watch.Event, count int) (time.Duration, error) {
	var deleted time.Time
	for event := range events {
		switch {
		case event.Type == watch.Deleted && deleted.IsZero():
			deleted = time.Now()
		case event.Type == watch.Added && !deleted.IsZero():
			if count--; count == 0 {
				return time.Since(deleted), nil
			}
		}
	}
	if deleted.IsZero() {
		return 0, errors.New("nothing was deleted")
	}
	return 0, fmt.Errorf("%d objects did not come back", count)
}

func (h *holder) restartRuntime(t *testing.T) {
	daemon := containerStatus(daemonPod(t), daemonName)
	restartContainerd(t)
	equal(t, "dranuma_nri_connected", metric(t, "dranuma_nri_connected"), "1")
	equal(t, "the daemon's container", containerStatus(daemonPod(t), daemonName).ContainerID, daemon.ContainerID)
	h.check(t)
}

func (h *holder) reboot(t *testing.T) {
	onlyInFull(t, "TestRebootKeepsLiveClaimsAndFreesEndedOnes")
	daemon := containerStatus(daemonPod(t), daemonName).ContainerID
	must(t, cluster.Reboot(t.Context()))
	eventually(t, func() error {
		if containerStatus(daemonPod(t), daemonName).ContainerID == daemon {
			return errors.New("the daemon has not started again")
		}
		return nil
	})
	h.hurry(t, h.pod.Name)
	h.awaitNewContainer(t)
	awaitBestFence(t, h.pod)
}

// warningsOf returns the reasons and messages of a pod's warning Events.
func (n namespace) warningsOf(t *testing.T, pod string) (text string) {
	t.Helper()
	events, err := cluster.Client.CoreV1().Events(string(n)).List(t.Context(), metav1.ListOptions{
		FieldSelector: fmt.Sprintf("involvedObject.kind=Pod,involvedObject.name=%s,type=%s", pod, corev1.EventTypeWarning),
	})
	must(t, err)
	for i := range events.Items {
		text += fmt.Sprintf("%s: %s\n", events.Items[i].Reason, events.Items[i].Message)
	}
	return text
}
