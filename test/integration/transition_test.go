package integration

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// twoCaches has allCPUs in one NUMA node. The driver reserves 0 and 8, which
// leaves 6 CPUs in one L3 cache and 8 in the other.
var twoCaches = &synthetic.Spec{Cores: 8, Threads: 2, CoresPerL3: 4}

// edits are the ways in which a daemon can come by a config that has to wait.
var edits = map[string]func(n *node, fields string){
	"live": (*node).configure,
	"while the daemon is down": func(n *node, fields string) {
		n.Daemon.Kill()
		n.configure(fields)
		n.up()
	},
	"before a crash": func(n *node, fields string) {
		n.configure(fields)
		n.awaitNodeWarning(v1alpha1.ReasonChangePending)
		n.crash()
	},
}

// settle gives the daemon the time to look at the claims, and so to let go of
// CPUs too early. Nothing shows that it has looked and rightly done nothing.
func settle() { time.Sleep(3 * settleTime) }

// promise returns a bound pod whose claim is allocated, but not prepared.
func (n *node) promise(name string, tier v1alpha1.Tier, cpus int64) *corev1.Pod {
	n.t.Helper()
	n.createClaim(name, requestOf(tier, "main", amounts{"cpu": fmt.Sprint(cpus)}))
	return n.schedule(pod(name, container("app", name)))
}

// takeAllOffered runs a pod with the CPUs of each published device, and returns them.
func (n *node) takeAllOffered() (taken mask.Set) {
	n.t.Helper()
	for _, device := range n.devices() {
		if cpus := capacityOf(device, "cpu"); cpus > 0 {
			_, app := n.runClaim(device.Name, claimOf(requestOf(tierOf(device), "main", amounts{"cpu": fmt.Sprint(cpus)})))
			taken = taken.Union(app.FirstCPUs)
		}
	}
	return taken
}

func TestReshapedDevicesWaitForTheirClaims(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	const dedicated, l3 = v1alpha1.TierDedicated, v1alpha1.TierL3
	for _, test := range []struct {
		name, from, to string
		before, after  v1alpha1.Tier
		// What a request for 3 CPUs gets.
		cpusBefore, cpusAfter int
	}{
		{"wholeCores on", "", "wholeCores: true", dedicated, dedicated, 3, 4},
		{"wholeCores off", "wholeCores: true", "", dedicated, dedicated, 4, 3},
		{"l3Devices on", "", "l3Devices: true", dedicated, l3, 3, 3},
		{"l3Devices off", "l3Devices: true", "", l3, dedicated, 3, 3},
	} {
		for how, edit := range edits {
			t.Run(test.name+" "+how, func(t *testing.T) {
				t.Parallel()
				n := newNode(t, shared, fakenode.Options{Machine: twoCaches, Config: nodeConfig(test.from)}).up()
				holder, held := n.runClaim("holder", claimOf(requestOf(test.before, "main", amounts{"cpu": "3"})))
				promised := n.promise("late", test.before, 3)

				edit(n, test.to)
				n.awaitNodeWarning(v1alpha1.ReasonChangePending, "takes no new claims")
				must(t, runsOn(held, held.FirstCPUs)())
				n.end(holder)
				settle()
				n.awaitNodeWarning(v1alpha1.ReasonChangePending)

				taken := n.takeAllOffered()
				late := n.admit(promised)
				got := n.start(late, "app").FirstCPUs
				equal(t, "CPUs of the claim from before the change", got.Len(), test.cpusBefore)
				disjoint(t, "claims from before and after the change", got, taken)

				n.end(late)
				n.awaitOffer("cpu", 14, test.after)
				n.awaitNoNodeWarning(v1alpha1.ReasonChangePending)
				_, next := n.runClaim("next", claimOf(requestOf(test.after, "main", amounts{"cpu": "3"})))
				equal(t, "CPUs of a new claim", next.FirstCPUs.Len(), test.cpusAfter)
				disjoint(t, "claims from after the change", next.FirstCPUs, taken)
			})
		}
	}
}

func TestReservationMovedOntoHeldCPUsWaitsForTheHolder(t *testing.T) {
	t.Parallel()
	for how, edit := range edits {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, shared, fakenode.Options{Machine: twoCaches}).up()
			ordinary := n.runOrdinary("ordinary")
			holder, app := n.runHolder("holder", amounts{"cpu": "4"})
			held := app.FirstCPUs
			promised := n.promise("late", v1alpha1.TierDedicated, 10)

			edit(n, fmt.Sprintf("reserved: {cpus: %q}", held))
			n.awaitNodeWarning(v1alpha1.ReasonChangePending, "reserved CPUs "+held.String())
			settle()
			// Ordinary pods have nothing but the old reservation.
			n.awaitOffer("cpu", 10)
			late := n.start(n.admit(promised), "app")
			equal(t, "CPUs of the claim from before the change", late.FirstCPUs, allCPUs.Minus(held).Minus(mask.Of(0, 8)))
			must(t, runsOn(app, held)())
			must(t, runsOn(ordinary, mask.Of(0, 8))())

			n.end(holder)
			n.awaitOffer("cpu", 12)
			n.awaitNoNodeWarning(v1alpha1.ReasonChangePending)
			_, next := n.runHolder("next", amounts{"cpu": "2"})
			equal(t, "CPUs of a new claim", next.FirstCPUs, mask.Of(0, 8))
			must(t, runsOn(ordinary, held)())
		})
	}
}

func TestClaimAllocatedBeforeALargerReservationGetsAllItsCPUs(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches}).up()
	promised := n.promise("late", v1alpha1.TierDedicated, 14)

	n.configure(`reserved: {cpus: "0-3,8-11"}`)
	n.awaitOffer("cpu", 8)
	n.crash()
	settle()
	late := n.admit(promised)
	equal(t, "CPUs", n.start(late, "app").FirstCPUs, allCPUs.Minus(mask.Of(0, 8)))
	n.awaitNodeWarning(v1alpha1.ReasonChangePending, "reserved CPUs 1-3,9-11")

	n.end(late)
	n.awaitNoNodeWarning(v1alpha1.ReasonChangePending)
	equal(t, "CPUs of new claims", n.takeAllOffered().String(), "4-7,12-15")
}
