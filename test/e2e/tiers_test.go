//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed"
)

// The service and the holder land on NUMA node 0, which the scheduler tries first. Of its
// eight CPUs two are reserved, two are the pool's floor, and the pool may borrow two more.
func TestPoolFollowsItsLoadBesideBatchWork(t *testing.T) {
	// The daemon stands in for a node agent, which saves starting one.
	changeValues(t, "--values=demo/examples/tiers/chart/values.yaml", "--set=nodeConfig.nodeAgents[0].namespace="+testbed.DriverNamespace)
	ns := newNamespace(t)
	must(t, cluster.Apply(t.Context(), string(ns), "demo/examples/tiers"))
	// The example's batch pod takes the idlest NUMA node. One that must be beside the service replaces it.
	if cpus := startingCPUs(t, ns.awaitPod(t, "tiers-batch"), app); cpus != numaNodes[0].CPUs && cpus != numaNodes[1].CPUs {
		t.Errorf("the example's batch pod has CPUs %s, want all of one NUMA node", cpus)
	}
	ns.deletePod(t, "tiers-batch")
	ns.createBatchPodOnNUMANode0(t, "batch")
	servicePod, batchPod, agentPod := ns.awaitPod(t, "tiers-service"), ns.awaitPod(t, "batch"), daemonPod(t)
	service, batch, agent := cgroupOf(t, servicePod, app), cgroupOf(t, batchPod, app), cgroupOf(t, agentPod, daemonName)
	floor := startingCPUs(t, servicePod, app)

	t.Run("each tier starts on its CPUs", func(t *testing.T) {
		equal(t, "number of the service's", floor.Len(), 2)
		equal(t, "the batch pod's", startingCPUs(t, batchPod, app), numaNodes[0].CPUs)
		equal(t, "the node agent's", agent.cpus(t), numaNodes[0].Cores[0])
	})

	loops, err := cluster.Exec(t.Context(), servicePod, app, "sh", "-c", "for i in 1 2 3 4 5; do yes >/dev/null 2>&1 & echo $!; done")
	must(t, err)
	var borrowed, held mask.Set
	t.Run("the pool grows under load", func(t *testing.T) {
		borrowed = service.awaitCPUs(t, 4).Minus(floor)
		equal(t, "number of borrowed CPUs", borrowed.Len(), 2)
		checkWitness(t)
	})

	t.Run("a claim has a borrowed CPU back before its container starts", func(t *testing.T) {
		ns.createClaim(t, "holder", amounts{"cpu": "3"})
		ns.createPod(t, "holder", withClaim("holder"), printingCPUsOf(service, batch))
		holder := ns.awaitPod(t, "holder")
		if held = startingCPUs(t, holder, app); !held.Overlaps(borrowed) || held.Overlaps(floor) {
			t.Fatalf("the claim holds %s, want some of the borrowed %s and none of the floor %s", held, borrowed, floor)
		}
		logs, err := cluster.Logs(t.Context(), holder, app)
		must(t, err)
		seen := strings.Fields(logs)
		equal(t, "held CPUs that the service had", parseList(t, seen[0]).Intersect(held), mask.Set{})
		equal(t, "the batch pod's CPUs", parseList(t, seen[1]), numaNodes[0].CPUs.Minus(held))
		service.awaitCPUs(t, 3)
	})

	_, err = cluster.Exec(t.Context(), servicePod, app, append([]string{"kill"}, strings.Fields(loops)...)...)
	must(t, err)
	t.Run("the pool shrinks after the load", func(t *testing.T) {
		equal(t, "CPUs", service.awaitCPUs(t, 2), floor)
	})

	t.Run("the values survive a reload of systemd, with no help from the daemon", func(t *testing.T) {
		ns.tamper(t, "a reload of systemd")
		freezeDaemon(t)
		reloadSystemd(t)
		equal(t, "the batch pod's cpu.idle", batch.parent().read(t, "cpu.idle"), "1")
		equal(t, "the batch pod's CPUs", batch.cpus(t), numaNodes[0].CPUs.Minus(held))
		equal(t, "the service's weight", service.read(t, "cpu.weight"), "60")
		equal(t, "its pod's weight", service.parent().read(t, "cpu.weight"), "60")
		equal(t, "the service's CPUs", service.cpus(t), floor)
	})

	t.Run("nothing has restarted", func(t *testing.T) {
		for _, pod := range []*corev1.Pod{servicePod, batchPod} {
			equal(t, pod.Name, containerStatus(ns.awaitPod(t, pod.Name), app).ContainerID, containerStatus(pod, app).ContainerID)
		}
		equal(t, "the daemon", daemonContainer(t), containerStatus(agentPod, daemonName).ContainerID)
	})
}

// createBatchPodOnNUMANode0 creates a pod that keeps one CPU busy on reclaimed time.
func (n namespace) createBatchPodOnNUMANode0(t *testing.T, name string) {
	t.Helper()
	n.createClaim(t, name, amounts{"cpu": "500m"}, func(claim *resourceapi.DeviceClaim) {
		request := claim.Requests[0].Exactly
		request.DeviceClassName = "reclaimed.dra.numa"
		request.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{
			Expression: `device.attributes["resource.kubernetes.io"].numaNode == 0`,
		}}}
	})
	n.createPod(t, name, withClaim(name), func(spec *corev1.PodSpec) {
		spec.Containers[0].Command[2] = "sha256sum /dev/zero & " + spec.Containers[0].Command[2]
	})
}

// churn starts a pod of each QoS class and a holder, and deletes them.
func (n namespace) churn(t *testing.T) {
	some := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
	n.createPod(t, "best-effort")
	n.createPod(t, "burstable", func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Requests = some })
	n.createPod(t, "guaranteed", func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Limits = some })
	n.createHolder(t, "pinned", amounts{"cpu": "2"})
	names := []string{"best-effort", "burstable", "guaranteed", "pinned"}
	for _, name := range names {
		n.awaitPod(t, name)
	}
	n.deletePod(t, names...)
	must(t, cluster.Client.ResourceV1().ResourceClaims(string(n)).Delete(t.Context(), "pinned", metav1.DeleteOptions{}))
	n.checkNoDrift(t)
}

// changeValues changes the release until the test ends. Call it before newNamespace.
func changeValues(t *testing.T, helmArgs ...string) {
	t.Helper()
	before := published(t)
	undo, err := cluster.ChangeValues(t.Context(), helmArgs...)
	must(t, err)
	t.Cleanup(func() {
		must(t, undo(context.Background()))
		awaitOffer(t, before)
	})
}

// printingCPUsOf has a container begin by printing which CPUs other cgroups have.
func printingCPUsOf(cgroups ...cgroup) podOption {
	return func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{{Name: "cgroups", HostPath: &corev1.HostPathVolumeSource{Path: string(rootCgroup)}}}
		container, command := &spec.Containers[0], "cat"
		container.VolumeMounts = []corev1.VolumeMount{{Name: "cgroups", MountPath: "/host" + string(rootCgroup), ReadOnly: true}}
		for _, c := range cgroups {
			command += fmt.Sprintf(" '/host%s/cpuset.cpus.effective'", c.leaf())
		}
		container.Command[2] = command + "; " + container.Command[2]
	}
}

// awaitCPUs returns the cgroup's effective CPUs once there are count of them.
func (c cgroup) awaitCPUs(t *testing.T, count int) (cpus mask.Set) {
	t.Helper()
	eventually(t, func() error {
		if cpus = c.cpus(t); cpus.Len() != count {
			return fmt.Errorf("%s has CPUs %s, want %d of them", c, cpus, count)
		}
		return nil
	})
	return cpus
}

// awaitPagesOn waits for the cgroup to have at least that many bytes of anonymous memory
// on a NUMA node.
func (c cgroup) awaitPagesOn(t *testing.T, numaNode, bytes int) {
	t.Helper()
	eventually(t, func() error {
		var got [2]int
		if _, err := fmt.Sscanf(c.read(t, "memory.numa_stat"), "anon N0=%d N1=%d", &got[0], &got[1]); err != nil {
			return err
		}
		if got[numaNode] < bytes {
			return fmt.Errorf("%s has %d bytes on the NUMA nodes, want %d on node %d", c, got, bytes, numaNode)
		}
		return nil
	})
}
