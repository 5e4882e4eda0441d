package integration

import (
	"slices"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// runMember runs a holder as the controller would have released it.
func (n *node) runMember(name, cpus, workload, peers string) mask.Set {
	n.t.Helper()
	n.createClaim(name, request("main", amounts{"cpu": cpus}))
	object := pod(name, container("app", name))
	object.Labels = map[string]string{v1alpha1.LabelAppGroup: "shop", v1alpha1.LabelWorkload: workload}
	object.Annotations = map[string]string{v1alpha1.AnnotationPeers: peers}
	_, app := n.run(object)
	return app.FirstCPUs
}

func TestDependentClaimsShareACacheThatHasRoom(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches, DaemonArgs: []string{"--network-aware"}}).up()
	roomy := n.sysfsList("cpu/cpu4/cache/index3/shared_cpu_list")
	peersOf := func(name string) *v1alpha1.PeerStatus {
		return n.awaitReport(name, "main", func(report) bool { return true }).Peers
	}

	// The tightest fit is in the other cache, which has the reserved core.
	equal(t, "redis is in the roomy cache", roomy.Contains(n.runMember("redis", "2", "redis", "cart")), true)
	equal(t, "the peers of the first claim", peersOf("redis"), nil)
	_, stranger := n.runHolder("stranger", amounts{"cpu": "2"})
	disjoint(t, "a claim without peers and the roomy cache", stranger.FirstCPUs, roomy)

	n.crash()
	equal(t, "cart is beside redis", roomy.Contains(n.runMember("cart", "4", "cart", "redis")), true)
	n.awaitReport("cart", "main", func(r report) bool {
		return r.Peers != nil && *r.Peers == v1alpha1.PeerStatus{Claims: 1, SharingCache: 1, Met: true} &&
			!slices.ContainsFunc(r.Warnings, func(w v1alpha1.Warning) bool { return w.Reason == v1alpha1.ReasonPlacementNotIdeal })
	})

	disjoint(t, "a claim that is too large for what is left, and the roomy cache", n.runMember("late", "4", "cart", "redis"), roomy)
	n.awaitReport("late", "main", func(r report) bool { return r.Peers != nil && *r.Peers == v1alpha1.PeerStatus{Claims: 1} })
	mentions(t, n.awaitEvent("late", v1alpha1.ReasonPlacementNotIdeal), "shares no L3 cache with its peers")
}

func TestPeersCountForNothingUnlessTurnedOn(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.runMember("redis", "2", "redis", "cart")
	n.runMember("cart", "2", "cart", "redis")
	equal(t, "peers", n.awaitReport("cart", "main", func(report) bool { return true }).Peers, nil)
}
