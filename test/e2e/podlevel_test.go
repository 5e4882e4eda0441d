//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// second and third name the containers of the pod-level example that have no CPUs of their
// own.
const second, third = "logs", "metrics"

func TestLabelledDeploymentIsAlignedAsAWhole(t *testing.T) {
	t.Cleanup(func() { must(t, cluster.StopController(context.Background())) })
	must(t, cluster.StartController(t.Context()))
	ns := newNamespace(t)
	pod := ns.runExample(t, "pod-level")
	own, shared := startingCPUs(t, pod, app), startingCPUs(t, pod, second)
	held := own.Union(shared)
	node := nodesOf(held).First()

	t.Run("the first container has 3 CPUs, and the other two share 2", func(t *testing.T) {
		equal(t, "the first's CPUs", own.Len(), 3)
		equal(t, "the second's CPUs", shared.Len(), 2)
		equal(t, "the third's CPUs", startingCPUs(t, pod, third), shared)
		equal(t, "overlap", own.Intersect(shared), mask.Set{})
		equal(t, "NUMA nodes", nodesOf(held).Len(), 1)
		equal(t, "status cpus", placementOf(t, pod).cpus, held)
		equal(t, "the daemon's pod", cgroupOf(t, daemonPod(t), daemonName).cpus(t), ordinaryCPUs(t).Minus(held))
	})

	t.Run("the containers share one budget of hugepages", func(t *testing.T) {
		const file = "/run/dranuma/hugepages-2Mi/held"
		_, err := cluster.Exec(t.Context(), pod, app, "fallocate", "-l", strconv.Itoa(48*mebibyte), file)
		must(t, err)
		seen := probe(t, pod, second, "-hugepages=16", "-excess=18")
		checkMapping(t, seen.AnonymousHugepages, node, 16, hugepageKiB)
		checkMapping(t, seen.FileHugepages, node, 16, hugepageKiB)
		equal(t, "more than the first container has left", [2]string{seen.AnonymousExcess.Errno, seen.FileExcess.Errno}, [2]string{"ENOMEM", "ENOMEM"})
		_, err = cluster.Exec(t.Context(), pod, app, "rm", file)
		must(t, err)
	})

	exceeds := string(v1alpha1.ReasonMemoryExceedsClaim)
	if warnings := ns.warningsOf(t, pod.Name); strings.Contains(warnings, exceeds) {
		t.Errorf("the pod is within its claim, yet has the warnings:\n%s", warnings)
	}
	ns.tamper(t, "a resize")
	resized := ns.resizePodMemory(t, pod, 768)

	t.Run("a resize of the pod's memory keeps the pinning", func(t *testing.T) {
		for name, cpus := range map[string]mask.Set{app: own, second: shared, third: shared} {
			equal(t, "the container "+name, containerStatus(resized, name).ContainerID, containerStatus(pod, name).ContainerID)
			c := cgroupOf(t, pod, name)
			equal(t, "CPUs of "+name, c.cpus(t), cpus)
			equal(t, "NUMA nodes of "+name, c.read(t, "cpuset.mems.effective"), strconv.Itoa(node))
		}
		first := cgroupOf(t, pod, app)
		equal(t, "the first's quota", first.quota(t), "max")
		equal(t, "the pod's quota", first.parent().quota(t), "max")
		equal(t, "the first's own memory limit", first.read(t, "memory.max"), strconv.Itoa(256*mebibyte))
	})
	t.Run("all the hugepages can still be mapped", func(t *testing.T) {
		c := cgroupOf(t, pod, third)
		eventually(t, func() error {
			if limits := c.parent().hugepageLimits(t); limits != claimedHugepages {
				return fmt.Errorf("the pod has the hugepage limits %v", limits)
			}
			return nil
		})
		seen := probe(t, pod, third, "-hugepages=64", "-excess=66")
		equal(t, "CPUs", seen.CPUs, shared.String())
		checkHugepages(t, seen, c, 64)
	})
	t.Run("an Event says that the pod has outgrown its claim", func(t *testing.T) {
		eventually(t, func() error {
			if warnings := ns.warningsOf(t, pod.Name); !strings.Contains(warnings, exceeds) {
				return fmt.Errorf("the pod has no %s Event: %q", exceeds, warnings)
			}
			return nil
		})
	})
}

// resizePodMemory sets a pod's own request and limit, and returns the pod once the
// kubelet has finished.
func (n namespace) resizePodMemory(t *testing.T, pod *corev1.Pod, mib int64) *corev1.Pod {
	t.Helper()
	patch := fmt.Appendf(nil, `{"spec": {"resources": {"requests": {"memory": "%dMi"}, "limits": {"memory": "%[1]dMi"}}}}`, mib)
	patched, err := cluster.Client.CoreV1().Pods(string(n)).Patch(t.Context(), pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "resize")
	must(t, err)
	podCgroup := cgroupOf(t, pod, app).parent()
	return n.awaitPodState(t, pod.Name, func(pod *corev1.Pod) error {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodResizePending || condition.Type == corev1.PodResizeInProgress {
				return fmt.Errorf("%s: %s", condition.Type, condition.Message)
			}
		}
		if limit := podCgroup.read(t, "memory.max"); pod.Status.ObservedGeneration < patched.Generation || limit != fmt.Sprint(mib*mebibyte) {
			return fmt.Errorf("the kubelet has seen generation %d of %d, and the pod's memory.max is %s", pod.Status.ObservedGeneration, patched.Generation, limit)
		}
		return nil
	})
}
