package integration

import (
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

var onCRIO = fakenode.Options{Runtime: fakenode.CRIO}

func TestPodWithoutAPauseProcessStaysTheOwnerBetweenTwoContainers(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Runtime: fakenode.CRIO, DaemonArgs: periodicPass}).up()
	n.createClaim("app", request("main", amounts{"cpu": "2", "hugepages2Mi": "8Mi"}))
	owner, first := n.run(pod("owner", container("first", "app"), container("second", "app")))
	rival := n.admit(n.schedule(pod("rival", container("app", "app"))))

	must(t, owner.Exit(t.Context(), "first"))
	must(t, has(owner.Cgroup, files{"cgroup.events": "populated 0\nfrozen 0"})())
	n.awaitReport("app", "main", func(r report) bool { return r.Owner == "owner" && r.EffectiveCPUs == "" })
	n.crash()
	_, err := rival.Start(t.Context(), "app")
	refused(t, err, "in use by pod "+n.Name+"/owner")

	second := n.start(owner, "second")
	equal(t, "the second container's first CPUs", second.FirstCPUs, first.FirstCPUs)
	must(t, has(second, hugetlb(8))())
}

func TestOrdinaryPodStartsConfinedAlthoughSystemdClearsItsSlice(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, onCRIO).up()
	_, holder := n.runHolder("holder", amounts{"cpu": "4"})
	rest := allCPUs.Minus(holder.FirstCPUs)

	p, app := n.run(pod("ordinary", container("app")))
	equal(t, "first CPUs", app.FirstCPUs, rest)
	app = n.restart(p, "app")
	equal(t, "first CPUs after a restart", app.FirstCPUs, rest)

	// The container must not be tied to the CPUs that were unclaimed when it started.
	other, otherApp := n.runHolder("other", amounts{"cpu": "2"})
	must(t, runsOn(app, rest.Minus(otherApp.FirstCPUs))())
	n.end(other)
	eventually(t, runsOn(app, rest))
}

func TestRuntimeThatDropsTheMemoryPolicyIsReported(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := newNode(t, shared, onCRIO).up()
	_, app := n.runClaim("app", interleavedClaim())

	equal(t, "the OCI spec's memory policy", app.Spec.Linux.MemoryPolicy, nil)
	mentions(t, n.awaitWarning("app", v1alpha1.ReasonMemoryPolicyNotApplied), "runtime")
}
