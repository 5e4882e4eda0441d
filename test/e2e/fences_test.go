//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

func TestContainersThatShareARequestHaveNoPartition(t *testing.T) {
	onlyInFull(t, "TestPartitionGivesWayWhileContainersShareItsCPUs")
	ns := newNamespace(t)
	ns.createClaim(t, "pair", amounts{"cpu": "2"})
	ns.createPod(t, "pair", withClaim("pair"), withTwin, func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever })
	pod := ns.awaitPod(t, "pair")
	held := placementOf(t, pod).cpus
	equal(t, "held CPUs", held.Len(), 2)

	t.Run("the status has the weaker fence, and why", func(t *testing.T) {
		awaitFence(t, pod, v1alpha1.FenceCPUSet, `containers "app" and "twin" share CPUs`)
		equal(t, "exclusive CPUs", exclusiveCPUs(t), "")
	})
	t.Run("both run on exactly the held CPUs, and no other pod does", func(t *testing.T) {
		for _, name := range []string{app, twin} {
			equal(t, name+" at its start", startingCPUs(t, pod, name), held)
			equal(t, name, cgroupOf(t, pod, name).cpus(t), held)
		}
		equal(t, "the daemon's pod", cgroupOf(t, daemonPod(t), daemonName).cpus(t), ordinaryCPUs(t).Minus(held))
	})
	t.Run("the partition returns when one has ended", func(t *testing.T) {
		cgroupOf(t, pod, twin).kill(t)
		awaitFence(t, pod, v1alpha1.FencePartition, "")
		checkPartition(t, cgroupOf(t, pod, app), "root", held)
	})
}

func TestIsolatedCPUsAreAnIsolatedPartition(t *testing.T) {
	if stack.IsolCPUs == "" {
		t.Skip(`the node has no isolated CPUs; "make e2e-cgroupfs" and "make e2e-stacks" run this test`)
	}
	ns := newNamespace(t)
	must(t, cluster.Apply(t.Context(), string(ns), "test/e2e/testdata/isolated-claim.yaml"))
	ns.createPod(t, "holder", withClaim("isolated"))
	pod := ns.awaitPod(t, "holder")
	held := startingCPUs(t, pod, app)

	equal(t, "held CPUs that are isolated", held.Intersect(parseList(t, stack.IsolCPUs)).Len(), 2)
	awaitFence(t, pod, v1alpha1.FenceIsolatedPartition, "")
	checkPartition(t, cgroupOf(t, pod, app), "isolated", held)
	equal(t, "the daemon's pod", cgroupOf(t, daemonPod(t), daemonName).cpus(t), ordinaryCPUs(t))

	ns.deletePod(t, "holder")
	equal(t, "exclusive CPUs after the pod", exclusiveCPUs(t), "")
}

// awaitFence waits for the status of a pod's claim to show a fence, with a reason
// that starts with the given one.
func awaitFence(t *testing.T, pod *corev1.Pod, fence v1alpha1.Fence, reason string) {
	t.Helper()
	eventually(t, func() error {
		status := deviceStatusOf(t, pod)
		if status.Fence != fence || !strings.HasPrefix(status.FenceReason, reason) {
			return fmt.Errorf("the fence is %s (%q), want %s (%q)", status.Fence, status.FenceReason, fence, reason)
		}
		return nil
	})
}

// hasPartitions reports whether the kernel can make a partition below the kubelet's cgroups.
func hasPartitions() bool {
	return stack.Kernel != guest.Linux61
}

// awaitBestFence waits for the strongest fence that the kernel allows a holder.
func awaitBestFence(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	if hasPartitions() {
		awaitFence(t, pod, v1alpha1.FencePartition, "")
		return
	}
	awaitFence(t, pod, v1alpha1.FenceCPUSet, "")
	if reason := deviceStatusOf(t, pod).FenceReason; !strings.Contains(reason, "Linux 6.7") {
		t.Errorf("the fence's reason is %q, want one that names the kernel that is needed", reason)
	}
}

// checkPartition checks that the kernel gives cpus to the container alone.
func checkPartition(t *testing.T, container cgroup, kind string, cpus mask.Set) {
	t.Helper()
	equal(t, "partition", container.read(t, "cpuset.cpus.partition"), kind)
	equal(t, "CPUs", container.cpus(t), cpus)
	equal(t, "CPUs of the root cgroup", rootCgroup.cpus(t), allCPUs.Minus(cpus))
	for name, allowed := range hostDaemonCPUs(t) {
		equal(t, "held CPUs on which "+name+" may run", allowed.Intersect(cpus), mask.Set{})
	}
}

// eventually fails the test unless check comes to return nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, testbed.Eventually(lasting(t), func(context.Context) error { return check() }))
}
