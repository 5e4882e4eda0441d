package integration

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// The examples select no node, so they run one at a time and before the
// parallel tests, while theirs is the only node of the cluster.
func TestExamplesGetWhatTheyDescribe(t *testing.T) {
	// held is how many CPUs each container holds; 0 means the unclaimed ones.
	// Each example has one pod, of its directory's name.
	examples := map[string]struct {
		held      map[string]int
		numaNodes int
	}{
		"basic":    {held: map[string]int{"app": 4}, numaNodes: 1},
		"sidecar":  {held: map[string]int{"init": 2, "sidecar": 0, "app": 2}, numaNodes: 1},
		"spanning": {held: map[string]int{"app": 12}, numaNodes: 2},
	}
	dir := filepath.Join(programs.Root(), "demo", "examples")
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		t.Run(entry.Name(), func(t *testing.T) {
			want, ok := examples[entry.Name()]
			if !ok {
				t.Fatal("the example is missing from this test's table")
			}
			n := startNode(t)
			must(t, n.cluster.Apply(t.Context(), n.Name, filepath.Join(dir, entry.Name())))
			p := n.admit(n.awaitScheduler(entry.Name(), corev1.ConditionTrue))
			unclaimed := n.runOrdinary("ordinary").FirstCPUs

			for _, spec := range slices.Concat(p.Object.Spec.InitContainers, p.Object.Spec.Containers) {
				c := n.start(p, spec.Name)
				if want.held[c.Name] == 0 {
					equal(t, "first CPUs of "+c.Name, c.FirstCPUs, unclaimed)
				} else {
					equal(t, "first CPUs of "+c.Name, c.FirstCPUs, allCPUs.Minus(unclaimed))
					equal(t, "number of CPUs of "+c.Name, c.FirstCPUs.Len(), want.held[c.Name])
					equal(t, "number of NUMA nodes of "+c.Name, c.FirstMems.Len(), want.numaNodes)
				}
				must(t, p.Exit(t.Context(), c.Name))
			}
		})
	}
}
