package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// prepare makes one call that must be answered, though its claims may fail.
func (n *node) prepare(claims ...*resourceapi.ResourceClaim) []fakenode.Prepared {
	n.t.Helper()
	answers, err := n.Kubelet.Prepare(n.t.Context(), claims...)
	must(n.t, err)
	return answers
}

func TestPreparingAgainGivesTheSameAnswerAndLeaksNothing(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	neighbour := n.runOrdinary("neighbour")
	claim := n.allocate("twice", amounts{"cpu": "2"})

	first := n.prepare(claim)[0]
	must(t, first.Err)
	held := n.reportedCPUs("twice", "main")
	equal(t, "the second answer", fmt.Sprint(n.prepare(claim)[0]), fmt.Sprint(first))
	n.Daemon.Kill()
	n.up()
	equal(t, "the answer after a crash", fmt.Sprint(n.prepare(claim)[0]), fmt.Sprint(first))
	eventually(t, runsOn(neighbour, allCPUs.Minus(held)))

	must(t, n.Kubelet.Unprepare(t.Context(), claim))
	eventually(t, runsOn(neighbour, allCPUs))
	must(t, n.Kubelet.Unprepare(t.Context(), claim))
}

func TestFailedPrepareHoldsNothingAndCanBeRetried(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	for name, dirOf := range map[string]func(fakenode.Paths) string{
		"CDI directory": func(p fakenode.Paths) string { return p.CDI },
		"ledger":        func(p fakenode.Paths) string { return filepath.Join(p.Plugin(), "claims") },
	} {
		t.Run("unwritable "+name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t)
			neighbour := n.runOrdinary("neighbour")
			claim := n.allocate("whole", amounts{"cpu": "8"})

			repair := obstruct(t, dirOf(n.Paths))
			refused(t, n.prepare(claim)[0].Err, "not a directory")
			repair()
			eventually(t, runsOn(neighbour, allCPUs))
			equal(t, "a later pod's first CPUs", n.runOrdinary("later").FirstCPUs, allCPUs)
			if left := n.traces(claim); len(left) > 0 {
				t.Errorf("the failed claim left %q behind", left)
			}

			app := n.start(n.admit(n.awaitScheduler("whole", corev1.ConditionTrue)), "app")
			equal(t, "CPUs after the retry", app.FirstCPUs, n.cpusOf(1))
		})
	}
}

func TestFailedClaimSparesTheRestOfItsBatch(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	neighbour := n.runOrdinary("neighbour")
	bad, good := n.allocate("bad", amounts{"cpu": "4"}), n.allocate("good", amounts{"cpu": "2"})
	// No file can be renamed onto a directory.
	must(t, os.Mkdir(filepath.Join(n.Paths.Plugin(), "claims", string(bad.UID)+".json"), 0o755))

	answers := n.prepare(bad, good)
	refused(t, answers[0].Err, string(bad.UID))
	must(t, answers[1].Err)
	eventually(t, runsOn(neighbour, allCPUs.Minus(n.reportedCPUs("good", "main"))))
}

// obstruct puts a file in a directory's place, which stops writes by root too.
func obstruct(t *testing.T, dir string) (repair func()) {
	t.Helper()
	aside := filepath.Join(filepath.Dir(dir), "aside")
	must(t, os.Rename(dir, aside))
	must(t, os.WriteFile(dir, nil, 0o644))
	return func() {
		must(t, os.Remove(dir))
		must(t, os.Rename(aside, dir))
	}
}

func TestTwoResultsOnOneDeviceDoNotOverlap(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaimFor("pair", resourceapi.DeviceClaim{
		Requests:    []resourceapi.DeviceRequest{request("a", amounts{"cpu": "2"}), request("b", amounts{"cpu": "3"})},
		Constraints: []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName("resource.kubernetes.io/numaNode"))}},
	})
	p, a := n.run(pod("pair", container("a", "pair/a"), container("b", "pair/b")))
	b := n.start(p, "b")

	equal(t, "CPUs of a", a.FirstCPUs.Len(), 2)
	equal(t, "CPUs of b", b.FirstCPUs.Len(), 3)
	disjoint(t, "the two requests", a.FirstCPUs, b.FirstCPUs)
}

func TestResultsOfOtherDriversAreIgnored(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	// The other driver's pool and device are named like ours.
	other := n.Name + ".example.com"
	api := n.cluster.Client.ResourceV1()
	_, err := api.ResourceSlices().Create(t.Context(), slice(other, n.Name), metav1.CreateOptions{})
	must(t, err)
	_, err = api.DeviceClasses().Create(t.Context(), &resourceapi.DeviceClass{
		Name: other,
		Spec: resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{
			{CEL: &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", other)}},
		}},
	}, metav1.CreateOptions{})
	must(t, err)
	n.createClaim("mixed",
		resourceapi.DeviceRequest{Name: "theirs", Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: other}},
		request("ours", amounts{"cpu": "2"}))
	_, app := n.run(pod("mixed", container("app", "mixed")))

	equal(t, "number of CPUs", app.FirstCPUs.Len(), 2)
	equal(t, "the reported CPUs", n.reportedCPUs("mixed", "ours"), app.FirstCPUs)
	equal(t, "status entries", len(n.claim("mixed").Status.Devices), 1)
	equal(t, "devices in the answer", len(n.prepare(n.claim("mixed"))[0].Devices), 1)
}

func TestAdminAccessGetsNothingExclusive(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	monitoring := request("main", amounts{"cpu": "8"})
	monitoring.Exactly.AdminAccess = new(true)
	n.createClaim("monitor", monitoring)
	_, monitor := n.run(pod("monitor", container("app", "monitor")))
	equal(t, "the monitor's first CPUs", monitor.FirstCPUs, allCPUs)

	_, app := n.runHolder("whole", amounts{"cpu": "8"})
	equal(t, "the holder's CPUs", app.FirstCPUs, n.cpusOf(1))
	must(t, runsOn(monitor, allCPUs.Minus(app.FirstCPUs))())
}
