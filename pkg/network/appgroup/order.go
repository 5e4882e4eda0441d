package appgroup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// calls is a graph whose workloads are numbered in the order of their
// selectors. Ties go to the lower number, so the order of a manifest's lists
// does not matter.
type calls struct {
	callees, callers [][]int
}

func newCalls(selectors []string, edges []Edge) calls {
	c := calls{callees: make([][]int, len(selectors)), callers: make([][]int, len(selectors))}
	for _, edge := range edges {
		from, _ := slices.BinarySearch(selectors, edge.From)
		to, _ := slices.BinarySearch(selectors, edge.To)
		if from != to {
			c.callees[from] = append(c.callees[from], to)
			c.callers[to] = append(c.callers[to], from)
		}
	}
	return c
}

func (c calls) order(sort diktyo.Sort) ([]int, error) {
	switch sort {
	case diktyo.KahnSort:
		return c.kahn(), nil
	case diktyo.TarjanSort:
		return c.tarjan(), nil
	case diktyo.ReverseKahn:
		return reversed(c.kahn()), nil
	case diktyo.ReverseTarjan:
		return reversed(c.tarjan()), nil
	case diktyo.AlternateKahn:
		return alternated(c.kahn()), nil
	case diktyo.AlternateTarjan:
		return alternated(c.tarjan()), nil
	}
	return nil, fmt.Errorf("spec.topologySortingAlgorithm is %.80q; use KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn or AlternateTarjan", sort)
}

// kahn orders breadth first: a workload follows once all its callers have gone.
// Where only cycles are left, it enters one that nothing else still calls, at
// the workload that calls the most.
func (c calls) kahn() []int {
	var order []int
	taken := make([]bool, len(c.callers))
	take := func(v int) { taken[v], order = true, append(order, v) }
	waiting := make([]int, len(c.callers))
	for v, callers := range c.callers {
		if waiting[v] = len(callers); waiting[v] == 0 {
			take(v)
		}
	}
	entries := c.entries()
	for next := range c.callers {
		if next == len(order) {
			take(entries[slices.IndexFunc(entries, func(v int) bool { return !taken[v] })])
		}
		for _, callee := range c.callees[order[next]] {
			if waiting[callee]--; waiting[callee] == 0 && !taken[callee] {
				take(callee)
			}
		}
	}
	return order
}

// tarjan orders depth first. It enters cycles where kahn does.
func (c calls) tarjan() []int {
	return reversed(slices.Concat(search(c.callees, c.kahn())...))
}

// entries lists the strongly connected components, callers first, and within
// each the workloads by how many they call.
func (c calls) entries() []int {
	all := make([]int, len(c.callees))
	for v := range all {
		all[v] = len(all) - 1 - v
	}
	components := search(c.callers, reversed(slices.Concat(search(c.callees, all)...)))
	for _, component := range components {
		slices.SortFunc(component, func(a, b int) int {
			return cmp.Or(len(c.callees[b])-len(c.callees[a]), len(c.callers[a])-len(c.callers[b]), a-b)
		})
	}
	return slices.Concat(components...)
}

// search walks depth first from each root that it has not yet reached, and
// returns for each the workloads in the order in which it left them.
func search(neighbours [][]int, roots []int) (trees [][]int) {
	seen := make([]bool, len(neighbours))
	var visit func(v int, left []int) []int
	visit = func(v int, left []int) []int {
		if seen[v] {
			return left
		}
		seen[v] = true
		for _, w := range slices.Backward(neighbours[v]) {
			left = visit(w, left)
		}
		return append(left, v)
	}
	for _, root := range roots {
		if !seen[root] {
			trees = append(trees, visit(root, nil))
		}
	}
	return trees
}

func reversed(order []int) []int {
	slices.Reverse(order)
	return order
}

// alternated takes the first, the last, the second, and so on.
func alternated(order []int) []int {
	result := make([]int, len(order))
	for i := range result {
		if i%2 == 0 {
			result[i] = order[i/2]
		} else {
			result[i] = order[len(order)-1-i/2]
		}
	}
	return result
}
