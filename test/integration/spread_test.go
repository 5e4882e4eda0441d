package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// roomy has room for eight replicas on either NUMA node.
var roomy = &synthetic.Spec{Sockets: 2, Cores: 16, Threads: 2, Memory: 64 << 30}

var replicaAmounts = amounts{"cpu": "2", "memory": "1Gi"}

// awaitFirstDevice waits until the node's slice starts with a device. On a real node, starting a container takes longer.
func (n *node) awaitFirstDevice(name string) {
	n.t.Helper()
	eventually(n.t, func() error {
		if first := n.devices()[0].Name; first != name {
			return fmt.Errorf("the first device is %s, want %s", first, name)
		}
		return nil
	})
}

func TestReplicasPileUpUnlessTheNodeSpreadsThem(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	for preference, want := range map[string][2]int{"Pack": {8, 0}, "Spread": {4, 4}} {
		t.Run(preference, func(t *testing.T) {
			t.Parallel()
			// The order must follow a prepare at once, and not with the next look at the machine.
			options := fakenode.Options{Machine: roomy, Config: nodeConfig("numaPreference: " + preference), DaemonArgs: []string{"--rescan-period=24h"}}
			n := newNode(t, shared, options).up()
			var got [2]int
			var pods [2][]*fakenode.Pod
			for i := range 8 {
				p, app := n.runHolder(fmt.Sprint("replica", i), replicaAmounts)
				id := app.FirstMems.First()
				got[id], pods[id] = got[id]+1, append(pods[id], p)
				if preference == "Spread" {
					n.awaitFirstDevice(fmt.Sprint("numa", 1-id))
				}
			}
			equal(t, "replicas on each NUMA node", got, want)
			n.end(pods[0][0])
			n.awaitFirstDevice("numa0")
		})
	}
}

// The scheduler allocates a burst before the node has prepared any of it. The log has the division that the manual reports.
func TestClaimAfterABurstGoesToTheEmptierNUMANode(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := newNode(t, shared, fakenode.Options{Machine: roomy, Config: nodeConfig("numaPreference: Spread")}).up()
	const replicas = 8
	for i := range replicas {
		name := fmt.Sprint("replica", i)
		n.createClaim(name, request("main", replicaAmounts))
		n.createPod(pod(name, container("app", name)))
	}
	var got [2]int
	for i := range replicas {
		got[n.start(n.admit(n.awaitScheduler(fmt.Sprint("replica", i), corev1.ConditionTrue)), "app").FirstMems.First()]++
	}
	t.Logf("the burst put %d on NUMA node 0 and %d on NUMA node 1", got[0], got[1])
	emptier := 1 // It has more CPUs free if both hold the same.
	if got[0] < got[1] {
		emptier = 0
	}
	n.awaitFirstDevice(fmt.Sprint("numa", emptier))
	_, next := n.runHolder("next", replicaAmounts)
	equal(t, "the NUMA node of the next claim", next.FirstMems.First(), emptier)
}

func TestChangesOfOrderAreRationed(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Config: nodeConfig("numaPreference: Spread")}).up()
	claim := n.allocate("fickle", replicaAmounts)
	start, before := time.Now(), n.slices()[0].Generation
	for range 30 {
		_, err := n.Kubelet.Prepare(t.Context(), claim)
		must(t, err)
		time.Sleep(20 * time.Millisecond)
		must(t, n.Kubelet.Unprepare(t.Context(), claim))
		time.Sleep(20 * time.Millisecond)
	}
	writes := n.slices()[0].Generation - before
	if allowed := 11 + int64(time.Since(start)/(5*time.Second)); writes == 0 || writes > allowed {
		t.Errorf("60 changes of the order took %d writes, want from 1 to %d", writes, allowed)
	}
	n.awaitFirstDevice("numa1")
}

func TestReclaimedClaimGoesWhereTheMostIsIdle(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	installClasses(t, "reclaimed: true")
	// The isolated CPUs leave NUMA node 0 with half as much idle time.
	n, _ := loadedNode(t, &synthetic.Spec{Sockets: 2, Cores: 4, Isolated: mask.Of(2, 3)}, "reclaimed: true")
	eventually(t, func() error {
		reclaimed := slices.DeleteFunc(n.devices(), func(d resourceapi.Device) bool { return tierOf(d) != v1alpha1.TierReclaimed })
		if len(reclaimed) != 2 || reclaimed[0].Name != "numa1-reclaimed" {
			return fmt.Errorf("the node has the reclaimed devices %v", reclaimed)
		}
		return nil
	})
	_, batch := n.runClaim("batch", cpusOfClass("reclaimed", "500m"))
	equal(t, "CPUs of the reclaimed claim", batch.FirstCPUs, n.cpusOf(1))
}
