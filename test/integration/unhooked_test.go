package integration

import (
	"errors"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

var withoutCDI = fakenode.Options{Runtime: fakenode.Containerd, DisableCDI: true}

// killed returns a check that the daemon has killed a container.
func killed(c *fakenode.Container) func() error {
	return func() error {
		if killed, err := c.Killed(); killed || err != nil {
			return err
		}
		return errors.New(c.String() + " still runs")
	}
}

func spared(t *testing.T, containers ...*fakenode.Container) {
	t.Helper()
	for _, c := range containers {
		killed, err := c.Killed()
		must(t, err)
		equal(t, c.String()+" was killed", killed, false)
	}
}

func TestHolderIsRefusedByARuntimeThatSkipsCDI(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, withoutCDI).up()
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p := n.admit(n.schedule(pod("app", container("app", "app"), container("logs"))))

	_, err := p.Start(t.Context(), "app")
	refused(t, err, "enable_cdi")
	equal(t, "first CPUs of a container without a claim", n.start(p, "logs").FirstCPUs, allCPUs.Minus(n.reportedCPUs("app", "main")))
}

func TestHolderThatStartedWithoutCDIAndTheDaemonIsPinned(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, withoutCDI).up()
	n.createClaim("app", request("main", amounts{"cpu": "2", "hugepages2Mi": "8Mi"}))
	p := n.admit(n.schedule(pod("app", limited(container("app", "app"), "2", "64Mi"), container("logs"))))
	held := n.reportedCPUs("app", "main")
	n.Daemon.Kill()
	app, logs := n.start(p, "app"), n.start(p, "logs")
	disjoint(t, "the claim and its unpinned holder", held, app.FirstCPUs)

	n.up().awaitWarning("app", v1alpha1.ReasonHookNotRun)
	eventually(t, runsOn(app, held))
	eventually(t, runsOn(logs, allCPUs.Minus(held)))
	eventually(t, has(app, files{"cpu.max": "max"}))
	eventually(t, has(app, hugetlb(8)))
	n.awaitReport("app", "main", func(r report) bool { return r.Owner == "app" && r.EffectiveCPUs == held.String() })
	spared(t, app, logs)
}

func TestUnhookedHolderThatCannotBePinnedIsKilled(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, withoutCDI).up()
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p := n.admit(n.schedule(pod("app", container("app", "app"), container("logs"))))
	held := n.reportedCPUs("app", "main")
	n.Daemon.Kill()
	app, logs := n.start(p, "app"), n.start(p, "logs")
	// The fake kernel lags behind a write of withheld CPUs, so make the daemon's write for it.
	must(t, app.Cgroup.Write("cpuset.cpus", held.String()))
	must(t, n.MakeHostPartition(held))

	n.up()
	eventually(t, killed(app))
	n.awaitReport("app", "main", func(r report) bool {
		return r.degraded() && r.warns(v1alpha1.ReasonStartRefused, fakenode.HostPartition)
	})
	spared(t, logs)
}

func TestHolderWhoseHookNeverRanIsRefusedOrPinned(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{SkipHooks: true}).up()
	neighbour := n.runOrdinary("neighbour")
	n.createClaim("app", request("main", amounts{"cpu": "2", "hugepages2Mi": "8Mi"}))
	p := n.admit(n.schedule(pod("app", container("app", "app"))))
	held := n.reportedCPUs("app", "main")
	_, err := p.Start(t.Context(), "app")
	refused(t, err, "did not run the claim's createRuntime hook")
	n.awaitWarning("app", v1alpha1.ReasonStartRefused)

	n.Daemon.Kill()
	app := n.start(p, "app")
	n.up().awaitWarning("app", v1alpha1.ReasonHookNotRun)
	eventually(t, runsOn(app, held))
	eventually(t, has(p.Cgroup, hugetlb(8)))
	must(t, runsOn(neighbour, allCPUs.Minus(held))())
	n.awaitReport("app", "main", func(r report) bool { return r.Owner == "app" && r.EffectiveCPUs == held.String() })
	spared(t, app, neighbour)
}
