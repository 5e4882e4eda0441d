package integration

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

var simulations = flag.Uint64("simulations", 8, "the number of seeds for which simulate is compared with the scheduler")

// scenario is some equal machines, and workloads for them.
type scenario struct {
	*rand.Rand
	machine, config string
	l3, mapping     bool
	nodes           []string
}

func (s *scenario) pick(choices ...string) string { return choices[s.IntN(len(choices))] }

func randomScenario(seed uint64) *scenario {
	s := &scenario{Rand: rand.New(rand.NewPCG(seed, 17))}
	sockets := 2 + s.IntN(2)
	s.machine = fmt.Sprintf("sockets=%d,cores=%s,threads=2,coresPerL3=2,memory=%dGi,%s", sockets, s.pick("4", "6", "8"), sockets*(6+s.IntN(10)),
		s.pick("hugepages2Mi=512Mi", "hugepages2Mi=256Mi,isolated=2-3", "memoryless=1"))
	s.l3, s.mapping = s.IntN(4) == 0, s.IntN(3) == 0 && kubernetesMinor >= 37
	s.config = nodeConfig(fmt.Sprintf("l3Devices: %t\nwholeCores: %t\nnodeAllocatableMapping: %t", s.l3, s.IntN(4) == 0, s.mapping))
	return s
}

// workload returns a Deployment that is labelled, has hand-written claims, or is ordinary.
func (s *scenario) workload(name string, replicas int) string {
	const optOut = `dra.numa/align: "false"`
	class := map[bool]string{false: "dra.numa", true: "l3.dra.numa"}[s.l3]
	sized := func(name, more string) string {
		return fmt.Sprintf("{name: %s, image: app, resources: {limits: {cpu: %d, memory: %dMi, %s}}}", name, 1+s.IntN(4), 256*(1+s.IntN(8)), more)
	}
	switch s.IntN(5) {
	case 0:
		spec := fmt.Sprintf("containers: [{name: a, image: app, resources: {requests: {cpu: %dm, memory: %dMi}}}]", 500+s.IntN(3000), s.IntN(2048))
		return deploymentOn(s.nodes, name, replicas, optOut, "", spec)
	case 1:
		var templates, entries string
		for i := range 2 {
			templates += fmt.Sprintf("---\n{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: %s-%d}, spec: {spec: {devices: "+
				"{requests: [{name: r, exactly: {deviceClassName: %s, capacity: {requests: {cpu: %d}}}}]}}}}\n", name, i, class, 1+s.IntN(4))
			entries += fmt.Sprintf("{name: c%d, resourceClaimTemplateName: %s-%[1]d}, ", i, name)
		}
		return templates + deploymentOn(s.nodes, name, replicas, optOut, "",
			"resourceClaims: ["+entries+"], containers: [{name: a, image: app, resources: {requests: {cpu: 100m}, claims: [{name: c0}, {name: c1}]}}]")
	}
	containers, annotations := sized("a", s.pick("", "", "", "hugepages-2Mi: 128Mi")), "dra.numa/class: "+class
	switch kind := s.IntN(4); {
	case kind == 0 && (!s.mapping || !s.l3): // The mapping rules out several sets of CPUs from L3 caches.
		containers += ", " + sized("b", "")
	case kind == 1:
		containers += ", {name: b, image: app, resources: {limits: {cpu: 700m, memory: 128Mi}}}"
	case kind == 2:
		annotations += `, dra.numa/max-numa-nodes: "2"`
	}
	return deploymentOn(s.nodes, name, replicas, `dra.numa/align: "true"`, annotations, "containers: ["+containers+"]")
}

// start adds a node of the scenario to a cluster, and waits until the daemon's pod is on it.
func (s *scenario) start(t *testing.T, cluster *fakenode.Cluster) *node {
	spec, err := synthetic.Parse(s.machine)
	must(t, err)
	n := newNode(t, cluster, fakenode.Options{Machine: &spec, Config: s.config})
	if s.mapping {
		n.declareMapping()
	}
	eventually(t, func() error {
		pods, err := cluster.Client.CoreV1().Pods(fakenode.Release).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
		if err == nil && len(pods.Items) == 0 {
			return errors.New("the daemon's pod is not on the node")
		}
		return err
	})
	s.nodes = append(s.nodes, n.Name)
	return n.up()
}

// The simulation gets the workloads as they are written. The cluster gets them converted, one after the other.
func TestSimulateAgreesWithTheScheduler(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	var gates map[string]bool
	if kubernetesMinor >= 37 {
		gates = map[string]bool{mappingGate: true}
	}
	cluster := privateCluster(t, gates)
	daemonSet, err := cluster.Kubectl(t.Context(), "get", "daemonset", fakenode.Release, "--namespace", fakenode.Release, "-o", "yaml")
	must(t, err)
	var fit, pending int
	for seed := range *simulations {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, dir := randomScenario(seed), t.TempDir()
			n := s.start(t, cluster)
			var workloads []string
			if seed%4 == 3 {
				// Among several nodes, the scheduler breaks ties by chance. The count is certain only for equal pods.
				s.start(t, cluster)
				workloads = append(workloads, s.workload("w0", 30))
			} else {
				for i := range 6 {
					workloads = append(workloads, s.workload(fmt.Sprint("w", i), 1+s.IntN(4)))
				}
			}
			t.Log(s.machine, s.config, workloads)
			var result simulate.Result
			must(t, json.Unmarshal([]byte(n.runPlugin("kubectl-numa", "simulate", "-o", "json", "--machine", s.machine, "--nodes", fmt.Sprint(len(s.nodes)),
				"--config", save(t, dir, "config.yaml", s.config), "-f", save(t, dir, "all.yaml", daemonSet+strings.Join(workloads, ""))).stdout), &result))
			simulated := result.Workloads[1:]
			equal(t, "workloads", len(simulated), len(workloads))
			for i, w := range simulated {
				converted := n.convert(workloads[i], fmt.Sprint("--node-allocatable-mapping=", s.mapping))
				must(t, cluster.Apply(t.Context(), n.Name, save(t, dir, "next.yaml", converted.stdout)))
				eventually(t, func() error {
					err := n.scheduledAs(w)()
					if err != nil {
						// For a moment, the scheduler counts a claim twice: as in flight, and as allocated. It can then refuse a pod
						// that fits, and tries that pod again only when something changes, such as a node's label.
						_, labelErr := cluster.Kubectl(t.Context(), "label", "--overwrite", "node", n.Name, fmt.Sprint("retry=", rand.Uint64()))
						must(t, labelErr)
					}
					return err
				})
				fit, pending = fit+w.Fit, pending+w.Pods-w.Fit
			}
			for _, w := range simulated {
				must(t, n.scheduledAs(w)()) // No Pending pod has found a place since.
			}
			_, err := cluster.Kubectl(t.Context(), "delete", "deployments", "--all", "--namespace", n.Name)
			must(t, err)
		})
	}
	t.Logf("%d pods fit, and %d stayed Pending", fit, pending)
	equal(t, "some pods fit, and some did not", fit > 0 && pending > 0, true)
}

// scheduledAs returns a check that the scheduler has bound as many pods as fit in a simulation, and has refused the others.
func (n *node) scheduledAs(w simulate.WorkloadOutcome) func() error {
	return func() error {
		verdicts := map[corev1.ConditionStatus]int{}
		var refusal []corev1.PodCondition
		for _, p := range n.podsOf(w.Name) {
			if verdicts[verdict(&p)]++; p.Spec.NodeName == "" {
				refusal = p.Status.Conditions
			}
		}
		if verdicts[corev1.ConditionTrue] != w.Fit || verdicts[corev1.ConditionFalse] != w.Pods-w.Fit {
			return fmt.Errorf("the scheduler's verdicts are %v, with %+v, but the simulation says %+v", verdicts, refusal, w)
		}
		return nil
	}
}
