package appgroup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

func workload(selector string) diktyo.Workload {
	return diktyo.Workload{Kind: "Deployment", Name: selector + "-deployment", Selector: selector}
}

// group makes an AppGroup with one member for each text. The text "a b c" is a workload a that
// calls b and c.
func group(sort diktyo.Sort, members ...string) *diktyo.AppGroup {
	g := &diktyo.AppGroup{Namespace: "shop", Name: "app"}
	g.Spec.TopologySortingAlgorithm = sort
	for _, text := range members {
		selectors := strings.Fields(text)
		member := diktyo.Member{Workload: workload(selectors[0])}
		for _, callee := range selectors[1:] {
			member.Dependencies = append(member.Dependencies, diktyo.Dependency{Workload: workload(callee)})
		}
		g.Spec.Workloads = append(g.Spec.Workloads, member)
	}
	return g
}

func mustNew(t *testing.T, g *diktyo.AppGroup) *Graph {
	t.Helper()
	graph, err := New(g)
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func orderOf(t *testing.T, g *diktyo.AppGroup) string {
	t.Helper()
	graph := mustNew(t, g)
	var selectors []string
	for i, p := range graph.Order() {
		if int(p.Index) != i+1 || graph.Index(p.Workload.Selector) != i+1 {
			t.Errorf("%v is at position %d", p, i+1)
		}
		selectors = append(selectors, p.Workload.Selector)
	}
	return strings.Join(selectors, " ")
}

func TestOrder(t *testing.T) {
	tree := []string{"a b c", "b d", "c e", "d", "e"}
	tests := []struct {
		name    string
		sort    diktyo.Sort
		members []string
		want    string
	}{
		{"Kahn goes level by level", diktyo.KahnSort, tree, "a b c d e"},
		{"Tarjan goes branch by branch", diktyo.TarjanSort, tree, "a b d c e"},
		{"Kahn reversed", diktyo.ReverseKahn, tree, "e d c b a"},
		{"Tarjan reversed", diktyo.ReverseTarjan, tree, "e c d b a"},
		{"Kahn from both ends", diktyo.AlternateKahn, tree, "a e b d c"},
		{"Tarjan from both ends", diktyo.AlternateTarjan, tree, "a e b c d"},
		{"Kahn enters a cycle at its hub", diktyo.KahnSort, []string{"a z", "b z", "z a b"}, "z a b"},
		{"Tarjan enters a cycle at its hub", diktyo.TarjanSort, []string{"a z", "b z", "z a b"}, "z a b"},
		{"Kahn leaves the loosely tied members of a cycle for last", diktyo.KahnSort, []string{"a z", "x y z", "y x z", "z a x y"}, "z x y a"},
		{"and keeps a branch of the cycle together", diktyo.KahnSort, []string{"a z c", "b z d", "c a", "d b", "z a b y", "y z"}, "z a c b d y"},
		{"Kahn follows a ring of one-way calls", diktyo.KahnSort, []string{"a b", "b e", "e c", "c d", "d a"}, "a b e c d"},
		{"a cycle precedes a busier one that it calls", diktyo.KahnSort, []string{"x y", "y x a", "a b c d", "b a", "c a", "d a"}, "y x a b c d"},
		{"a workload may call itself", diktyo.KahnSort, []string{"b b a", "a"}, "b a"},
		{"a dependency need not be listed", diktyo.KahnSort, []string{"b a"}, "b a"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if got := orderOf(t, group(tt.sort, tt.members...)); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestCallersComeFirstOutsideCyclesHoweverListed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		members := make([]string, 1+random.IntN(10))
		for i := range members {
			members[i] = fmt.Sprint(i)
			for range random.IntN(3) {
				members[i] += fmt.Sprint(" ", random.IntN(len(members)))
			}
		}
		for _, sort := range []diktyo.Sort{diktyo.KahnSort, diktyo.TarjanSort} {
			g := group(sort, members...)
			graph, order := mustNew(t, g), orderOf(t, g)
			if got := slices.Compact(slices.Sorted(strings.FieldsSeq(order))); len(got) != len(members) {
				t.Fatalf("%s of %q is %q", sort, members, order)
			}
			for _, e := range graph.Edges() {
				if graph.Index(e.From) > graph.Index(e.To) && !reaches(graph, e.To, e.From, map[string]bool{}) {
					t.Fatalf("%s of %q is %q, with %s before its caller %s", sort, members, order, e.To, e.From)
				}
			}
			slices.Reverse(g.Spec.Workloads)
			for _, member := range g.Spec.Workloads {
				slices.Reverse(member.Dependencies)
			}
			if got := orderOf(t, g); got != order {
				t.Fatalf("%s of %q is %q, and %q when listed backwards", sort, members, order, got)
			}
		}
	}
}

func reaches(g *Graph, from, to string, seen map[string]bool) bool {
	seen[from] = true
	return from == to || slices.ContainsFunc(g.Edges(), func(e Edge) bool {
		return e.From == from && !seen[e.To] && reaches(g, e.To, to, seen)
	})
}

func TestEdgesRunBothWaysAndRepeatsKeepTheStricter(t *testing.T) {
	g := group(diktyo.KahnSort, "a b b b", "b c", "c")
	repeats := g.Spec.Workloads[0].Dependencies
	repeats[0].MaxNetworkCost, repeats[0].MinBandwidth = new(int64(5)), resource.MustParse("1k")
	repeats[1].MaxNetworkCost, repeats[1].MinBandwidth = new(int64(9)), resource.MustParse("2k")
	want := []Edge{{From: "a", To: "b", Bounded: true, MaxCost: 5, MinBandwidth: 2000}, {From: "b", To: "c"}}
	if diff := cmp.Diff(want, mustNew(t, g).EdgesOf("b")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := want[0].Peer("b") + want[1].Peer("b"); got != "ac" {
		t.Errorf("the peers of b are %q", got)
	}
}

func TestOtherNamespacesAreLeftOut(t *testing.T) {
	g := group(diktyo.KahnSort, "a b", "b", "c a")
	g.Spec.Workloads[0].Workload.Namespace = "shop"
	g.Spec.Workloads[0].Dependencies[0].Workload.Namespace = "bank"
	g.Spec.Workloads[2].Workload.Namespace = "bank"
	graph := mustNew(t, g)
	if len(graph.Edges()) != 0 || len(graph.Foreign()) != 2 || orderOf(t, g) != "a b" {
		t.Errorf("got the edges %v, the foreign workloads %v and the order %v", graph.Edges(), graph.Foreign(), graph.Order())
	}
}

func TestWorkloadOf(t *testing.T) {
	graph := mustNew(t, group(diktyo.KahnSort, "a"))
	tests := []struct {
		name, namespace, group, workload string
		want                             bool
	}{
		{"a pod joins by the selector", "shop", "app", "a", true},
		{"not by the name", "shop", "app", "a-deployment", false},
		{"not from another group", "shop", "other", "a", false},
		{"not from another namespace", "bank", "app", "a", false},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			pod := &metav1.ObjectMeta{Namespace: tt.namespace, Labels: map[string]string{v1alpha1.LabelAppGroup: tt.group, v1alpha1.LabelWorkload: tt.workload}}
			if _, got := graph.WorkloadOf(pod); got != tt.want {
				t.Errorf("got %t", got)
			}
		})
	}
}

func TestNewRefuses(t *testing.T) {
	type spec = diktyo.AppGroupSpec
	first := func(s *spec) *diktyo.Dependency { return &s.Workloads[0].Dependencies[0] }
	tests := []struct {
		name   string
		change func(*spec)
		want   string
	}{
		{"no workloads", func(s *spec) { s.Workloads = nil }, "spec.workloads is empty"},
		{"an unknown sort", func(s *spec) { s.TopologySortingAlgorithm = "Kahn" }, `is "Kahn"; use KahnSort`},
		{"no selector", func(s *spec) { s.Workloads[1].Workload.Selector = "" }, `spec.workloads[1]: selector "" is not a label value`},
		{"a selector as for kubectl", func(s *spec) { s.Workloads[1].Workload.Selector = "app=b" }, "is not a label value"},
		{"a shared selector", func(s *spec) { s.Workloads[1].Workload.Selector = "a" }, `already belongs to "a-deployment"`},
		{"a name for a selector", func(s *spec) { first(s).Workload.Selector = "b-deployment" }, `dependencies[0]: selector is "b-deployment", but "b-deployment" is listed with "b"`},
		{"a negative bound", func(s *spec) { first(s).MaxNetworkCost = new(int64(-1)) }, "maxNetworkCost is -1"},
		{"too high a bound", func(s *spec) { first(s).MaxNetworkCost = new(int64(10_001)) }, "use 0 to 10000"},
		{"negative bandwidth", func(s *spec) { first(s).MinBandwidth = resource.MustParse("-1") }, "minBandwidth is -1"},
		{"too many workloads", func(s *spec) { s.Workloads = make([]diktyo.Member, 501) }, "501 workloads, and the limit is 500"},
		{"too many dependencies", func(s *spec) { s.Workloads[0].Dependencies = make([]diktyo.Dependency, 5001) }, "5001 dependencies"},
		{"too many unlisted workloads", func(s *spec) {
			for i := range 499 {
				s.Workloads[1].Dependencies = append(s.Workloads[1].Dependencies, diktyo.Dependency{Workload: workload(fmt.Sprint(i))})
			}
		}, "501 workloads"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			g := group(diktyo.KahnSort, "a b", "b")
			tt.change(&g.Spec)
			if _, err := New(g); err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want an error with %q", err, tt.want)
			}
		})
	}
}
