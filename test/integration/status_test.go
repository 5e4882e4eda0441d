package integration

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// awaitWarning wants a shortcoming of a claim's request "main" to show in its
// status, an Event and a metric, and returns the Event's message.
func (n *node) awaitWarning(claimName string, reason v1alpha1.Reason) string {
	n.t.Helper()
	r := n.awaitReport(claimName, "main", func(r report) bool { return r.warns(reason) })
	harmless := slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonDriftRepaired, v1alpha1.ReasonRecovered, v1alpha1.ReasonClaimUnused, v1alpha1.ReasonUnaccounted,
	}, reason)
	equal(n.t, "Degraded", r.degraded(), !harmless)
	n.awaitMetric(`dranuma_\w+\{.*reason="` + string(reason) + `".*\} [1-9]`)
	return n.awaitEvent(claimName, reason)
}

// warns reports whether there is a warning for that reason, whose message holds each of words.
func (r report) warns(reason v1alpha1.Reason, words ...string) bool {
	return slices.ContainsFunc(r.Warnings, func(w v1alpha1.Warning) bool {
		return w.Reason == reason && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(w.Message, word) })
	})
}

func (r report) degraded() bool {
	return meta.IsStatusConditionTrue(r.conditions, v1alpha1.ConditionDegraded)
}

// warnsOnly reports whether there is one warning, and for that reason.
func (r report) warnsOnly(reason v1alpha1.Reason) bool {
	return len(r.Warnings) == 1 && r.Warnings[0].Reason == reason
}

func TestStatusShowsThePlacementAndItsOwner(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("database", request("main", amounts{"cpu": "4", "memory": "1Gi"}))
	_, app := n.run(pod("database", limited(container("app", "database"), "4", "1Gi")))

	r := n.awaitReport("database", "main", func(r report) bool { return r.Owner != "" && r.EffectiveCPUs != "" })
	equal(t, "effectiveCPUs", r.EffectiveCPUs, app.FirstCPUs.String())
	equal(t, "effectiveMems", r.EffectiveMems, app.FirstMems.String())
	equal(t, "cpus", r.CPUs, app.FirstCPUs.String())
	equal(t, "mems", r.Mems, app.FirstMems.String())
	equal(t, "fence", r.Fence, v1alpha1.FenceCPUSet)
	equal(t, "owner", r.Owner, "database")
	equal(t, "number of warnings", len(r.Warnings), 0)
	equal(t, "Ready", meta.IsStatusConditionTrue(r.conditions, v1alpha1.ConditionReady), true)
	equal(t, "Degraded", r.degraded(), false)
}

// The API server refuses a write that changes a byte of the allocation, and
// most ways of writing status encode its opaque config anew.
func TestStatusIsWrittenHoweverTheOpaqueConfigIsSpelt(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	config := claimConfig(`"hugepagesMounts": {}`)
	config.Opaque.Parameters.Raw = []byte(`{ "kind": "ClaimConfig", "apiVersion": "dra.numa/v1alpha1" }`)
	n.createClaimFor("app", resourceapi.DeviceClaim{
		Requests: []resourceapi.DeviceRequest{request("main", amounts{"cpu": "2"})},
		Config:   []resourceapi.DeviceClaimConfiguration{config},
	})
	_, app := n.run(pod("app", container("app", "app")))

	equal(t, "the reported CPUs", n.reportedCPUs("app", "main"), app.FirstCPUs)
}

func TestInvalidConfigIsReportedAndReplacedByTheDefaults(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaimFor("app", resourceapi.DeviceClaim{
		Requests: []resourceapi.DeviceRequest{request("main", amounts{"cpu": "2"})},
		Config:   []resourceapi.DeviceClaimConfiguration{claimConfig(`"thraeds": "Spread"`)},
	})
	_, app := n.run(pod("app", container("app", "app")))

	equal(t, "number of CPUs with their siblings", n.coresOf(app.FirstCPUs).Len(), 2)
	mentions(t, n.awaitWarning("app", v1alpha1.ReasonInvalidConfig), "thraeds")
}

func TestMemoryLimitAboveTheClaimIsReported(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"memory": "1Gi"}))
	n.run(pod("app", limited(container("app", "app"), "1", "2Gi")))

	mentions(t, n.awaitWarning("app", v1alpha1.ReasonMemoryExceedsClaim), "2048Mi", "1024Mi")
}

func TestDriftIsRepairedAndReported(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{DaemonArgs: periodicPass}).up()
	neighbour, neighbourApp := n.run(pod("neighbour", container("app")))
	p, app := n.runHolder("app", amounts{"cpu": "2", "hugepages2Mi": "64Mi"})
	n.awaitReport("app", "main", func(r report) bool { return r.Owner != "" })

	must(t, app.Cgroup.Write("cpu.max", "200000 100000"))
	must(t, p.Cgroup.Write("hugetlb.2MB.max", "0"))
	must(t, neighbour.Cgroup.Write("cpuset.cpus", allCPUs.String()))

	eventually(t, has(app, files{"cpu.max": "max"}))
	eventually(t, has(p.Cgroup, hugetlb(64)))
	eventually(t, runsOn(neighbourApp, allCPUs.Minus(app.FirstCPUs)))
	n.awaitWarning("app", v1alpha1.ReasonDriftRepaired)
}

func TestStartingAndDeletingPodsIsNoDrift(t *testing.T) {
	t.Parallel()
	const period = 20 * time.Millisecond
	n := newNode(t, shared, fakenode.Options{
		Config: nodeConfig("protectMemory: true"), PartitionFiles: true,
		DaemonArgs: []string{"--reconcile-period=" + period.String(), "--qos-period=" + qosPeriod.String()},
	})
	load := n.StartLoad()
	t.Cleanup(func() { must(t, load.Stop()) })
	_, holder := n.up().runHolder("holder", amounts{"cpu": "2", "memory": "1Gi"})
	n.runOrdinary("confined")
	must(t, n.SetFreeMemory(holder.FirstMems.First(), 512*mebibyte))
	n.awaitNodeWarning(v1alpha1.ReasonMemoryProtected, "kept off")

	for i := range 3 {
		name := fmt.Sprint("claimant-", i)
		ordinary, _ := n.run(pod(fmt.Sprint("ordinary-", i), limited(container("app"), "1", "64Mi")))
		n.createClaim(name, request("main", amounts{"cpu": "2", "hugepages2Mi": "8Mi"}))
		claimant, _ := n.run(pod(name, limited(container("app", name), "2", "64Mi"), limited(container("logs"), "1", "64Mi")))
		n.restart(claimant, "app")
		n.start(claimant, "logs")
		n.restart(ordinary, "app")
		must(t, errors.Join(claimant.Stop(t.Context()), ordinary.Stop(t.Context())))
		time.Sleep(5 * period) // The kubelet removes a pod's cgroup only some time after its last process.
		n.end(claimant)
		n.end(ordinary)
	}

	settle()
	repairs := regexp.MustCompile(`(?m)^dranuma_drift_repairs_total.* [1-9].*`).FindAllString(n.awaitMetric("dranuma_"), -1)
	equal(t, "counted repairs", strings.Join(repairs, "\n"), "")
	events, err := n.cluster.Client.CoreV1().Events(n.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=" + string(v1alpha1.ReasonDriftRepaired)})
	must(t, err)
	for _, event := range events.Items {
		t.Errorf("%s has the Event: %s", event.InvolvedObject.Name, event.Message)
	}
}
