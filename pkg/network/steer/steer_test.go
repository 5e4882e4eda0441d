package steer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/cost"
)

func TestDecide(t *testing.T) {
	const all = "w1a w1b w2a e1a e2a"
	const nearW1a = "w1a=110 w1b=100 w2a=10"
	toDB := func(bound, bandwidth int64) []call { return []call{{"api", "db", bound, bandwidth}} }
	inEast := func(r *Request, _ []*corev1.Node) {
		r.Pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyRegion: "e"}
	}
	tests := []struct {
		name   string
		calls  []call
		placed string
		change func(*Request, []*corev1.Node)

		outcome                   Outcome
		feasible, scores, message string
	}{
		{name: "no bound only prefers", calls: toDB(unbounded, 0), placed: "db@w1a",
			outcome: Steered, feasible: all, scores: nearW1a, message: `5 of 5 nodes are within the bounds of "api"; the cheapest is w1a, at a network cost of 0`},
		{name: "a caller counts as a callee does", calls: []call{{"web", "api", 5, 0}}, placed: "web@w1a",
			outcome: Steered, feasible: "w1a w1b w2a", scores: "w1a=110 w1b=100"},
		{name: "a bound of 1 is the zone", calls: toDB(1, 0), placed: "db@w1a",
			outcome: Steered, feasible: "w1a w1b", scores: "w1a=10"},
		{name: "a bound of 0 is the node", calls: toDB(0, 0), placed: "db@w1a",
			outcome: Steered, feasible: "w1a", scores: "w1a=10"},
		{name: "each dearer zone weighs a tenth", calls: toDB(unbounded, 0), placed: "db@w1a db@w1b db@e1a",
			outcome: Steered, feasible: all, scores: "w1a=110 w1b=110 w2a=10 e1a=1"},
		{name: "the majority decides", calls: toDB(1, 0), placed: "db@w1a db@w1b db@e1a",
			outcome: Steered, feasible: "w1a w1b", scores: "w1a=10 w1b=10"},
		{name: "half is enough", calls: toDB(1, 0), placed: "db@w1a db@e1a",
			outcome: Steered, feasible: "w1a w1b e1a", scores: "w1a=10 e1a=10"},
		{name: "peers without a bound have no vote", calls: append(toDB(1, 0), call{"web", "api", unbounded, 0}), placed: "db@w1a web@w2a web@w2a",
			outcome: Steered, feasible: "w1a w1b", scores: "w1a=10"},
		{name: "strict takes every peer", calls: toDB(1, 0), placed: "db@w1a db@w1a db@e1a",
			change:  func(r *Request, _ []*corev1.Node) { r.Strict = true },
			outcome: NoPlace, feasible: all, scores: "w1a=110 w1b=100 w2a=10 e1a=1", message: "on the cheapest, w1a, 1 of 3 connections to peers would exceed maxNetworkCost"},
		{name: "replicas that call each other are peers", calls: []call{{"api", "api", 1, 0}}, placed: "api@w1a",
			outcome: Steered, feasible: "w1a w1b", scores: "w1a=10"},

		{name: "the first pod is free", calls: toDB(1, 0), placed: "db",
			outcome: NoPeer, feasible: all, message: "is placed yet"},
		{name: "the second stays near it", calls: toDB(1, 0), placed: "api@w1a idle@e1a",
			outcome: NoPeer, feasible: all, scores: nearW1a},
		{name: "a workload without edges is free", calls: []call{{"web", "db", 1, 0}}, placed: "db@w1a",
			outcome: NoPeer, feasible: all},
		{name: "a nominated pod counts", calls: toDB(unbounded, 0), placed: "db",
			change:  func(r *Request, _ []*corev1.Node) { r.Pods[0].Status.NominatedNodeName = "w1a" },
			outcome: Steered, feasible: all, scores: nearW1a},
		{name: "ending, foreign and lost pods do not count", calls: toDB(1, 0), placed: "db@w1a db@w1a db@w1a db@gone",
			change: func(r *Request, _ []*corev1.Node) {
				r.Pods[0].DeletionTimestamp, r.Pods[1].Status.Phase, r.Pods[2].Namespace = &metav1.Time{}, corev1.PodFailed, "bank"
			},
			outcome: NoPeer, feasible: all},
		{name: "a name is not a selector", calls: toDB(1, 0), placed: "db@w1a",
			change:  func(r *Request, _ []*corev1.Node) { r.Pod.Labels[v1alpha1.LabelWorkload] = "api-deployment" },
			outcome: NotMember, feasible: all, message: "not its name"},

		{name: "the pod's own selector can put the bound out of reach", calls: toDB(5, 0), placed: "db@w1a", change: inEast,
			outcome: NoPlace, feasible: "e1a e2a", message: "none of 2 nodes"},
		{name: "so can cordons and taints", calls: toDB(1, 0), placed: "db@w1a",
			change: func(_ *Request, nodes []*corev1.Node) {
				nodes[0].Spec.Unschedulable = true
				nodes[1].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			},
			outcome: NoPlace, feasible: all, scores: "w2a=100"},
		{name: "unless the pod may ignore them", calls: toDB(0, 0), placed: "db@w1a",
			change: func(r *Request, nodes []*corev1.Node) {
				nodes[0].Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}, {Key: "old", Effect: corev1.TaintEffectPreferNoSchedule}}
				r.Pod.Spec.Tolerations = []corev1.Toleration{{Key: "gpu", Operator: corev1.TolerationOpExists}}
			},
			outcome: Steered, feasible: "w1a", scores: "w1a=10"},
		{name: "a pod that fits no node is left alone", calls: toDB(1, 0), placed: "db@w1a",
			change:  func(r *Request, _ []*corev1.Node) { r.Pod.Spec.NodeSelector = map[string]string{"gpu": "yes"} },
			outcome: NoNode},

		{name: "a thin link is ruled out", calls: toDB(unbounded, 101), placed: "db@w1a",
			outcome: Steered, feasible: "w1a w1b w2a", scores: "w1a=110 w1b=100"},
		{name: "a link can be filled", calls: toDB(unbounded, 100), placed: "db@w1a",
			outcome: Steered, feasible: all, scores: nearW1a},
		{name: "edges add up on a link", calls: append(toDB(unbounded, 60), call{"api", "web", unbounded, 60}), placed: "db@w1a web@w1a",
			outcome: Steered, feasible: "w1a w1b w2a", scores: "w1a=110 w1b=100"},
		{name: "directions do not", calls: append(toDB(unbounded, 60), call{"db", "api", unbounded, 60}), placed: "db@w1a",
			outcome: Steered, feasible: all, scores: nearW1a},
		{name: "a replica adds nothing to a link that its edge crosses", calls: toDB(unbounded, 100), placed: "db@w1a api@e1a",
			outcome: Steered, feasible: all, scores: nearW1a},
		{name: "the group's other edges use a link up", calls: append(toDB(unbounded, 60), call{"web", "db", unbounded, 60}), placed: "db@w1a web@e1a",
			outcome: Steered, feasible: "w1a w1b w2a", scores: "w1a=110 w1b=100"},
		{name: "so do other groups", calls: toDB(unbounded, 60), placed: "db@w1a",
			change:  func(r *Request, nodes []*corev1.Node) { inEast(r, nodes); r.Others = Usage{eastToWest: 70} },
			outcome: NoPlace, feasible: "e1a e2a", message: `minBandwidth needs 60 on the link from region "e" to "w", which has 30 left`},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			nodes := newNodes(all)
			r := Request{Pod: newPods("api")[0], Graph: newGraph(t, tt.calls...), Pods: newPods(tt.placed)}
			if tt.change != nil {
				tt.change(&r, nodes)
			}
			r.Cluster = NewCluster(nodes, newTable())
			d := Decide(r)
			if d.Outcome != tt.outcome || d.Message == "" || !strings.Contains(d.Message, tt.message) {
				t.Errorf("got %s: %s\nwant %s: %s", d.Outcome, d.Message, tt.outcome, tt.message)
			}
			d.Apply(r.Pod)
			if got := feasible(t, r.Pod, nodes); got != tt.feasible {
				t.Errorf("the pod may use %q, want %q", got, tt.feasible)
			}
			if got := scores(t, d, nodes); got != tt.scores {
				t.Errorf("the scores are %q, want %q", got, tt.scores)
			}
		})
	}
}

func TestTermsStayShortInALargeCluster(t *testing.T) {
	var names, placed string
	table := cost.Table{}
	for zone := range 10 {
		table[cost.Link{Scope: cost.Zones, From: "w0", To: fmt.Sprint("w", zone)}] = cost.Entry{Cost: int64(2 * zone)}
		for i := range 100 {
			names += fmt.Sprintf(" w%d-%d", zone, i)
		}
	}
	for i := range 100 {
		placed += fmt.Sprint(" db@w0-", i)
	}
	d := Decide(Request{Pod: newPods("api")[0], Graph: newGraph(t, call{"api", "db", 15, 0}), Pods: newPods(placed), Cluster: NewCluster(newNodes(names), table)})
	requirements := d.Required
	for _, term := range d.Preferred {
		requirements = append(requirements, term.Preference.MatchExpressions...)
	}
	if len(d.Required) == 0 || len(d.Preferred) != 4 || slices.ContainsFunc(requirements, func(r corev1.NodeSelectorRequirement) bool { return len(r.Values) > 8 }) {
		t.Errorf("got %+v", d)
	}
}

// The random clusters of this test include nodes without labels, and zones of the same name in
// different regions.
func TestRequiredTermsMatchTheRulePeerByPeer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	bound := func() int64 { return []int64{unbounded, 0, 1, 5, 20, 100}[random.IntN(6)] }
	for range 1000 {
		nodes, table := newNodes("n0 n1 n2 n3 n4 n5"), newTable()
		table[eastToWest] = cost.Entry{Cost: 30}
		places := map[string]cost.Place{}
		var placed string
		for _, node := range nodes {
			node.Labels[corev1.LabelTopologyRegion], node.Labels[corev1.LabelTopologyZone] = pick("w", "w", "e", ""), pick("w1", "w1", "w2", "")
			places[node.Name] = PlaceOf(node)
			placed += " " + pick("web", "db") + "@" + nodes[random.IntN(len(nodes))].Name
		}
		in, out := call{"web", "api", bound(), 0}, call{"api", "db", bound(), 0}
		r := Request{Pod: newPods("api")[0], Graph: newGraph(t, in, out), Pods: newPods(placed), Cluster: NewCluster(nodes, table), Strict: random.IntN(2) == 0}

		var want []string
		for _, node := range nodes {
			votes := map[bool]int{}
			for _, peer := range r.Pods {
				c, from, to := out, node.Name, peer.Spec.NodeName
				if peer.Labels[v1alpha1.LabelWorkload] == "web" {
					c, from, to = in, to, from
				}
				if c.bound != unbounded {
					votes[table.Between(places[from], places[to]).Network <= c.bound]++
				}
			}
			if votes[false] == 0 || !r.Strict && votes[false] <= votes[true] {
				want = append(want, node.Name)
			}
		}
		d, pod := Decide(r), r.Pod.DeepCopy()
		d.Apply(pod)
		if got := feasible(t, pod, nodes); (d.Outcome == NoPlace) != (want == nil) || want != nil && got != strings.Join(want, " ") {
			t.Fatalf("%v and %v with%s on %v: got %s on %q, want %q", in, out, placed, places, d.Outcome, got, want)
		}

		slices.Reverse(nodes)
		slices.Reverse(r.Pods)
		r.Cluster = NewCluster(nodes, table)
		if diff := cmp.Diff(d, Decide(r)); diff != "" {
			t.Fatalf("the order of nodes and pods changed the decision:\n%s", diff)
		}
	}
}

func TestUsageCountsAnEdgeOncePerLink(t *testing.T) {
	graph := newGraph(t, call{"web", "api", unbounded, 10}, call{"api", "db", unbounded, 1})
	got := Usage{eastToWest: 100}
	got.Add(graph, newPods("web@e1a web@e2a web@w1a api@w2a api@w2a db@w1a db@w2a db"), NewCluster(newNodes("w1a w2a e1a e2a"), nil))
	if diff := cmp.Diff(Usage{eastToWest: 110, w1ToW2: 10, w2ToW1: 1}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestApplyOnlyAppendsToThePodsOwnRules(t *testing.T) {
	type requirements = []corev1.NodeSelectorRequirement
	own, field, added := corev1.NodeSelectorRequirement{Key: "own"}, corev1.NodeSelectorRequirement{Key: "field"}, corev1.NodeSelectorRequirement{Key: "added"}
	podWith := func(preferred []corev1.PreferredSchedulingTerm, terms ...corev1.NodeSelectorTerm) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{Affinity: &corev1.Affinity{
			PodAntiAffinity: &corev1.PodAntiAffinity{},
			NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution:  &corev1.NodeSelector{NodeSelectorTerms: terms},
				PreferredDuringSchedulingIgnoredDuringExecution: preferred,
			},
		}}}
	}
	got := podWith([]corev1.PreferredSchedulingTerm{{Weight: 7}},
		corev1.NodeSelectorTerm{MatchExpressions: requirements{own}},
		corev1.NodeSelectorTerm{MatchFields: requirements{field}},
		corev1.NodeSelectorTerm{})
	want := podWith([]corev1.PreferredSchedulingTerm{{Weight: 7}, {Weight: 100}},
		corev1.NodeSelectorTerm{MatchExpressions: requirements{own, added}},
		corev1.NodeSelectorTerm{MatchExpressions: requirements{added}, MatchFields: requirements{field}},
		corev1.NodeSelectorTerm{})
	Decision{Required: requirements{added}, Preferred: []corev1.PreferredSchedulingTerm{{Weight: 100}}}.Apply(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
