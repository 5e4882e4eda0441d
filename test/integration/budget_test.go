package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func kubeReserved(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func TestPublishedSumsStayWithinTheNodesAllocatable(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, config string
		cpus         int64
	}{
		{"no config", "", 12},
		{"a config that reserves less than the kubelet", `reserved: {cpus: "0,8", memory: 0}`, 12},
		{"a config that reserves more", "reserved: {cpus: 0-7, memory: 6Gi}", 8},
		{"L3 devices of whole cores", "l3Devices: true\nwholeCores: true", 12},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			reserved := kubeReserved("2500m", "3Gi")
			reserved["hugepages-2Mi"] = resource.MustParse("64Mi")
			n := newNode(t, shared, fakenode.Options{Config: nodeConfig(test.config), KubeReserved: reserved}).up()
			equal(t, "CPUs", n.offered("cpu"), test.cpus)
			for capacity, name := range map[resourceapi.QualifiedName]corev1.ResourceName{"memory": "memory", "hugepages2Mi": "hugepages-2Mi"} {
				limit := n.object().Status.Allocatable[name]
				if got := n.offered(capacity); got == 0 || got > limit.Value() {
					t.Errorf("the node offers %d of %s, want some and at most %d", got, capacity, limit.Value())
				}
			}
		})
	}
}

func TestKubeletsReservedSystemCPUsAreFollowed(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := newNode(t, shared, fakenode.Options{KubeReserved: kubeReserved("2", "0")})
	must(t, n.ServeConfigz(t.Context(), "7,15"))
	equal(t, "CPUs of claims", n.up().takeAllOffered().String(), "0-6,8-14")
}

func TestKubeletThatCannotBeAskedIsReported(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{KubeReserved: kubeReserved("4", "0")}).up()
	n.awaitNodeWarning(v1alpha1.ReasonOfferAdjusted, "reservedSystemCPUs", "reserved.cpus")
	equal(t, "CPUs", n.offered("cpu"), 12)

	n.configure("reserved: {cpus: 0-4}")
	n.awaitOffer("cpu", 11)
	n.awaitNoNodeWarning(v1alpha1.ReasonOfferAdjusted)
}
