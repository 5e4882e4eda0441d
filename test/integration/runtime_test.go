package integration

import (
	"errors"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestDaemonReconnectsWheneverTheRuntimeRestarts(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, app := n.runHolder("app", amounts{"cpu": "2"})

	for range 3 {
		n.Runtime.Stop()
		eventually(t, func() error {
			if n.Daemon.Ready(t.Context()) == nil {
				return errors.New("the daemon is ready without a runtime")
			}
			return nil
		})
		_, err := n.Daemon.Get(t.Context(), "/healthz")
		must(t, err)
		must(t, n.Runtime.Start())
		eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
	}

	equal(t, "a new pod's first CPUs", n.runOrdinary("ordinary").FirstCPUs, allCPUs.Minus(app.FirstCPUs))
	equal(t, "the CPUs in the OCI spec", n.restart(p, "app").Spec.Linux.Resources.CPU.Cpus, app.FirstCPUs.String())
}

func TestDaemonCatchesUpAfterTheRuntimeTimesItOut(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	_, app := n.runHolder("app", amounts{"cpu": "2"})

	must(t, n.Daemon.Freeze())
	missed := n.runOrdinary("missed")
	must(t, n.Daemon.Thaw())

	eventually(t, runsOn(missed, allCPUs.Minus(app.FirstCPUs)))
	eventually(t, func() error { return n.Daemon.Ready(t.Context()) })
}

func TestContainersStartWithoutTheAPIServer(t *testing.T) {
	t.Parallel()
	cluster := privateCluster(t, nil)
	n := newNode(t, cluster, fakenode.Options{}).up()
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p := n.admit(n.schedule(pod("app", container("app", "app"))))
	held := n.reportedCPUs("app", "main")
	ordinary := n.schedule(pod("ordinary", container("app")))

	cluster.StopAPIServer()
	// Only NRI writes the spec, so the handler answered within its deadline.
	equal(t, "the CPUs in the OCI spec", n.start(p, "app").Spec.Linux.Resources.CPU.Cpus, held.String())
	equal(t, "an ordinary pod's first CPUs", n.start(n.admit(ordinary), "app").FirstCPUs, allCPUs.Minus(held))

	must(t, cluster.StartAPIServer(t.Context()))
	n.awaitReport("app", "main", func(r report) bool { return strings.HasSuffix(r.Owner, "app") })
}
