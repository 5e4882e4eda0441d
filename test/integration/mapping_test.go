package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const (
	mappingGate = "DRANodeAllocatableResources"
	mappingOn   = "nodeAllocatableMapping: true"
)

// declareMapping does what a kubelet with the gate does when it starts.
func (n *node) declareMapping() {
	n.t.Helper()
	must(n.t, n.UpdateStatus(n.t.Context(), func(status *corev1.NodeStatus) { status.DeclaredFeatures = []string{mappingGate} }))
}

func TestNodeAllocatableMapping(t *testing.T) {
	t.Parallel()
	needsKubernetes(t, 37, "nodeAllocatableMapping")
	cluster := privateCluster(t, map[string]bool{mappingGate: true})

	for _, test := range []struct {
		name, config string
		excess       corev1.ConditionStatus
	}{
		{"claims and requests share one budget", mappingOn, corev1.ConditionFalse},
		{"without it each has its own", "", corev1.ConditionTrue},
	} {
		t.Run(test.name, func(t *testing.T) {
			n := newNode(t, cluster, fakenode.Options{Config: nodeConfig(test.config)})
			n.declareMapping()
			// The node has 16 CPUs, and a little over 15Gi.
			_, app := n.up().runHolder("holder", amounts{"cpu": "6", "memory": "6Gi"})
			equal(t, "CPUs", app.FirstCPUs.Len(), 6)
			n.schedule(pod("fits", limited(container("app"), "9", "8Gi")))

			n.createClaim("claim", request("main", amounts{"cpu": "2"}))
			for _, excess := range []*corev1.Pod{
				pod("cpu", limited(container("app"), "2", "1Mi")),
				pod("memory", limited(container("app"), "1m", "2Gi")),
				pod("claim", container("app", "claim")),
			} {
				n.createPod(excess)
				n.awaitScheduler(excess.Name, test.excess)
			}
		})
	}

	t.Run("waits for the kubelet's gate, and names it", func(t *testing.T) {
		n := newNode(t, cluster, fakenode.Options{}).up()
		n.configure(mappingOn + "\nreserved: {cpus: 0-7}")
		n.awaitNodeWarning(v1alpha1.ReasonInvalidConfig, mappingGate, "this node's kubelet")
		equal(t, "CPUs", n.offered("cpu"), 14)

		n.declareMapping()
		n.awaitOffer("cpu", 8)
		n.awaitNoNodeWarning(v1alpha1.ReasonInvalidConfig)
	})
}

func TestMappingNamesTheGateThatTheAPIServerLacks(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Config: nodeConfig(mappingOn)})
	mentions(t, n.lastWords(), mappingGate)
	equal(t, "published slices", len(n.slices()), 0)

	n.configure("")
	n.up().configure(mappingOn)
	n.awaitNodeWarning(v1alpha1.ReasonInvalidConfig, mappingGate, "last good config")
	n.crash()
	n.awaitNodeWarning(v1alpha1.ReasonInvalidConfig)
	equal(t, "CPUs", n.offered("cpu"), 14)
}
