package steer

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

const unbounded = -1

var (
	westToEast = cost.Link{Scope: cost.Regions, From: "w", To: "e"}
	eastToWest = cost.Link{Scope: cost.Regions, From: "e", To: "w"}
	w1ToW2     = cost.Link{Scope: cost.Zones, From: "w1", To: "w2"}
	w2ToW1     = cost.Link{Scope: cost.Zones, From: "w2", To: "w1"}
)

func newTable() cost.Table {
	return cost.Table{
		westToEast: {Cost: 20, Limited: true, Bandwidth: 100},
		w1ToW2:     {Cost: 5, Limited: true, Bandwidth: 200},
		{Scope: cost.Zones, From: "e1", To: "e2"}: {Cost: 10},
	}
}

// newNodes makes nodes from names such as w1a, which is in zone w1 of region w.
func newNodes(names string) (nodes []*corev1.Node) {
	for name := range strings.FieldsSeq(names) {
		nodes = append(nodes, &corev1.Node{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name + ".local", corev1.LabelTopologyRegion: name[:1], corev1.LabelTopologyZone: name[:2],
		}})
	}
	return nodes
}

// newPods makes a pod for each word. The word db@w1a is a pod of the workload db on node w1a,
// and the word db is such a pod without a node.
func newPods(words string) (pods []*corev1.Pod) {
	for i, word := range strings.Fields(words) {
		workload, node, _ := strings.Cut(word, "@")
		pods = append(pods, &corev1.Pod{
			Namespace: "team", Name: fmt.Sprint(word, i), Labels: map[string]string{
				v1alpha1.LabelAppGroup: "app", v1alpha1.LabelWorkload: workload,
			},
			Spec: corev1.PodSpec{NodeName: node},
		})
	}
	return pods
}

type call struct {
	from, to         string
	bound, bandwidth int64
}

// newGraph makes a group with the workloads web, api, db and idle, and the given calls between
// them.
func newGraph(t *testing.T, calls ...call) *appgroup.Graph {
	t.Helper()
	group := &diktyo.AppGroup{Namespace: "team", Name: "app"}
	group.Spec.TopologySortingAlgorithm = diktyo.KahnSort
	for _, selector := range []string{"web", "api", "db", "idle"} {
		member := diktyo.Member{Workload: diktyo.Workload{Name: selector + "-deployment", Selector: selector}}
		for _, c := range calls {
			d := diktyo.Dependency{Workload: diktyo.Workload{Selector: c.to}, MinBandwidth: *resource.NewQuantity(c.bandwidth, resource.DecimalSI)}
			if c.bound != unbounded {
				d.MaxNetworkCost = &c.bound
			}
			if c.from == selector {
				member.Dependencies = append(member.Dependencies, d)
			}
		}
		group.Spec.Workloads = append(group.Spec.Workloads, member)
	}
	graph, err := appgroup.New(group)
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

// feasible returns the nodes that the scheduler would allow a pod.
func feasible(t *testing.T, pod *corev1.Pod, nodes []*corev1.Node) string {
	t.Helper()
	var names []string
	for _, node := range nodes {
		matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
		if err != nil {
			t.Fatal(err)
		}
		if matches {
			names = append(names, node.Name)
		}
	}
	return strings.Join(names, " ")
}

// scores returns the nodes that the scheduler would prefer, with their weights.
func scores(t *testing.T, d Decision, nodes []*corev1.Node) string {
	t.Helper()
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(d.Preferred)
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, node := range nodes {
		if score := terms.Score(node); score > 0 {
			words = append(words, fmt.Sprint(node.Name, "=", score))
		}
	}
	return strings.Join(words, " ")
}
