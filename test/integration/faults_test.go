package integration

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// spec returns the path of a claim's CDI spec.
func (n *node) spec(claimName string) string {
	n.t.Helper()
	return filepath.Join(n.Paths.CDI, driver+"_claim_"+string(n.claim(claimName).UID)+".json")
}

func TestClaimDoesNotWaitForAnothersStalledIO(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	slow, quick := n.allocate("slow", amounts{"cpu": "2"}), n.allocate("quick", amounts{"cpu": "2"})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	prepare := func(claim *resourceapi.ResourceClaim) error {
		answers, err := n.Kubelet.Prepare(ctx, claim)
		if err != nil {
			return err
		}
		return answers[0].Err
	}
	fifo := n.spec("slow")
	must(t, syscall.Mkfifo(fifo, 0o600))
	stalled := make(chan error, 1)
	go func() { stalled <- prepare(slow) }()
	// This succeeds once the daemon reads, and that lasts until it is closed.
	var writer *os.File
	eventually(t, func() (err error) {
		writer, err = os.OpenFile(fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err
	})

	must(t, prepare(quick))
	quickCPUs := n.reportedCPUs("quick", "main")
	must(t, n.Kubelet.Unprepare(ctx, quick))
	equal(t, "answers for the stalled claim", len(stalled), 0)

	must(t, errors.Join(writer.Close(), <-stalled))
	disjoint(t, "the two claims", n.reportedCPUs("slow", "main"), quickCPUs)
}

func TestSuccessorOfAForceDeletedPodWaitsForItsProcesses(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	old, oldApp := n.runHolder("old", amounts{"cpu": "8"})
	n.deletePod("old")
	n.createClaim("successor", request("main", amounts{"cpu": "8"}))
	successor := n.schedule(pod("successor", container("app", "successor")))

	// The first refusal starts a garbage collection, which must free nothing.
	for range 3 {
		_, err := n.Kubelet.Admit(t.Context(), successor)
		refused(t, err, n.Name+"/old", "will be tried again")
		refused(t, n.Kubelet.Unprepare(t.Context(), old.Claims["old"]), "still runs")
		n.crash()
	}
	must(t, runsOn(oldApp, oldApp.FirstCPUs)())

	// No unprepare is needed once the processes are gone.
	must(t, old.Exit(t.Context(), "app"))
	eventually(t, func() error {
		p, err := n.Kubelet.Admit(t.Context(), successor)
		if err == nil {
			equal(t, "the successor's CPUs", n.start(p, "app").FirstCPUs, oldApp.FirstCPUs)
		}
		return err
	})
	must(t, old.Terminate(t.Context()))
}

func TestOverwrittenValuesAreRepairedWithoutThePeriodicPass(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"cpu": "2", "hugepages2Mi": "64Mi"}))
	p, app := n.run(pod("app", limited(container("app", "app"), "2", "1Gi")))
	n.awaitReport("app", "main", func(r report) bool { return r.Owner != "" })

	// The first round could be repaired by a pass that was still to come.
	for range 3 {
		// An in-place resize does this.
		must(t, errors.Join(p.Cgroup.Write("hugetlb.2MB.max", "0"), p.Cgroup.Write("hugetlb.2MB.rsvd.max", "0")))
		eventually(t, has(p.Cgroup, hugetlb(64)))
		// "systemctl daemon-reload" does these.
		must(t, p.Cgroup.Write("cpu.max", "200000 100000"))
		eventually(t, has(p.Cgroup, files{"cpu.max": "max"}))
		must(t, app.Cgroup.Write("cpu.max", "200000 100000"))
		eventually(t, has(app, files{"cpu.max": "max"}))
		must(t, app.Cgroup.Write("cpuset.cpus", allCPUs.String()))
		eventually(t, runsOn(app, app.FirstCPUs))
	}
	n.awaitWarning("app", v1alpha1.ReasonDriftRepaired)
	n.awaitMetric(`dranuma_drift_repairs_total\{file="cpu.max"\} [1-9]`)
}

func TestSlicesReturnAfterTheKubeletDeletesThem(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for range 3 {
		must(t, n.cluster.Client.ResourceV1().ResourceSlices().DeleteCollection(t.Context(), metav1.DeleteOptions{},
			metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name}))
		n.awaitOffer("cpu", 14)
	}
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	equal(t, "number of CPUs", app.FirstCPUs.Len(), 2)
}
