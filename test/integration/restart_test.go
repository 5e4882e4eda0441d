package integration

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestRestartedContainerGetsTheSameCPUs(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	// Room that opens up below the claim would tempt a fresh placement.
	earlier, _ := n.runHolder("earlier", amounts{"cpu": "2"})
	p, before := n.runHolder("app", amounts{"cpu": "2", "memory": "1Gi"})
	n.end(earlier)

	after := n.restart(p, "app")
	equal(t, "CPUs", after.FirstCPUs, before.FirstCPUs)
	equal(t, "NUMA nodes", after.FirstMems, before.FirstMems)
}

func TestClaimWithNoRunningContainerSurvivesACrash(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, before := n.runHolder("idle", amounts{"cpu": "2"})
	must(t, p.Exit(t.Context(), "app"))
	n.Daemon.Kill()
	n.up()

	equal(t, "an ordinary pod's first CPUs", n.runOrdinary("ordinary").FirstCPUs, allCPUs.Minus(before.FirstCPUs))
	_, rival := n.runHolder("rival", amounts{"cpu": "4"})
	disjoint(t, "the new claim and the idle one", rival.FirstCPUs, before.FirstCPUs)
	equal(t, "CPUs after the restart", n.start(p, "app").FirstCPUs, before.FirstCPUs)
}

func TestHolderIsPinnedWhileTheDaemonIsDown(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"cpu": "4", "memory": "1Gi", "hugepages2Mi": "64Mi"}))
	p := n.admit(n.schedule(pod("app", limited(container("app", "app"), "4", "1Gi"))))
	held := n.reportedCPUs("app", "main")
	n.Daemon.Stop()
	early := n.runOrdinary("early")

	app := n.start(p, "app")
	equal(t, "first CPUs", app.FirstCPUs, held)
	equal(t, "number of NUMA nodes", app.FirstMems.Len(), 1)
	for _, cgroup := range []cgroupReader{p.Cgroup, app} {
		must(t, has(cgroup, files{"cpu.max": "max"})())
		must(t, has(cgroup, hugetlb(64))())
	}
	must(t, runsOn(early, allCPUs.Minus(held))())

	app = n.restart(p, "app")
	equal(t, "first CPUs after a restart", app.FirstCPUs, held)
	late := n.runOrdinary("late")
	n.up()
	eventually(t, runsOn(late, allCPUs.Minus(held)))
	must(t, runsOn(app, held)())
	mentions(t, n.awaitEvent("app", v1alpha1.ReasonDriftRepaired), "could run on CPUs "+held.String())
}

func TestPodOnTheCPUsOfAnEndedHolderIsNoIntruder(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	ended, _ := n.runHolder("ended", amounts{"cpu": "2"})
	n.runHolder("running", amounts{"cpu": "2"})
	n.Daemon.Stop()
	must(t, ended.Stop(t.Context()))
	n.runOrdinary("late")
	n.up()

	n.awaitEvent("running", v1alpha1.ReasonDriftRepaired)
	// One sync would warn both claims.
	time.Sleep(settleTime)
	equal(t, "a warning", n.awaitReport("ended", "main", func(report) bool { return true }).warns(v1alpha1.ReasonDriftRepaired), false)
}

func TestDaemonThatStartsWithoutTheAPIServerStillConfinesPods(t *testing.T) {
	t.Parallel()
	cluster := privateCluster(t, nil)
	n := newNode(t, cluster, fakenode.Options{}).up()
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	n.Daemon.Stop()
	late := n.runOrdinary("late")

	cluster.StopAPIServer()
	must(t, n.Daemon.Launch())
	eventually(t, runsOn(late, allCPUs.Minus(app.FirstCPUs)))
	must(t, cluster.StartAPIServer(t.Context()))
}

func TestRebootKeepsLiveClaimsAndFreesEndedOnes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	ended, _ := n.runHolder("ended", amounts{"cpu": "2"})
	kept, before := n.runHolder("kept", amounts{"cpu": "2"})
	must(t, n.Reboot())
	n.deletePod("ended")
	eventually(t, func() error {
		err := n.cluster.Client.ResourceV1().ResourceClaims(n.Name).Delete(t.Context(), "ended", metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(errors.New("the claim still exists"), err)
	})
	n.up()

	specs, err := filepath.Glob(filepath.Join(n.Paths.CDI, "*"+string(kept.Claims["kept"].UID)+"*"))
	must(t, err)
	if len(specs) == 0 {
		t.Error("the live claim has no CDI spec before it is prepared again")
	}
	eventually(t, runsOn(n.runOrdinary("ordinary"), allCPUs.Minus(before.FirstCPUs)))
	equal(t, "CPUs after the reboot", n.start(n.admit(kept.Object), "app").FirstCPUs, before.FirstCPUs)
	// The kubelet still remembers the ended claim, and unprepares it in time.
	must(t, n.Kubelet.Unprepare(t.Context(), ended.Claims["ended"]))
	if left := n.traces(ended.Claims["ended"]); len(left) > 0 {
		t.Errorf("the ended claim left %q behind", left)
	}
}
