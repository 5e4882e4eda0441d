package integration

import (
	"fmt"
	"os"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// withholding is a way in which the host keeps CPUs from pods.
type withholding struct {
	cgroup   string
	take     func(*fakenode.Node, mask.Set) error
	giveBack func(*fakenode.Node) error
}

var (
	byPartition = withholding{fakenode.HostPartition, (*fakenode.Node).MakeHostPartition, (*fakenode.Node).RemoveHostPartition}
	byKubepods  = withholding{"/kubepods.slice", (*fakenode.Node).NarrowKubepods, (*fakenode.Node).RestoreKubepods}
)

// periodicPass makes the daemon look at cgroups although none was written. The kernel sends no event when the
// effective CPUs of a cgroup change.
var periodicPass = []string{"--reconcile-period=200ms"}

func TestHolderWhoseCPUsTheHostWithholdsDoesNotStart(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p := n.admit(n.schedule(pod("app", container("app", "app"))))
	held := n.reportedCPUs("app", "main")

	// Without any of its CPUs a cgroup gets its parent's, and without some it keeps the others.
	for _, step := range []struct {
		withholding
		cpus mask.Set
	}{{byPartition, held}, {byKubepods, mask.Of(held.First())}} {
		must(t, step.take(n.Node, step.cpus))
		_, err := p.Start(t.Context(), "app")
		refused(t, err, "createRuntime hook")
		n.awaitWarning("app", v1alpha1.ReasonStartRefused)
		n.awaitReport("app", "main", func(r report) bool {
			return r.warns(v1alpha1.ReasonStartRefused, "CPUs "+step.cpus.String()+" ", step.cgroup) && r.EffectiveCPUs == ""
		})

		must(t, step.giveBack(n.Node))
		equal(t, "first CPUs", n.start(p, "app").FirstCPUs, held)
		n.awaitReport("app", "main", func(r report) bool {
			return !r.warns(v1alpha1.ReasonStartRefused) && r.EffectiveCPUs == held.String()
		})
		must(t, p.Exit(t.Context(), "app"))
	}
	n.awaitEventOn("Pod", "app", v1alpha1.ReasonStartRefused)
}

func TestRefusalWithoutTheDaemonIsShownWhenItReturns(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, onCRIO).up()
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p := n.admit(n.schedule(pod("app", container("app", "app"))))
	held := n.reportedCPUs("app", "main")
	n.Daemon.Kill()

	must(t, n.MakeHostPartition(held))
	_, err := p.Start(t.Context(), "app")
	refused(t, err, "createRuntime hook")
	mentions(t, n.up().awaitWarning("app", v1alpha1.ReasonStartRefused), fmt.Sprintf("in place of %q", held))
}

func TestHolderThatLosesItsCPUsIsReportedUntilTheyReturn(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{PartitionFiles: true, DaemonArgs: periodicPass}).up()
	_, app := n.runHolder("app", amounts{"cpu": "2", "memory": "1Gi"})
	held := app.FirstCPUs
	pinned := func(r report) bool {
		return r.EffectiveCPUs == held.String() && r.EffectiveMems == app.FirstMems.String() &&
			r.Fence == v1alpha1.FencePartition && !r.warns(v1alpha1.ReasonNotPinned) && !r.degraded()
	}
	n.awaitReport("app", "main", pinned)

	for _, step := range []struct {
		withholding
		cpus mask.Set
	}{{byKubepods, held}, {byPartition, mask.Of(held.First())}} {
		must(t, step.take(n.Node, step.cpus))
		r := n.awaitReport("app", "main", func(r report) bool {
			actual, err := app.CPUs()
			return err == nil && r.warns(v1alpha1.ReasonNotPinned, step.cgroup) && r.EffectiveCPUs == actual.String()
		})
		equal(t, "the claim's CPUs", r.CPUs, held.String())
		disjoint(t, "the effective CPUs and the withheld ones", mask.MustParse(r.EffectiveCPUs), step.cpus)
		n.awaitFence("app", v1alpha1.FenceCPUSet, step.cgroup)
		n.awaitWarning("app", v1alpha1.ReasonNotPinned)
		refused(t, n.healthy(), `container "app"`, step.cgroup)

		must(t, step.giveBack(n.Node))
		n.awaitReport("app", "main", pinned)
		eventually(t, n.healthy)
	}
}

func TestOfflineCPUsAreNoPartition(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{PartitionFiles: true}).up()
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	n.awaitFence("app", v1alpha1.FencePartition, "")

	for cpu := range app.FirstCPUs.All() {
		must(t, n.SetCPUOnline(cpu, false))
	}
	n.awaitFence("app", v1alpha1.FenceCPUSet, "CPUs "+app.FirstCPUs.String()+" are offline")
	n.awaitWarning("app", v1alpha1.ReasonCPUOffline)

	for cpu := range app.FirstCPUs.All() {
		must(t, n.SetCPUOnline(cpu, true))
	}
	n.awaitFence("app", v1alpha1.FencePartition, "")
}

func TestCDISpecOfAnEarlierAllocationIsRefused(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	first, before := n.runHolder("app", amounts{"cpu": "2"})
	stale := n.read(n.spec("app"))
	n.end(first)
	n.awaitDeallocation("app")
	_, rival := n.runHolder("rival", amounts{"cpu": "2"})
	equal(t, "the rival's CPUs", rival.FirstCPUs, before.FirstCPUs)
	p := n.admit(n.schedule(pod("second", container("app", "app"))))
	held, current := n.reportedCPUs("app", "main"), n.read(n.spec("app"))

	// A runtime's cache of CDI specs can lag behind the files in this way.
	n.Daemon.Kill()
	must(t, os.WriteFile(n.spec("app"), stale, 0o600))
	_, err := p.Start(t.Context(), "app")
	refused(t, err, "createRuntime hook")

	must(t, os.WriteFile(n.spec("app"), current, 0o600))
	mentions(t, n.up().awaitWarning("app", v1alpha1.ReasonStartRefused), "earlier allocation")
	equal(t, "first CPUs", n.start(p, "app").FirstCPUs, held)
}
