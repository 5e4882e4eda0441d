package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestRetiringDaemonServesItsClaimsAndThenLeavesNoTrace(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{PartitionFiles: true, Config: nodeConfig("strictReservation: true")}).up()
	neighbour, neighbourApp := n.run(pod("neighbour", container("app")))
	p, app := n.runHolder("app", amounts{"cpu": "2"})
	n.Daemon.Stop()
	n.write(n.Paths.CDI, "dra.numa_claim_damaged.json", "{")
	n.Daemon.Args = append(n.Daemon.Args, "--retire")
	must(t, n.Daemon.Launch())
	eventually(t, func() error { return n.Kubelet.Register(t.Context()) })

	n.awaitOffer("cpu", 0)
	settle()
	refused(t, n.Daemon.Ready(t.Context()), "retiring", n.Name+"/app")
	equal(t, "CPUs after a restart", n.restart(p, "app").FirstCPUs, app.FirstCPUs)
	cpus, err := neighbourApp.CPUs()
	must(t, err)
	disjoint(t, "the neighbour and the holder", cpus, app.FirstCPUs)

	n.end(p)
	leftNoTrace := func() {
		t.Helper()
		eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
		must(t, has(neighbour.Cgroup, files{"cpuset.cpus": ""})())
		must(t, n.noPartitions())
		equal(t, "slices", len(n.slices()), 0)
		equal(t, "files", fmt.Sprint(n.contents(n.Paths.Plugin(), n.Paths.Run, n.Paths.CDI, n.Paths.Registrar)), "[]")
	}
	leftNoTrace()
	equal(t, "a later pod's first CPUs", n.runOrdinary("later").FirstCPUs, allCPUs)

	// Its pod may be restarted before the chart is removed.
	n.Daemon.Kill()
	must(t, n.Daemon.Launch())
	leftNoTrace()
	n.Daemon.Stop()
	must(t, n.Daemon.Wait())
}

func TestRetiringDaemonWaitsForAClaimThatIsOnlyAllocated(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	bound := n.schedule(pod("app", container("app", "app")))
	n.Daemon.Stop()
	n.Daemon.Args = append(n.Daemon.Args, "--retire")
	must(t, n.Daemon.Launch())
	eventually(t, func() error { return n.Kubelet.Register(t.Context()) })
	n.awaitOffer("cpu", 0)
	settle()
	refused(t, n.Daemon.Ready(t.Context()), "retiring")

	p := n.admit(bound)
	equal(t, "number of CPUs", n.start(p, "app").FirstCPUs.Len(), 2)
	n.end(p)
	eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
}

func TestSecondDaemonWaitsForTheFirst(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	second := n.Daemon.Twin()
	must(t, second.Launch())
	t.Cleanup(second.Kill)
	eventually(t, func() error {
		if log := second.Tail(); !strings.Contains(log, "Waiting for any other instance") {
			return fmt.Errorf("the second daemon's log is:\n%s", log)
		}
		return nil
	})

	// Had the second read the ledger by now, it would not know of this claim.
	p, app := n.runAboveAGap()
	refused(t, second.Ready(t.Context()), "starting")
	n.Daemon.Stop()
	n.Daemon = second
	eventually(t, func() error { return n.Kubelet.Register(t.Context()) })
	eventually(t, func() error { return second.Ready(t.Context()) })
	n.stillHolds(p, app)
}
