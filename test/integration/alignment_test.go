package integration

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// addDevices publishes another driver's device on each of some NUMA nodes, and
// returns a request for one of them.
func (n *node) addDevices(kind string, numaNodes ...int64) resourceapi.DeviceRequest {
	n.t.Helper()
	api, name := n.cluster.Client.ResourceV1(), kind+".example.com"
	pool := slice(name, n.Name)
	pool.Spec.Devices = nil
	for i, id := range numaNodes {
		device := fmt.Sprintf("%s%d", kind, id)
		if slices.Index(numaNodes, id) < i {
			device += fmt.Sprint("-", i)
		}
		pool.Spec.Devices = append(pool.Spec.Devices, resourceapi.Device{
			Name:       device,
			Attributes: map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{v1alpha1.AttributeNUMANode: {IntValue: &id}},
		})
	}
	_, err := api.ResourceSlices().Create(n.t.Context(), pool, metav1.CreateOptions{})
	must(n.t, err)
	class := classOfDriver(name)
	class.ObjectMeta = metav1.ObjectMeta{GenerateName: kind}
	class, err = api.DeviceClasses().Create(n.t.Context(), class, metav1.CreateOptions{})
	must(n.t, err)
	return resourceapi.DeviceRequest{Name: kind, Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: class.Name}}
}

// classOfDriver returns a class of all of a driver's devices, with the driver's name.
func classOfDriver(name string) *resourceapi.DeviceClass {
	return &resourceapi.DeviceClass{
		Name: name,
		Spec: resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{
			CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", name)},
		}}},
	}
}

func TestMatchAttributeAlignsAClaimWithAGPUAndANIC(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: &synthetic.Spec{Sockets: 2, NUMANodesPerSocket: 2, Cores: 8, Threads: 2}}).up()
	claim := claimOf(request("main", amounts{"cpu": "4", "memory": "1Gi"}), n.addDevices("gpu", 1, 2), n.addDevices("nic", 0, 2, 3))
	claim.Constraints = []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName(v1alpha1.AttributeNUMANode))}}

	_, app := n.runClaim("aligned", claim)
	var devices []string
	for _, result := range n.claim("aligned").Status.Allocation.Devices.Results {
		devices = append(devices, result.Device)
	}
	equal(t, "devices", fmt.Sprint(devices), "[numa2 gpu2 nic2]")
	equal(t, "CPUs on NUMA node 2", app.FirstCPUs.Intersect(n.cpusOf(2)).Len(), 4)
	equal(t, "NUMA nodes", app.FirstMems.String(), "2")

	// A GPU and NICs are left, but on different NUMA nodes.
	n.createClaimFor("second", claim)
	n.createPod(pod("second", container("app", "second")))
	n.awaitScheduler("second", corev1.ConditionFalse)
}
