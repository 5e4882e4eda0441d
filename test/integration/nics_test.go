package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

func nextTo(nic string) resourceapi.DeviceClaim {
	r := request("main", amounts{"cpu": "2"})
	r.Exactly.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{
		Expression: fmt.Sprintf(`%q in device.attributes["nic.dra.numa"]`, nic),
	}}}
	return claimOf(r)
}

func TestAClaimGetsTheCPUsNextToANIC(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := newNode(t, shared, fakenode.Options{})
	must(t, fakesysfs.AddNIC(n.Paths.Root, "eth0", 0))
	must(t, fakesysfs.AddNIC(n.Paths.Root, "eth2", 1))
	_, app := n.up().runClaim("app", nextTo("eth2"))
	equal(t, "next to eth2", n.cpusOf(1).Contains(app.FirstCPUs), true)

	n.createClaimFor("waiting", nextTo("_10g_a"))
	n.createPod(pod("waiting", container("app", "waiting")))
	n.awaitScheduler("waiting", corev1.ConditionFalse)

	// A device that was withdrawn would not return while app runs.
	must(t, fakesysfs.RemoveNIC(n.Paths.Root, "eth2"))
	must(t, fakesysfs.AddNIC(n.Paths.Root, "10g-a", 1))
	waiting := n.start(n.admit(n.awaitScheduler("waiting", corev1.ConditionTrue)), "app")
	equal(t, "next to a new NIC", n.cpusOf(1).Contains(waiting.FirstCPUs), true)
	must(t, runsOn(app, app.FirstCPUs)())
	for _, device := range n.slices()[0].Spec.Devices {
		_, listed := device.Attributes[v1alpha1.AttributeNICPrefix+"eth2"]
		equal(t, "eth2 on "+device.Name, listed, false)
	}
}
