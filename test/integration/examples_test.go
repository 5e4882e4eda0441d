package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// These examples need chart values, other drivers, a policy or real containers, and so have tests of their own.
const (
	tiersExample       = "tiers"
	networkExample     = "network-aware"
	alignedExample     = "gpu-nic"
	adminExample       = "admin"
	dpdkExample        = "dpdk"
	quietExample       = "realtime"
	quotaExample       = "quota"
	labelledGPUExample = "gpu-label"
)

// The examples select no node, so they run one at a time and before the
// parallel tests, while theirs is the only node of the cluster.
func TestExamplesGetWhatTheyDescribe(t *testing.T) {
	// held is how many CPUs each container holds; 0 means the unclaimed ones.
	// Each example has one pod, of its directory's name.
	examples := map[string]struct {
		held             map[string]int
		total, numaNodes int
		// labelled examples have a Deployment and no claim.
		labelled bool
		// wholeCores examples share no core with other pods.
		wholeCores bool
		// hugetlbfs is where the app finds its hugepages, if the README says.
		hugetlbfs string
	}{
		"basic":     {held: map[string]int{"app": 4}, total: 4, numaNodes: 1, wholeCores: true, hugetlbfs: "/run/dranuma/hugepages-2Mi"},
		"minimal":   {held: map[string]int{"app": 2}, total: 2, numaNodes: 1},
		"pod-level": {held: map[string]int{"app": 3, "logs": 2, "metrics": 2}, total: 5, numaNodes: 1, labelled: true},
		"postgres":  {held: map[string]int{"app": 4}, total: 4, numaNodes: 1},
		"sidecar":   {held: map[string]int{"init": 4, "sidecar": 0, "app": 4}, total: 4, numaNodes: 1, wholeCores: true, hugetlbfs: "/dev/hugepages"},
		"spanning":  {held: map[string]int{"app": 12}, total: 12, numaNodes: 2},
	}
	dir := filepath.Join(programs.Root(), "demo", "examples")
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		if !entry.IsDir() || slices.Contains([]string{tiersExample, networkExample, alignedExample, adminExample, dpdkExample, quietExample, quotaExample, labelledGPUExample}, entry.Name()) {
			continue
		}
		t.Run(entry.Name(), func(t *testing.T) {
			want, ok := examples[entry.Name()]
			if !ok {
				t.Fatal("the example is missing from this test's table")
			}
			n := startNode(t)
			if want.labelled {
				n.createPodOfDeployment(filepath.Join(dir, entry.Name(), "deployment.yaml"))
			} else {
				must(t, n.cluster.Apply(t.Context(), n.Name, filepath.Join(dir, entry.Name())))
			}
			p := n.admit(n.awaitScheduler(entry.Name(), corev1.ConditionTrue))
			unclaimed := n.runOrdinary("ordinary").FirstCPUs

			var held mask.Set
			for _, spec := range slices.Concat(p.Object.Spec.InitContainers, p.Object.Spec.Containers) {
				c := n.start(p, spec.Name)
				if want.held[c.Name] == 0 {
					equal(t, "first CPUs of "+c.Name, c.FirstCPUs, unclaimed)
				} else {
					held = held.Union(c.FirstCPUs)
					equal(t, "number of CPUs of "+c.Name, c.FirstCPUs.Len(), want.held[c.Name])
					equal(t, "number of NUMA nodes of "+c.Name, c.FirstMems.Len(), want.numaNodes)
				}
				if c.Name == "app" && want.hugetlbfs != "" {
					equal(t, "a hugetlbfs at "+want.hugetlbfs, slices.Contains(hugetlbfsMounts(c), want.hugetlbfs), true)
				}
				must(t, p.Exit(t.Context(), c.Name))
			}
			equal(t, "held CPUs", held, allCPUs.Minus(unclaimed))
			equal(t, "number of held CPUs", held.Len(), want.total)
			if want.wholeCores {
				equal(t, "held CPUs with their siblings", n.coresOf(held), held)
			}
		})
	}
}

// A made-up container cannot be given a shared hugetlbfs, so this test ends at what is prepared.
func TestDPDKExampleIsPreparedAsItDescribes(t *testing.T) {
	n := startNode(t)
	must(t, n.cluster.Apply(t.Context(), n.Name, "demo/examples/"+dpdkExample))
	n.admit(n.awaitScheduler(dpdkExample, corev1.ConditionTrue))
	records, err := cdi.Dir{Path: n.Paths.CDI}.Read()
	must(t, err)
	held := records[0].Grants().Total()

	equal(t, "number of held CPUs", held.CPUs.Len(), 4)
	equal(t, "held CPUs with their siblings", n.coresOf(held.CPUs), held.CPUs)
	equal(t, "number of NUMA nodes", held.Mems.Len(), 1)
	equal(t, "the shared mounts", fmt.Sprint(held.SharedMounts), "map[2Mi:/dev/hugepages]")
}

func TestTiersExampleGetsWhatItDescribes(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	cluster, dir := privateCluster(t, nil), filepath.Join(programs.Root(), "demo", "examples", tiersExample)
	_, err := cluster.Helm(t.Context(), "upgrade", fakenode.Release, fakenode.Chart, "--namespace", fakenode.Release,
		"--values", filepath.Join(dir, "chart", "values.yaml"))
	must(t, err)
	n := newNode(t, cluster, fakenode.Options{DaemonArgs: []string{"--qos-period=100ms"}}).up()
	must(t, cluster.Apply(t.Context(), n.Name, dir))

	service := n.start(n.admit(n.awaitScheduler("tiers-service", corev1.ConditionTrue)), "app")
	equal(t, "number of the service's CPUs", service.FirstCPUs.Len(), 2)
	disjoint(t, "the service and an ordinary pod", service.FirstCPUs, n.runOrdinary("ordinary").FirstCPUs)

	batch := n.admit(n.awaitScheduler("tiers-batch", corev1.ConditionTrue))
	equal(t, "the batch pod's CPUs", n.start(batch, "app").FirstCPUs, n.cpusOf(0))
	must(t, has(batch.Cgroup, files{"cpu.idle": "1"})())
}

// applyExample applies an example until the test ends, so that neither its
// cluster-wide objects nor a Pending pod reach other tests.
func (n *node) applyExample(name string) {
	n.t.Helper()
	dir := "demo/examples/" + name
	must(n.t, n.cluster.Apply(n.t.Context(), n.Name, dir))
	n.t.Cleanup(func() {
		_, err := n.cluster.Kubectl(context.Background(), "delete", "--namespace", n.Name, "--filename", dir, "--force", "--wait=false")
		must(n.t, err)
	})
}

// createPodOfDeployment stands in for the webhook, which the shared cluster lacks.
func (n *node) createPodOfDeployment(path string) {
	n.t.Helper()
	data, err := os.ReadFile(path)
	must(n.t, err)
	var deployment appsv1.Deployment
	must(n.t, yaml.UnmarshalStrict(data, &deployment))
	converted, err := convert.Pod(deployment.Spec.Template, convert.Options{})
	must(n.t, err)
	_, err = n.cluster.Client.ResourceV1().ResourceClaimTemplates(n.Name).Create(n.t.Context(), converted.Template, metav1.CreateOptions{})
	must(n.t, err)
	converted.Pod.Name = deployment.Name
	n.createPod(&corev1.Pod{ObjectMeta: converted.Pod.ObjectMeta, Spec: converted.Pod.Spec})
}
