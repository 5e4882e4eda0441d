package integration

import (
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestThreadsAreLaidOverCoresAsAsked(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches}).up()
	for _, test := range []struct {
		name, threads string
		cores         int
	}{{"spread", "Spread", 4}, {"pack", "Pack", 2}} {
		claim := claimOf(request("main", amounts{"cpu": "4"}))
		claim.Config = []resourceapi.DeviceClaimConfiguration{claimConfig(`"threads": "` + test.threads + `"`)}
		_, app := n.runClaim(test.name, claim)
		equal(t, "CPUs with "+test.threads, app.FirstCPUs.Len(), 4)
		equal(t, "cores with "+test.threads, n.coresOf(app.FirstCPUs).Len()/2, test.cores)
	}
}

func interleavedClaim() resourceapi.DeviceClaim {
	claim := claimOf(request("main", amounts{"cpu": "2", "memory": "1Gi"}))
	claim.Requests[0].Exactly.Count = 2
	// Without this, a scheduler before 1.36 takes the first device twice.
	claim.Constraints = []resourceapi.DeviceConstraint{{DistinctAttribute: new(resourceapi.FullyQualifiedName(v1alpha1.AttributeNUMANode))}}
	claim.Config = []resourceapi.DeviceClaimConfiguration{claimConfig(`"memoryPolicy": "Interleave"`)}
	return claim
}

func TestInterleaveIsAppliedOrReported(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := newNode(t, shared, fakenode.Options{Runtime: fakenode.Containerd}).up()
	interleaved := func(c *fakenode.Container) bool {
		policy := c.Spec.Linux.MemoryPolicy
		return policy != nil && policy.Mode == oci.MpolInterleave && policy.Nodes == "0-1"
	}
	p, app := n.runClaim("app", interleavedClaim())
	equal(t, "interleaved", interleaved(app), true)
	n.awaitReport("app", "main", func(r report) bool { return r.Owner != "" && r.warnsOnly(v1alpha1.ReasonUnaccounted) })

	n.Daemon.Stop()
	equal(t, "interleaved without the daemon", interleaved(n.restart(p, "app")), false)
	n.up().awaitWarning("app", v1alpha1.ReasonMemoryPolicyNotApplied)

	equal(t, "interleaved after a restart", interleaved(n.restart(p, "app")), true)
	n.awaitReport("app", "main", func(r report) bool { return r.warnsOnly(v1alpha1.ReasonUnaccounted) })
}
