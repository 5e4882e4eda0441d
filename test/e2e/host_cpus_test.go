//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

// The holder has two containers, so its CPUs are no partition, and the host can take them.
func TestHostWithholdsHeldCPUs(t *testing.T) {
	onlyInFullWithoutTwin(t)
	ns := newNamespace(t)
	ns.createClaim(t, "pair", amounts{"cpu": "2"})
	ns.createPod(t, "pair", withClaim("pair"), withTwin)
	held, before := placementOf(t, ns.awaitPod(t, "pair")).cpus, published(t)
	equal(t, "the claim's NUMA node", nodesOf(held), mask.Of(0))
	// The first container had a partition until the second started.
	eventually(t, func() error {
		if hasPartitions() && exclusiveCPUs(t) != "" {
			return errors.New("the holder's CPUs are still set aside for a partition")
		}
		return nil
	})
	ns.tamper(t, "the host's cpusets")

	// withhold runs a script that has the cgroup culprit keep the held CPUs from pods.
	withhold := func(t *testing.T, culprit, script, undo string) {
		pod := ns.awaitPod(t, "pair")
		t.Cleanup(func() { onNode(t, undo) })
		onNode(t, script)
		actual := cgroupOf(t, pod, app).cpus(t)
		if actual.Overlaps(held) {
			t.Fatalf("the holder still has the CPUs %s, so nothing is withheld", actual)
		}

		t.Run("the offer shrinks, and an Event names the cgroup", func(t *testing.T) {
			awaitOffer(t, before.plus(offer{"numa0/cpu": -2}))
			awaitNodeEvent(t, v1alpha1.ReasonOfferAdjusted, culprit)
		})
		t.Run("the status and doctor tell that the holder is not pinned", func(t *testing.T) {
			ns.awaitEvent(t, "pair", v1alpha1.ReasonNotPinned, culprit)
			awaitStatus(t, pod, func(status v1alpha1.DeviceStatus) bool {
				return warns(status, v1alpha1.ReasonNotPinned) && status.Fence == v1alpha1.FenceCPUSet &&
					strings.Contains(status.FenceReason, culprit) && status.EffectiveCPUs == cgroupOf(t, pod, app).cpus(t).String()
			})
			report, err := cluster.Exec(t.Context(), daemonPod(t), daemonName, "dranuma", "doctor")
			if err == nil || !strings.Contains(report, culprit) {
				t.Errorf("doctor should fail and name %s, but has the error %v, and prints:\n%s", culprit, err, report)
			}
		})
		t.Run("a restart is refused, and an Event names the cgroup", func(t *testing.T) {
			cgroupOf(t, pod, app).kill(t)
			ns.awaitPodState(t, "pair", func(now *corev1.Pod) error {
				status := containerStatus(now, app)
				if status.ContainerID == containerStatus(pod, app).ContainerID {
					return errors.New("the kubelet has not tried to restart the container")
				}
				if status.State.Running != nil {
					t.Fatalf("the container has started on the CPUs %s", startingCPUs(t, now, app))
				}
				return nil
			})
			ns.awaitEvent(t, "pair", v1alpha1.ReasonStartRefused, culprit)
		})
		t.Run("all is well when the CPUs are back", func(t *testing.T) {
			onNode(t, undo)
			equal(t, "CPUs at the start", startingCPUs(t, ns.awaitRestart(t, pod), app), held)
			awaitOffer(t, before)
			awaitStatus(t, pod, func(status v1alpha1.DeviceStatus) bool {
				return !warns(status, v1alpha1.ReasonNotPinned) && !warns(status, v1alpha1.ReasonStartRefused)
			})
			checkWitness(t)
		})
	}
	t.Run("in a partition", func(t *testing.T) {
		if !hasPartitions() {
			t.Skip("this kernel cannot make a partition of CPUs that the kubelet's cgroup lists")
		}
		// The kubelet's cgroup lists all CPUs, so a partition right beside it would be invalid.
		const dir = rootCgroup + "/hostrt"
		withhold(t, "hostrt/loop",
			fmt.Sprintf(`mkdir -p %s/loop; cd %[1]s; echo +cpuset >cgroup.subtree_control
				echo %s | tee cpuset.cpus.exclusive loop/cpuset.cpus loop/cpuset.cpus.exclusive
				echo root >loop/cpuset.cpus.partition`, dir, held),
			fmt.Sprintf("[ ! -d %s ] || { echo member >%[1]s/loop/cpuset.cpus.partition; rmdir %[1]s/loop %[1]s; }", dir))
	})
	t.Run("outside the kubelet's cgroup", func(t *testing.T) {
		culprit, allow := "kubepods.slice", "systemctl set-property --runtime kubepods.slice AllowedCPUs=%s"
		if stack.CgroupDriver == guest.Cgroupfs {
			culprit, allow = "kubepods", "echo %s >/sys/fs/cgroup/kubepods/cpuset.cpus"
		}
		withhold(t, culprit, fmt.Sprintf(allow, allCPUs.Minus(held)), fmt.Sprintf(allow, allCPUs))
	})
}

func TestHoldersEndWhileAHostSliceListsHeldCPUs(t *testing.T) {
	onlyInFullWithoutTwin(t)
	ns := newNamespace(t)
	ns.createHolder(t, "listed", amounts{"cpu": "2"})
	ns.createHolder(t, "other", amounts{"cpu": "2"})
	listed, other := ns.awaitPod(t, "listed"), ns.awaitPod(t, "other")
	awaitBestFence(t, listed)
	awaitBestFence(t, other)
	kept, freed := placementOf(t, listed).cpus, placementOf(t, other).cpus

	ns.tamper(t, "a host slice's cpuset")
	t.Cleanup(func() { onNode(t, "systemctl stop hostwork.slice; systemctl revert hostwork.slice") })
	onNode(t, "systemd-run --quiet --slice=hostwork.slice sleep infinity; systemctl set-property --runtime hostwork.slice AllowedCPUs="+kept.String())
	equal(t, "the slice's list", (rootCgroup+"/hostwork.slice").read(t, "cpuset.cpus"), kept.String())

	daemon := cgroupOf(t, daemonPod(t), daemonName)
	ns.deletePod(t, "other")
	eventually(t, func() error {
		if cpus := daemon.cpus(t); !cpus.Contains(freed) {
			return fmt.Errorf("an ordinary pod has the CPUs %s, but %s are free again", cpus, freed)
		}
		return nil
	})
	ns.deletePod(t, "listed")
	equal(t, "records", onNode(t, "ls "+ledgerDir), "")
	equal(t, "exclusive CPUs", exclusiveCPUs(t), "")
}

func TestOfflineCPUsAreNoPartition(t *testing.T) {
	onlyInFullWithoutTwin(t)
	ns := newNamespace(t)
	ns.createHolder(t, "holder", amounts{"cpu": "2"})
	pod := ns.awaitPod(t, "holder")
	awaitBestFence(t, pod)
	held, container, before := placementOf(t, pod).cpus, cgroupOf(t, pod, app), published(t)
	setOnline := func(t *testing.T, cpus mask.Set, value int) {
		for cpu := range cpus.All() {
			onNode(t, fmt.Sprintf("echo %d >/sys/devices/system/cpu/cpu%d/online", value, cpu))
		}
	}
	t.Cleanup(func() {
		setOnline(t, held, 1)
		awaitOffer(t, before)
	})

	awaitTold := func(t *testing.T, offline int64) {
		awaitOffer(t, before.plus(offer{"numa0/cpu": -offline}))
		awaitStatus(t, pod, func(status v1alpha1.DeviceStatus) bool {
			return warns(status, v1alpha1.ReasonCPUOffline) && status.Fence == v1alpha1.FenceCPUSet &&
				strings.Contains(status.FenceReason, "offline") && status.EffectiveCPUs == container.cpus(t).String()
		})
	}

	t.Run("when some are offline", func(t *testing.T) {
		setOnline(t, mask.Of(held.First()), 0)
		awaitTold(t, 1)
	})
	t.Run("when all are offline", func(t *testing.T) {
		// Linux 6.12 refuses to take the last CPU of a partition offline.
		ns.tamper(t, "a partition that is ended by hand")
		thaw := freezeDaemon(t)
		onNode(t, fmt.Sprintf("echo member >'%s/cpuset.cpus.partition'", container))
		setOnline(t, held, 0)
		thaw()
		awaitTold(t, 2)
	})
	t.Run("the partition returns with them", func(t *testing.T) {
		setOnline(t, held, 1)
		awaitBestFence(t, pod)
		awaitStatus(t, pod, func(status v1alpha1.DeviceStatus) bool { return !warns(status, v1alpha1.ReasonCPUOffline) })
		checkPartition(t, container, "root", held)
	})
}

// awaitStatus waits until accept is true of the first device of a pod's claim.
func awaitStatus(t *testing.T, pod *corev1.Pod, accept func(v1alpha1.DeviceStatus) bool) {
	t.Helper()
	eventually(t, func() error {
		if status := deviceStatusOf(t, pod); !accept(status) {
			return fmt.Errorf("the claim's status is %+v", status)
		}
		return nil
	})
}

func warns(status v1alpha1.DeviceStatus, reason v1alpha1.Reason) bool {
	return slices.ContainsFunc(status.Warnings, func(w v1alpha1.Warning) bool { return w.Reason == reason })
}

// awaitEvent waits for a warning Event on a pod, whose message has words.
func (n namespace) awaitEvent(t *testing.T, pod string, reason v1alpha1.Reason, words string) {
	t.Helper()
	eventually(t, func() error {
		warnings := n.warningsOf(t, pod)
		for line := range strings.Lines(warnings) {
			if strings.HasPrefix(line, string(reason)+": ") && strings.Contains(line, words) {
				t.Log(strings.TrimSpace(line))
				return nil
			}
		}
		return fmt.Errorf("no %s Event mentions %q among:\n%s", reason, words, warnings)
	})
}
