package simulate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
)

// setup describes nodes with 16 CPUs and 16Gi of memory, of which claims can have 6 CPUs on numa0 and 8 on numa1.
type setup struct {
	nodes int
	// machine has further keys of a [synthetic.Spec], each after a comma.
	machine string
	config  v1alpha1.NodeConfig
}

func (s setup) simulate(t *testing.T, text string) (Result, []string, error) {
	t.Helper()
	spec, err := synthetic.Parse("sockets=2,cores=4,threads=2,memory=16Gi" + s.machine)
	if err != nil {
		t.Fatal(err)
	}
	offered, accounts, err := offer.Explain(spec.Machine(), s.config, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	objects, err := manifest.Read("file", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	in := Input{Config: s.config, Nodes: s.nodes, Allocatable: AllocatableOf(accounts, DefaultMaxPods)}
	warnings, err := in.Read(objects)
	if err != nil {
		return Result{}, nil, err
	}
	result, err := Run(t.Context(), placement.NewPlacer(spec.Machine(), offered), in)
	if err != nil {
		t.Fatal(err)
	}
	return result, warnings, nil
}

func templateOf(metadata, amounts string) string {
	return "---\n{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {" + metadata + "}, spec: {spec: {devices: {requests: [" +
		exactly("r", "dra.numa", amounts, "") + "]}}}}\n"
}

func workloadOf(kind, metadata string, replicas int, pod string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {%s}, spec: {replicas: %d, template: {%s}}}\n", kind, metadata, replicas, pod)
}

func podOf(metadata, pod string) string {
	return "---\n{apiVersion: v1, kind: Pod, metadata: {" + metadata + "}, " + pod + "}\n"
}

func deployment(replicas int, pod string) string {
	return workloadOf("Deployment", "name: d", replicas, pod)
}

// naming returns the fields of a pod without requests that names templates.
func naming(templates ...string) string {
	var entries []string
	for i, name := range templates {
		entries = append(entries, fmt.Sprintf("{name: c%d, resourceClaimTemplateName: %s}", i, name))
	}
	return "spec: {containers: [{name: app}], resourceClaims: [" + strings.Join(entries, ", ") + "]}"
}

func limitedTo(limits string) string {
	return "spec: {containers: [{name: app, resources: {limits: {" + limits + "}}}]}"
}

func labelled(value, pod string) string {
	return `metadata: {labels: {dra.numa/align: "` + value + `"}}, ` + pod
}

func plus(pod, fields string) string {
	return strings.Replace(pod, "spec: {", "spec: {"+fields+", ", 1)
}

func TestPodsArePlaced(t *testing.T) {
	mapping := setup{config: v1alpha1.NodeConfig{NodeAllocatableMapping: true}}
	three, guaranteed := templateOf("name: three", "cpu: 3"), limitedTo("cpu: 3, memory: 1Gi")
	fiveSixThree := templateOf("name: five", "cpu: 5") + templateOf("name: six", "cpu: 6") + three
	ofClaim := "spec: {containers: [{name: app}], resourceClaims: [{name: a, resourceClaimName: c}, {name: b, resourceClaimName: c}]}"
	const owned = "name: r, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: d, uid: u, controller: true}]"
	for name, test := range map[string]struct {
		setup
		text string
		// want has the pods that fit and all pods, for each workload and each claim that no pod names.
		want string
		// says is part of the output or of a warning.
		says string
	}{
		"each replica has a claim":      {text: three + deployment(9, naming("three")), want: "4/9", says: "4 of 9 pods fit"},
		"a template after its workload": {text: deployment(9, naming("three")) + three, want: "4/9"},
		"no replicas":                   {text: three + deployment(0, naming("three")), want: "0/0"},
		"a template that no pod names":  {text: three + templateOf("name: idle", "cpu: 8") + deployment(9, naming("three")), want: "1/1 2/9"},
		"several nodes":                 {setup: setup{nodes: 3}, text: three + deployment(13, naming("three")), want: "12/13", says: "on node 1"},
		"pods spread over the nodes": {setup: setup{nodes: 2}, want: "2/2 0/1",
			text: deployment(2, limitedTo("cpu: 8")) + deployment(1, limitedTo("cpu: 16"))},
		"a DaemonSet has one pod on each node": {setup: setup{nodes: 3}, want: "1/1 2/3",
			text: deployment(1, limitedTo("cpu: 16")) + workloadOf("DaemonSet", "name: agent", 1, limitedTo("cpu: 1"))},
		"claims are allocated together": {want: "1/1", text: fiveSixThree + deployment(1, naming("five", "six", "three"))},
		"the same claims, one by one":   {want: "1/1 1/1 0/1", text: fiveSixThree},
		"a pod that does not fit takes nothing": {want: "0/1 4/4", says: "claim nine: request r: needs 9 CPUs",
			text: three + templateOf("name: nine", "cpu: 9") + deployment(1, naming("three", "nine")) + deployment(4, naming("three"))},
		"claims that fit only alone": {text: templateOf("name: seven", "cpu: 7") + deployment(1, naming("seven", "seven")), want: "0/1", says: "not together"},
		"a ResourceClaim":            {text: asking("cpu: 1") + deployment(3, ofClaim), want: "1/3", says: "one pod at a time"},
		"a file that is given twice": {text: strings.Repeat(asking("cpu: 1")+deployment(1, ofClaim), 2), want: "1/1 1/1"},
		"a missing template":         {text: deployment(2, naming("absent")), want: "0/2", says: `ResourceClaimTemplate "absent" is not in the files`},
		"another namespace's template": {want: "1/1 0/1",
			text: templateOf("name: t, namespace: a", "cpu: 1") + workloadOf("Deployment", "name: d, namespace: b", 1, naming("t"))},
		"a template without a namespace":  {text: three + workloadOf("Deployment", "name: d, namespace: b", 1, naming("three")), want: "1/1"},
		"a workload without a namespace":  {text: templateOf("name: t, namespace: a", "cpu: 1") + deployment(1, naming("t")), want: "1/1"},
		"a ReplicaSet and its Deployment": {text: three + deployment(2, naming("three")) + workloadOf("ReplicaSet", owned, 2, naming("three")), want: "2/2"},
		"a ReplicaSet alone":              {text: three + workloadOf("ReplicaSet", owned, 2, naming("three")), want: "2/2"},
		"an owner of another group": {want: "2/2 2/2",
			text: three + deployment(2, naming("three")) + workloadOf("ReplicaSet", strings.Replace(owned, "apps/", "example.com/", 1), 2, naming("three"))},
		"a Pod that controls another": {want: "1/1 1/1",
			text: podOf("name: d", guaranteed) + podOf(strings.NewReplacer("apps/", "", "Deployment", "Pod").Replace(owned), guaranteed)},
		"pods from a cluster": {want: "0/0 1/1", text: podOf("name: a", limitedTo("cpu: 16")+", status: {phase: Succeeded}") +
			podOf(`name: b, labels: {dra.numa/align: "true"}`, plus(guaranteed, "nodeName: n")+", status: {phase: Running}")},
		"an autoscaler's minimum": {want: "5/7", text: deployment(1, guaranteed) +
			"---\n{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {minReplicas: 7, scaleTargetRef: {kind: Deployment, name: d}}}"},
		"a wrapped DaemonSet": {setup: setup{nodes: 3}, want: "3/3", says: "prod/DaemonSet/agent", text: "{apiVersion: example.com/v1, kind: Bundle, objects: [" +
			strings.TrimPrefix(workloadOf("DaemonSet", "name: agent, namespace: prod", 1, guaranteed), "---\n") + "]}"},
		"an unknown number of pods":     {want: "1/1", says: "counts as one pod", text: "{apiVersion: example.com/v1, kind: Runners, spec: {most: 9, template: {" + guaranteed + "}}}"},
		"containers outside a template": {says: "are not simulated", text: "{apiVersion: example.com/v1, kind: Monitor, " + guaranteed + "}"},
		"a smaller pod after one that does not fit": {want: "0/1 0/1 1/1", text: deployment(1, labelled("true", limitedTo("cpu: 9, memory: 1Gi"))) +
			deployment(1, labelled("true", limitedTo("cpu: 1, memory: 9Gi"))) + deployment(1, labelled("true", limitedTo("cpu: 8, memory: 2Gi")))},
		"an edited pod that is converted again": {want: "1/1", text: templateOf("name: dranuma-0123456789abcdef", "cpu: 8") +
			deployment(1, labelled("true", plus(guaranteed, "resourceClaims: [{name: dranuma, resourceClaimTemplateName: dranuma-0123456789abcdef}]")))},

		"a labelled pod":                   {text: deployment(9, labelled("true", guaranteed)), want: "4/9"},
		"a labelled pod, with the mapping": {setup: mapping, text: deployment(9, labelled("true", guaranteed)), want: "4/9"},
		"a pod without a label":            {text: deployment(9, guaranteed), want: "5/9", says: "pipe them through convert"},
		"a misspelt label":                 {text: deployment(9, labelled("True", guaranteed)), want: "5/9", says: `the value "True"`},
		"a label on the Deployment": {want: "5/9", says: "move it to the pod template",
			text: workloadOf("Deployment", `name: d, labels: {dra.numa/align: "true"}`, 9, guaranteed)},
		"a labelled pod that is Burstable": {text: deployment(1, labelled("true", limitedTo("cpu: 1"))), want: "0/1", says: "would refuse it: the pod is not Guaranteed"},
		"a labelled pod with a claim": {want: "0/1", says: "uses the driver already",
			text: three + deployment(1, labelled("true", plus(guaranteed, "resourceClaims: [{name: own, resourceClaimTemplateName: three}]")))},

		"ordinary pods take CPU time": {want: "1/1 1/9", says: "requests 3 CPUs, and the node has 2 CPUs left",
			text: deployment(1, limitedTo("cpu: 11")) + deployment(9, labelled("true", guaranteed))},
		"the eviction threshold":             {text: deployment(16, limitedTo("memory: 1Gi")), want: "15/16", says: "has 924Mi of memory left"},
		"hugepages":                          {setup: setup{machine: ",hugepages2Mi=1Gi"}, text: deployment(3, limitedTo("hugepages-2Mi: 1Gi, memory: 1Gi")), want: "2/3"},
		"the kubelet's pod limit":            {text: deployment(200, limitedTo("")), want: "110/200", says: "--max-pods"},
		"claims are not charged to the Node": {text: three + deployment(4, naming("three")) + deployment(9, limitedTo("cpu: 4")), want: "4/4 4/9"},
		"unless they are mapped":             {setup: mapping, text: three + deployment(4, naming("three")) + deployment(9, limitedTo("cpu: 4")), want: "4/4 1/9"},
		"pod-level requests below a mapped claim": {setup: mapping, want: "0/1", says: "need 3 CPUs; it has 2",
			text: three + deployment(1, plus(naming("three"), "resources: {requests: {cpu: 2}}"))},

		"what is not simulated": {want: "1/1", says: "leaves out example.com/vf, podAntiAffinity",
			text: deployment(1, plus(limitedTo("example.com/vf: 1"), "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k}]}}"))},
		"a host port":                     {want: "2/2", says: "leaves out host ports", text: deployment(2, "spec: {hostNetwork: true, containers: [{name: a, ports: [{containerPort: 80}]}]}")},
		"pod overhead":                    {want: "2/3", text: deployment(3, plus(guaranteed, "overhead: {cpu: 4}"))},
		"a malformed pod without a claim": {text: deployment(1, limitedTo("cpu: many")), says: "is not simulated"},

		"a NUMA node without memory": {setup: setup{machine: ",memoryless=1"}, text: deployment(1, labelled("true", limitedTo("cpu: 8, memory: 1Gi"))), want: "1/1"},
		"isolated CPUs": {setup: setup{machine: ",isolated=2-7,10-15"}, text: deployment(1, labelled("true", guaranteed)), want: "0/1",
			says: "CPUs 2-7,10-15 are isolated by isolcpus: to claim them, use the class isolated.dra.numa"},
		"isolated CPUs, claimed as the hint says": {setup: setup{machine: ",isolated=2-7,10-15"}, want: "3/4",
			text: deployment(4, strings.Replace(labelled("true", guaranteed), "labels:", "annotations: {dra.numa/class: isolated.dra.numa}, labels:", 1))},
	} {
		t.Run(name, func(t *testing.T) {
			result, warnings, err := test.simulate(t, test.text)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, a := range result.answers {
				got = append(got, fmt.Sprintf("%d/%d", a.Fit, a.Pods))
			}
			if output := result.Text() + strings.Join(warnings, "\n"); strings.Join(got, " ") != test.want || !strings.Contains(output, test.says) {
				t.Errorf("got %s, want %s and %q in:\n%s", got, test.want, test.says, output)
			}
		})
	}
}

func TestTableOfWorkloads(t *testing.T) {
	result, _, err := setup{nodes: 2}.simulate(t, templateOf("name: five", "cpu: 5, memory: 1Gi")+asking("cpu: 1")+
		workloadOf("StatefulSet", "name: db, namespace: shop", 1, naming("five"))+deployment(5, naming("five")))
	if err != nil {
		t.Fatal(err)
	}
	want := `WORKLOAD             CLAIM  FITS        NODES  REQUEST  DEVICE       CPUS       MEMS  MEMORY  HUGEPAGES
-                    c      yes         1      r        numa0        1          -     -       -
shop/StatefulSet/db  five   yes         1      r        numa0        2-3,9-11   0     1Gi     -
Deployment/d         five   3 of 5 fit  1-2    r        numa1,numa0  -          -     3Gi     -
`
	table, _, _ := strings.Cut(result.Text(), "\n\n")
	if diff := cmp.Diff(strings.Fields(want), strings.Fields(table)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := fmt.Sprint(len(result.Claims), " claims; ", result.Err()); got != "7 claims; no fit for 2 of 6 pods" {
		t.Errorf("got %s", got)
	}
}

func TestBadWorkloadsAreRefused(t *testing.T) {
	for want, text := range map[string]string{
		"would have -1 pods":          deployment(-1, naming("t")),
		"would have 2000000000 pods":  deployment(2e9, naming("t")),
		"beyond the limit of 150000":  strings.Repeat(deployment(1e5, naming("t")), 2),
		"containers[0].resources.lim": deployment(1, labelled("true", limitedTo("cpu: many"))),
	} {
		if _, _, err := (setup{}).simulate(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
