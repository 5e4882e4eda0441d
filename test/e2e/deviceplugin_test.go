//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	offering "github.com/dranuma/dranuma/pkg/offer"
)

func TestLabelledPodLandsBesideADevicePluginsDevice(t *testing.T) {
	onlyInFull(t, "TestAlignWith")
	const nic = "example.com/right-nic"
	t.Cleanup(func() { must(t, cluster.StopController(context.Background())) })
	must(t, cluster.StartController(t.Context()))
	ns := newNamespace(t)
	must(t, cluster.StartDevicePlugin(t.Context(), string(ns), nic, 1, 1))
	eventually(t, func() error {
		slices, err := cluster.Kubectl(t.Context(), "get", "resourceslices", "--output=yaml")
		if attribute := offering.ResourceAttribute(nic); err == nil && strings.Count(slices, attribute) != 1 {
			return fmt.Errorf("one device should have the attribute %s:\n%s", attribute, slices)
		}
		return err
	})
	run := func(name string, annotations map[string]string) *corev1.Pod {
		pod := newPod(name, withLimits(corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("64Mi"), nic: resource.MustParse("1"),
		}))
		pod.Labels, pod.Annotations = map[string]string{v1alpha1.LabelAlign: "true"}, annotations
		_, err := cluster.Client.CoreV1().Pods(string(ns)).Create(t.Context(), pod, metav1.CreateOptions{})
		must(t, err)
		return ns.awaitPod(t, name)
	}

	aligned := run("aligned", map[string]string{v1alpha1.AnnotationAlignWith: nic})
	equal(t, "the NUMA node of the aligned pod's CPUs", nodesOf(startingCPUs(t, aligned, app)), mask.Of(1))
	equal(t, "that of its memory", cgroupOf(t, aligned, app).read(t, "cpuset.mems.effective"), "1")

	// Without the annotation, the claim takes the first NUMA node.
	distant := run("distant", nil)
	equal(t, "the NUMA node of the other pod's CPUs", nodesOf(startingCPUs(t, distant, app)), mask.Of(0))
	awaitWarnings(t, distant, v1alpha1.ReasonDeviceNotAligned)
	awaitWarnings(t, aligned)
	eventually(t, func() error {
		if warnings := ns.warningsOf(t, distant.Name); !strings.Contains(warnings, "is on NUMA node 1, not 0") {
			return fmt.Errorf("the pod's Events do not name the device's NUMA node: %q", warnings)
		}
		return nil
	})
}

func withLimits(limits corev1.ResourceList) podOption {
	return func(spec *corev1.PodSpec) { spec.Containers[0].Resources.Limits = limits }
}
