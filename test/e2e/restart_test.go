//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPlacementsOutliveTheDaemon(t *testing.T) {
	ns := newNamespace(t)
	holder := ns.runExample(t, "basic")
	placed := placementOf(t, holder)
	held := placed.cpus.String()

	t.Run("a restarted container gets the same CPUs", func(t *testing.T) {
		holder = ns.restartApp(t, holder)
		equal(t, "CPUs at the start", startingCPUs(t, holder, app).String(), held)
	})

	must(t, cluster.StopDriver(t.Context()))
	ns.createPod(t, "latecomer")
	t.Run("without the daemon a restarted container is pinned from its first instruction", func(t *testing.T) {
		holder = ns.restartApp(t, holder)
		equal(t, "CPUs at the start", startingCPUs(t, holder, app).String(), held)
		container := cgroupOf(t, holder, app)
		equal(t, "NUMA nodes", container.read(t, "cpuset.mems.effective"), placed.mems.String())
		equal(t, "quota", container.quota(t), "max")
		equal(t, "hugepage limit", container.read(t, "hugetlb.2MB.rsvd.max"), "67108864")
	})
	latecomer := cgroupOf(t, ns.awaitPod(t, "latecomer"), app)

	must(t, cluster.StartDriver(t.Context()))
	t.Run("a pod that started meanwhile is confined once the daemon is ready", func(t *testing.T) {
		equal(t, "CPUs", latecomer.cpus(t).String(), allCPUs.Minus(placed.cpus).String())
	})
	t.Run("no placement has changed", func(t *testing.T) {
		equal(t, "CPUs", cgroupOf(t, holder, app).cpus(t).String(), held)
		equal(t, "status cpus", placementOf(t, holder).cpus.String(), held)
	})
	t.Run("the held CPUs are not given out again", func(t *testing.T) {
		ns.createHolder(t, "next", amounts{"cpu": "2"})
		next := startingCPUs(t, ns.awaitPod(t, "next"), app)
		equal(t, "CPUs", next.Len(), 2)
		equal(t, "overlap", next.Intersect(placed.cpus).String(), "")
	})
}

// restartApp kills a pod's main container, and returns the pod once the
// kubelet runs a new one.
func (n namespace) restartApp(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	old := containerStatus(pod, app).ContainerID
	onNode(t, fmt.Sprintf("echo 1 >'%s/cgroup.kill'", cgroupOf(t, pod, app)))
	return n.awaitPodState(t, pod.Name, func(pod *corev1.Pod) error {
		if status := containerStatus(pod, app); status.ContainerID == old || status.State.Running == nil {
			return errors.New("the container has not restarted: " + status.State.String())
		}
		return nil
	})
}
