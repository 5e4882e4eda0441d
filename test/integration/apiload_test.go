package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const allClaims = "/apis/resource.k8s.io/v1/resourceclaims"

// reads counts a daemon's GETs by path.
type reads struct {
	n      *node
	log    *fakenode.APILog
	counts map[string]int
}

// countReads must be called before the daemon starts.
func (n *node) countReads() *reads {
	n.t.Helper()
	log, err := n.LogAPI(n.t.Context())
	must(n.t, err)
	return &reads{n: n, log: log, counts: map[string]int{}}
}

func (r *reads) of(path string) int {
	for _, request := range r.log.TakeCalls() {
		if request.Method == http.MethodGet {
			r.counts[request.Path]++
		}
	}
	return r.counts[path]
}

func (r *reads) ofClaim(name string) int {
	return r.of("/apis/resource.k8s.io/v1/namespaces/" + r.n.Name + "/resourceclaims/" + name)
}

// awaitLeftAlone waits until the count of collections has risen by three, and the claim "running" has not been read
// meanwhile.
func (r *reads) awaitLeftAlone(collections func() int) {
	r.n.t.Helper()
	before, read := collections(), r.ofClaim("running")
	eventually(r.n.t, func() error {
		now := collections()
		if r.ofClaim("running") != read {
			before, read = now, r.ofClaim("running")
		}
		if now < before+3 {
			return fmt.Errorf("the running pod's claim has been read %d times in %d collections", read, now)
		}
		return nil
	})
}

func TestPeriodicCollectionReadsOnlyClaimsThatMayHaveEnded(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{DaemonArgs: []string{"--gc-period=300ms"}})
	reads := n.countReads()
	running, _ := n.up().runHolder("running", amounts{"cpu": "2"})
	ended, _ := n.runHolder("ended", amounts{"cpu": "2"})
	n.admit(n.promise("waiting", v1alpha1.TierDedicated, 2))
	reads.awaitLeftAlone(func() int { return reads.ofClaim("waiting") })

	// The pod ends without an unprepare.
	must(t, ended.Stop(t.Context()))
	n.deletePod("ended")
	eventually(t, func() error {
		if left := n.traces(ended.Claims["ended"]); len(left) > 0 {
			return fmt.Errorf("the ended claim left %q behind", left)
		}
		return nil
	})

	specs, err := filepath.Glob(filepath.Join(n.Paths.CDI, "*"+string(running.Claims["running"].UID)+"*.json"))
	must(t, err)
	equal(t, "CDI specs, for the claim and its device metadata", len(specs), 2)
	for _, spec := range specs {
		must(t, os.Remove(spec))
		eventually(t, func() error { _, err := os.Stat(spec); return err })
	}
	n.restart(running, "app")
}

func TestFailingClaimsDoNotHaveOthersReadAgain(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches})
	reads := n.countReads()
	n.up().runHolder("running", amounts{"cpu": "2"})
	// This pod's container outlives the pod, so its claim cannot be freed, and its successor cannot be prepared.
	n.runHolder("stuck", amounts{"cpu": "12"})
	n.deletePod("stuck")
	n.awaitDeallocation("stuck")
	successor := n.allocate("successor", amounts{"cpu": "12"})

	failures := func() int { return strings.Count(string(n.read(n.Paths.Log)), "Failed to check a prepared claim") }
	reads.awaitLeftAlone(func() int {
		answers, err := n.Kubelet.Prepare(t.Context(), successor)
		must(t, err)
		refused(t, answers[0].Err, "stuck")
		return failures()
	})
	// With no prepare to prompt it, a new daemon tries the claim again by itself.
	n.crash()
	reads.awaitLeftAlone(failures)
}

func TestChangeWaitsForAnAllocatedClaimThatHasNoPodOnTheNode(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches})
	reads := n.countReads()
	// The claim is allocated, as by a scheduler that then failed to bind the pod.
	claim := n.up().allocate("late", amounts{"cpu": "4"})
	n.createClaim("unbound", request("main", amounts{"cpu": "4"}))
	unbound := n.claim("unbound")
	unbound.Status.Allocation = claim.Status.Allocation
	_, err := n.cluster.Client.ResourceV1().ResourceClaims(n.Name).UpdateStatus(t.Context(), unbound, metav1.UpdateOptions{})
	must(t, err)
	n.deletePod("late")

	n.configure("l3Devices: true")
	n.awaitOffer("cpu", 0)
	eventually(t, func() error {
		if reads.of(allClaims) < 4 {
			return errors.New("the daemon is not waiting for the claim")
		}
		return nil
	})
	equal(t, "CPUs on offer", n.offered("cpu"), 0)

	must(t, n.cluster.Client.ResourceV1().ResourceClaims(n.Name).Delete(t.Context(), "unbound", metav1.DeleteOptions{}))
	n.awaitOffer("cpu", 14)
}
