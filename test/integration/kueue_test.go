package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// TestKueue checks what docs/user/tasks/kueue.md says, with that page's manifests and settings.
func TestKueue(t *testing.T) {
	if os.Getenv("DRANUMA_KUEUE") == "" {
		t.Skip(`Kueue is slow to compile; run "make test-integration-kueue", or set DRANUMA_KUEUE=1`)
	}
	needsSecondDevice(t)
	c := installKueue(t)

	t.Run("default settings", func(t *testing.T) {
		c.runKueue(t, "")
		t.Run("a labelled Job is queued by its requests", c.testLabelledJob)
		t.Run("pod-level resources are counted", c.testPodLevelResources)
		t.Run("a Job whose pods are refused keeps its quota", c.testUnconvertibleJob)
		t.Run("the scheduler does not preempt for a claim", c.testSchedulerDoesNotPreempt)
		t.Run("preemption frees a claim", c.testPreemption)
		t.Run("preemption may free the wrong NUMA node", c.testPreemptionOnWrongNUMANode)
		t.Run("nothing is preempted while quota is left", c.testNoPreemptionWithinQuota)
		t.Run("claims are not counted", c.testClaimsAreIgnored)
		t.Run("a container that names a claim twice gets no Workload", c.testClaimNamedTwice)
		t.Run("a labelled pod is admitted", c.testLabelledPod)
	})
	t.Run("DRA feature gate", func(t *testing.T) {
		c.runKueue(t, kueuePageBlock(t, "deviceClassMappings"))
		t.Run("a labelled Job is queued by its requests", c.testLabelledJob)
		t.Run("devices are counted and not amounts", c.testDevicesAreCounted)
		t.Run("most claims are inadmissible", c.testInadmissibleClaims)
	})
	t.Run("waitForPodsReady", func(t *testing.T) {
		c.runKueue(t, "waitForPodsReady: {timeout: 10s}")
		t.Run("a Job that fits no NUMA node returns its quota", c.testPodsReadyTimeout)
	})
}

func (c *kueueCluster) testLabelledJob(t *testing.T) {
	q := c.newQueue(t)
	q.submit(q.example)
	q.awaitAdmission("solver", "cpu=8 hugepages-2Mi=128Mi memory=2Gi")
	pods := q.awaitPods("solver", 2, corev1.ConditionTrue)
	for _, bound := range pods {
		equal(t, "claims", len(bound.Spec.ResourceClaims), 1)
		equal(t, "CPUs", q.start(q.admit(bound), "app").FirstCPUs.Len(), 4)
	}

	q.submit(q.job("second", 2, "4"))
	q.awaitCondition("second", "QuotaReserved", metav1.ConditionFalse, "insufficient unused quota for cpu")
	q.awaitPods("second", 0, corev1.ConditionTrue)

	for _, bound := range pods {
		q.setStatus(bound, `{"phase": "Succeeded"}`)
	}
	q.awaitPods("second", 2, corev1.ConditionTrue)
}

func (c *kueueCluster) testPodLevelResources(t *testing.T) {
	q := c.newQueue(t)
	job := q.job("budget", 1, "1")
	budget := limited(container(""), "3", "2Gi").Resources.Limits
	job.Spec.Template.Spec.Resources = &corev1.ResourceRequirements{Requests: budget, Limits: budget}
	job.Spec.Template.Spec.Containers = []corev1.Container{limited(container("app"), "1", "1Gi"), container("helper")}
	q.submit(job)
	q.awaitAdmission("budget", "cpu=3 memory=2Gi")
	equal(t, "the helper's CPUs", q.start(q.admit(q.awaitPods("budget", 1, corev1.ConditionTrue)[0]), "helper").FirstCPUs.Len(), 2)
}

func (c *kueueCluster) testUnconvertibleJob(t *testing.T) {
	q := c.newQueue(t)
	q.submit(q.job("fraction", 1, "1500m"))
	eventually(t, func() error {
		events, err := c.Client.CoreV1().Events(q.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
		if err == nil && !strings.Contains(events.String(), "cannot be aligned") {
			return fmt.Errorf("no FailedCreate Event is from our webhook: %v", events.Items)
		}
		return err
	})
	q.awaitAdmission("fraction", "cpu=1500m hugepages-2Mi=64Mi memory=1Gi")
}

func (c *kueueCluster) testSchedulerDoesNotPreempt(t *testing.T) {
	q := c.newQueue(t)
	q.submit(q.job("low", 2, "4"))
	q.awaitPods("low", 2, corev1.ConditionTrue)
	_, err := c.Kubectl(t.Context(), "create", "priorityclass", q.Name, "--value=100")
	must(t, err)
	urgent := q.job("urgent", 1, "6")
	urgent.Spec.Template.Spec.PriorityClassName = q.Name
	q.submit(urgent)
	q.awaitNoRoom("urgent")
	equal(t, "nominated node", q.awaitPods("urgent", 1, corev1.ConditionFalse)[0].Status.NominatedNodeName, "")
	for _, running := range q.awaitPods("low", 2, corev1.ConditionTrue) {
		equal(t, running.Name+" is terminating", running.DeletionTimestamp != nil, false)
	}
}

func (c *kueueCluster) testPreemption(t *testing.T) {
	q := c.newQueue(t)
	q.submit(q.job("low", 2, "4"))
	victims := q.awaitPods("low", 2, corev1.ConditionTrue)
	q.submitAt(100, q.job("urgent", 1, "7"))
	q.awaitCondition("low", "Preempted", metav1.ConditionTrue, "prioritization in the ClusterQueue")

	// The victims keep their claims until they have ended.
	q.awaitNoRoom("urgent")
	q.endEvicted(victims)
	bound := q.awaitPods("urgent", 1, corev1.ConditionTrue)[0]
	equal(t, "CPUs", q.start(q.admit(bound), "app").FirstCPUs.Len(), 7)
}

func (c *kueueCluster) testPreemptionOnWrongNUMANode(t *testing.T) {
	q := c.newQueue(t)
	q.submitAt(50, q.job("middle", 1, "7"))
	q.awaitPods("middle", 1, corev1.ConditionTrue)
	q.submit(q.job("low", 1, "4"))
	victims := q.awaitPods("low", 1, corev1.ConditionTrue)
	q.submitAt(100, q.job("urgent", 1, "7"))
	q.awaitPods("urgent", 1, corev1.ConditionFalse)
	q.endEvicted(victims)
	q.awaitNoRoom("urgent")

	// The victim has left room for 6 CPUs, and the urgent pod needs 7.
	q.createPod(alignedPod("witness", "6"))
	q.awaitScheduler("witness", corev1.ConditionTrue)
	q.awaitPods("urgent", 1, corev1.ConditionFalse)
	q.awaitAdmission("urgent", "cpu=7 hugepages-2Mi=64Mi memory=1Gi")
	q.awaitAdmission("middle", "cpu=7 hugepages-2Mi=64Mi memory=1Gi")
}

func (c *kueueCluster) testNoPreemptionWithinQuota(t *testing.T) {
	q := c.newQueue(t)
	q.submit(q.job("low", 2, "4"))
	q.awaitPods("low", 2, corev1.ConditionTrue)
	q.submitAt(100, q.job("urgent", 1, "6"))
	q.awaitAdmission("urgent", "cpu=6 hugepages-2Mi=64Mi memory=1Gi")
	q.awaitNoRoom("urgent")
	q.awaitAdmission("low", "cpu=8 hugepages-2Mi=128Mi memory=2Gi")
	for _, running := range q.awaitPods("low", 2, corev1.ConditionTrue) {
		equal(t, running.Name+" is terminating", running.DeletionTimestamp != nil, false)
	}
}

func (c *kueueCluster) testPodsReadyTimeout(t *testing.T) {
	q := c.newQueue(t)
	q.submit(q.job("fits", 1, "2"))
	q.setStatus(q.awaitPods("fits", 1, corev1.ConditionTrue)[0], `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`)
	q.submit(q.job("wide", 1, "10"))
	q.awaitNoRoom("wide")
	q.submit(q.job("next", 1, "4"))
	q.awaitCondition("next", "QuotaReserved", metav1.ConditionFalse, "insufficient unused quota for cpu")

	q.awaitCondition("wide", "Evicted", metav1.ConditionTrue, "Exceeded the PodsReady timeout")
	q.awaitPods("next", 1, corev1.ConditionTrue)
	q.awaitAdmission("fits", "cpu=2 hugepages-2Mi=64Mi memory=1Gi")
}

// claimsBeyondKueue returns claims for 1 CPU. Each is named after its one field that Kueue's DRA support refuses.
func claimsBeyondKueue() map[string]resourceapi.DeviceClaim {
	one := amounts{"cpu": "1"}
	selected := request("main", one)
	selected.Exactly.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{
		Expression: `device.attributes["dra.numa"].role == ""`,
	}}}
	constrained, configured := claimOf(request("main", one)), claimOf(request("main", one))
	constrained.Constraints = []resourceapi.DeviceConstraint{{MatchAttribute: new(resourceapi.FullyQualifiedName("dra.numa/homeNode"))}}
	configured.Config = []resourceapi.DeviceClaimConfiguration{{Opaque: &resourceapi.OpaqueDeviceConfiguration{Driver: driver}}}
	configured.Config[0].Opaque.Parameters.Raw = []byte(`{"apiVersion": "dra.numa/v1alpha1", "kind": "ClaimConfig", "threads": "Spread"}`)
	return map[string]resourceapi.DeviceClaim{
		"selectors":      claimOf(selected),
		"constraints":    constrained,
		"config":         configured,
		"firstavailable": claimOf(resourceapi.DeviceRequest{Name: "main", FirstAvailable: []resourceapi.DeviceSubRequest{subrequest("one", 1, one)}}),
	}
}

func (c *kueueCluster) testClaimsAreIgnored(t *testing.T) {
	q := c.newQueue(t)
	jobs := []*batchv1.Job{q.converted(q.job("converted", 1, "1"))}
	for name, claim := range claimsBeyondKueue() {
		jobs = append(jobs, q.withTemplate(q.job(name, 1, "1"), claim))
	}
	// The claim is larger than the container's requests, and only the requests count.
	jobs = append(jobs, q.withTemplate(q.job("understated", 1, "1"), claimOf(request("main", amounts{"cpu": "4"}))))
	for _, job := range jobs {
		q.submit(job)
	}
	for _, job := range jobs {
		q.awaitAdmission(job.Name, "cpu=1 hugepages-2Mi=64Mi memory=1Gi")
		q.awaitPods(job.Name, 1, corev1.ConditionTrue)
	}
}

// withTwoSets gives a Job's pod two containers with 1 CPU of their own each.
func withTwoSets(job *batchv1.Job) *batchv1.Job {
	job.Spec.Template.Spec.Containers = []corev1.Container{limited(container("app"), "1", "1Gi"), limited(container("other"), "1", "1Gi")}
	return job
}

func (c *kueueCluster) testClaimNamedTwice(t *testing.T) {
	q := c.newQueue(t)
	q.submit(q.converted(withTwoSets(q.job("converted", 1, "1"))))
	q.submitPod(withTwoSets(q.job("plain", 1, "1")))
	q.submit(withTwoSets(q.job("labelled", 1, "1")))
	q.awaitAdmission("labelled", "cpu=2 memory=2Gi")
	q.awaitPods("labelled", 1, corev1.ConditionTrue)

	for owner, workload := range map[string]string{"converted": "job-converted", "plain": "pod-plain"} {
		q.awaitLog(workload, "resources.claims[1]: Duplicate value")
		_, err := q.workloadOf(owner)
		refused(t, err, "has no Workload")
	}
}

func (c *kueueCluster) testLabelledPod(t *testing.T) {
	q := c.newQueue(t)
	q.submitPod(q.job("plain", 1, "2"))
	q.awaitAdmission("plain", "cpu=2 hugepages-2Mi=64Mi memory=1Gi")
	equal(t, "CPUs", q.start(q.admit(q.awaitScheduler("plain", corev1.ConditionTrue)), "app").FirstCPUs.Len(), 2)
}

func (c *kueueCluster) testDevicesAreCounted(t *testing.T) {
	const mapped = "example.com/numa-requests"
	q := c.newQueue(t)
	q.submit(q.withTemplate(q.job("one", 1, "4"), claimOf(request("main", amounts{"cpu": "4", "memory": "1Gi"}))))
	q.awaitCondition("one", "QuotaReserved", metav1.ConditionFalse, mapped+" unavailable in ClusterQueue")

	_, err := c.Kubectl(t.Context(), "patch", "clusterqueue", q.Name, "--type=json", "--patch", `[
		{"op": "add", "path": "/spec/resourceGroups/0/coveredResources/-", "value": "`+mapped+`"},
		{"op": "add", "path": "/spec/resourceGroups/0/flavors/0/resources/-", "value": {"name": "`+mapped+`", "nominalQuota": 1000}}]`)
	must(t, err)
	q.submit(q.withTemplate(q.job("two", 1, "1"), claimOf(request("cpu", amounts{"cpu": "1"}), request("memory", amounts{"memory": "1Gi"}))))
	q.awaitAdmission("one", "cpu=4 "+mapped+"=1 hugepages-2Mi=64Mi memory=1Gi")
	q.awaitAdmission("two", "cpu=1 "+mapped+"=2 hugepages-2Mi=64Mi memory=1Gi")
	q.awaitPods("one", 1, corev1.ConditionTrue)
	q.awaitPods("two", 1, corev1.ConditionTrue)
}

func (c *kueueCluster) testInadmissibleClaims(t *testing.T) {
	q := c.newQueue(t)
	for name, claim := range claimsBeyondKueue() {
		q.submit(q.withTemplate(q.job(name, 1, "1"), claim))
	}
	q.submit(q.withTemplate(q.job("unmapped", 1, "1"), claimOf(requestOf(v1alpha1.TierL3, "main", amounts{"cpu": "1"}))))
	q.submit(q.converted(q.job("converted", 1, "1")))
	q.submitPod(q.job("plain", 1, "1"))
	q.createClaim("shared", request("main", amounts{"cpu": "1"}))
	named := q.job("named", 1, "1")
	named.Spec.Template.Labels = nil
	named.Spec.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "numa", ResourceClaimName: new("shared")}}
	q.submit(named)

	for name, message := range map[string]string{
		"selectors":      "CEL selectors are not supported",
		"constraints":    "device constraints (MatchAttribute) are not supported",
		"config":         "device config is not supported",
		"firstavailable": "FirstAvailable device selection is not supported",
		"unmapped":       "DeviceClass l3.dra.numa is not mapped",
		"converted":      "device constraints (MatchAttribute) are not supported",
		"plain":          "device constraints (MatchAttribute) are not supported",
		"named":          "does not support use of resource claims",
	} {
		q.awaitCondition(name, "QuotaReserved", metav1.ConditionFalse, message)
	}
}
