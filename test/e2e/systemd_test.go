//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

// Linux 7.0 lets a reload of systemd empty the cpuset of a pod's slice, unless systemd knows it.
func TestSystemdIsToldThePodsCPUs(t *testing.T) {
	onlyInFullWithoutTwin(t)
	if stack.CgroupDriver != guest.Systemd {
		t.Skip("the pods' cgroups are no slices")
	}
	changeValues(t, "--set=extraArgs={--pod-cpusets-in-systemd}")
	ns := newNamespace(t)
	ns.createPod(t, "ordinary")
	ordinary := cgroupOf(t, ns.awaitPod(t, "ordinary"), app).parent()
	ns.createHolder(t, "holder", amounts{"cpu": "2"})
	pod := ns.awaitPod(t, "holder")
	awaitBestFence(t, pod)
	held, container := placementOf(t, pod).cpus, cgroupOf(t, pod, app)

	awaitTold := func(t *testing.T, slice cgroup) (listed mask.Set) {
		t.Helper()
		eventually(t, func() error {
			listed = parseList(t, slice.read(t, "cpuset.cpus"))
			if told := slice.allowedCPUs(t); told != listed || listed.Len() == 0 {
				return fmt.Errorf("%s lists the CPUs %q, and systemd has %q", slice, listed, told)
			}
			return nil
		})
		return listed
	}
	unclaimed, holders := ordinaryCPUs(t).Minus(held), awaitTold(t, container.parent())
	equal(t, "the ordinary pod's list", awaitTold(t, ordinary), unclaimed)
	equal(t, "held CPUs in the holder pod's list", holders.Intersect(held), held)

	t.Run("a reload changes nothing", func(t *testing.T) {
		ns.tamper(t, "a reload of systemd")
		freezeDaemon(t)
		reloadSystemd(t)
		equal(t, "the ordinary pod's list", ordinary.read(t, "cpuset.cpus"), unclaimed.String())
		equal(t, "the holder pod's list", container.parent().read(t, "cpuset.cpus"), holders.String())
		checkPartition(t, container, "root", held)
	})
	t.Run("systemd learns of a release", func(t *testing.T) {
		ns.deletePod(t, "holder")
		equal(t, "the ordinary pod's list", awaitTold(t, ordinary), ordinaryCPUs(t))
	})
}
