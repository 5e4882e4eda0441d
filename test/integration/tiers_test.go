package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestSpecialCPUsGoOnlyToClaimsOfTheirClass(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	for _, test := range []struct {
		tier                         v1alpha1.Tier
		machine                      synthetic.Spec
		ordinary, dedicated, special string
	}{
		{v1alpha1.TierIsolated, synthetic.Spec{Cores: 4, Threads: 2, Isolated: mask.Of(3, 7)}, "0-2,4-6", "1-2,5-6", "3,7"},
		{v1alpha1.TierEfficiency, synthetic.Spec{Cores: 4, Threads: 2, EfficiencyCores: 4}, "0-11", "1-3,5-7", "8-11"},
	} {
		t.Run(string(test.tier), func(t *testing.T) {
			t.Parallel()
			n := newNode(t, shared, fakenode.Options{Machine: &test.machine, Config: nodeConfig(`reserved: {cpus: "0,4"}`)}).up()
			dedicated, special := mask.MustParse(test.dedicated), mask.MustParse(test.special)
			ordinary := n.runOrdinary("ordinary")
			equal(t, "an ordinary pod's first CPUs", ordinary.FirstCPUs.String(), test.ordinary)
			_, memoryOnly := n.runHolder("memory", amounts{"memory": "1Gi"})
			equal(t, "first CPUs without a cpu request", memoryOnly.FirstCPUs.String(), test.ordinary)

			_, app := n.runHolder("default", amounts{"cpu": fmt.Sprint(dedicated.Len())})
			equal(t, "CPUs of the default class", app.FirstCPUs, dedicated)
			n.createClaim("excess", request("main", amounts{"cpu": "1"}))
			n.createPod(pod("excess", container("app", "excess")))
			n.awaitScheduler("excess", corev1.ConditionFalse)

			p, app := n.runClaim("special", claimOf(requestOf(test.tier, "main", amounts{"cpu": fmt.Sprint(special.Len())})))
			equal(t, "CPUs of the tier's class", app.FirstCPUs, special)
			must(t, runsOn(ordinary, mask.Of(0, 4))())
			n.end(p)
			eventually(t, runsOn(ordinary, mask.MustParse(test.ordinary).Minus(dedicated)))
		})
	}
}

func TestStrictReservationKeepsOrdinaryPodsOffTheReservedCPUs(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	ordinary := n.runOrdinary("ordinary")
	n.configure("strictReservation: true")
	n.awaitOffer("cpu", 12)
	eventually(t, runsOn(ordinary, allCPUs.Minus(mask.Of(0, 8))))

	settle()
	equal(t, "CPUs of claims", n.takeAllOffered().String(), "2-7,10-15")
	must(t, runsOn(ordinary, mask.Of(1, 9))())
}

func TestCPUsWithoutMemoryJoinTheNearestMemory(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	machine := &synthetic.Spec{Sockets: 2, NUMANodesPerSocket: 2, Cores: 4, Threads: 2, Memoryless: mask.Of(3)}
	n := newNode(t, shared, fakenode.Options{Machine: machine}).up()
	cpus := request("cpus", amounts{"cpu": "4"})
	cpus.Exactly.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{
		Expression: `device.attributes["resource.kubernetes.io"].numaNode == 3`,
	}}}
	claim := claimOf(cpus, request("memory", amounts{"memory": "1Gi"}))
	claim.Constraints = []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName(driver + "/" + v1alpha1.AttributeHomeNode))}}

	_, app := n.runClaim("app", claim)
	equal(t, "CPUs", app.FirstCPUs, n.cpusOf(3))
	equal(t, "NUMA nodes", app.FirstMems.String(), "2")
}

func TestMemoryWithoutCPUsIsOfferedOnlyWhenListed(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	machine := &synthetic.Spec{Sockets: 2, Cores: 4, MemoryOnlyNodes: 32}
	n := newNode(t, shared, fakenode.Options{Machine: machine}).up()
	equal(t, "devices", len(n.devices()), 2)
	_, app := n.runHolder("near", amounts{"cpu": "4", "memory": "1Gi"})
	equal(t, "NUMA nodes within reach", app.FirstMems.String(), "1-33")

	n.configure(`farMemory: {numaNodes: "2"}`)
	eventually(t, func() error {
		if devices := n.devices(); len(devices) != 3 {
			return fmt.Errorf("the node has %d devices, want 3", len(devices))
		}
		return nil
	})
	_, far := n.runClaim("far", claimOf(requestOf(v1alpha1.TierFarMemory, "main", amounts{"memory": "1Gi"})))
	equal(t, "NUMA nodes of far memory", far.FirstMems.String(), "2-33")
	_, app = n.runHolder("later", amounts{"cpu": "1", "memory": "1Gi"})
	equal(t, "NUMA nodes beside far memory", app.FirstMems.String(), "0,3-33")
}
