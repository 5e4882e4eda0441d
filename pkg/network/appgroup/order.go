package appgroup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// calls is a [Graph] in the form that topological sorting needs. Workloads are numbered in the alphabetical order of
// their selectors. The sorts break ties by number, so the order of the lists in a manifest does not affect the result.
type calls struct {
	// callees lists, for each workload, the workloads that it calls.
	callees [][]int
	// callers lists, for each workload, the workloads that call it.
	callers [][]int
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
	return nil, fmt.Errorf("spec.topologySortingAlgorithm is %.80q; "+
		"use KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn or AlternateTarjan", sort)
}

// kahn orders the workloads breadth first, so that each comes after all of its callers. That is impossible for
// workloads that call each other in a cycle. When every remaining workload still waits for a caller, kahn breaks a
// cycle by taking the first remaining workload of [calls.components]. If that component lists its calls in both
// directions, they say nothing about the order, so kahn takes all of it in the order of [calls.loosestLast].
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
	components, isLeft := c.components(), func(v int) bool { return !taken[v] }
	mutual := make([]bool, len(components))
	for i, component := range components {
		mutual[i] = c.mostlyMutual(component)
	}
	for next := range c.callers {
		if next == len(order) {
			i := slices.IndexFunc(components, func(all []int) bool { return slices.ContainsFunc(all, isLeft) })
			if cycle := components[i]; mutual[i] {
				for _, v := range c.loosestLast(cycle) {
					take(v)
				}
			} else {
				take(cycle[slices.IndexFunc(cycle, isLeft)])
			}
		}
		for _, callee := range c.callees[order[next]] {
			if waiting[callee]--; waiting[callee] == 0 && !taken[callee] {
				take(callee)
			}
		}
	}
	return order
}

// mostlyMutual reports whether more than half of the calls within a component have a call in the other direction.
func (c calls) mostlyMutual(component []int) bool {
	var all, mutual int
	for _, v := range component {
		for _, callee := range c.callees[v] {
			if slices.Contains(component, callee) {
				all++
			}
			if slices.Contains(c.callers[v], callee) {
				mutual++
			}
		}
	}
	return 2*mutual > all
}

// loosestLast orders the workloads of a component so that few calls join the last ones to the rest, because the last
// pods go to another zone when the first zone is full. The first workload stays first. The other places are filled from
// the end, each with the workload that adds the fewest such calls.
func (c calls) loosestLast(component []int) []int {
	added := map[int]int{}
	for _, v := range component {
		added[v] = len(c.callers[v]) + len(c.callees[v])
	}
	var tail []int
	for left := reversed(slices.Clone(component[1:])); len(left) > 0; {
		v := slices.MinFunc(left, func(a, b int) int { return added[a] - added[b] })
		tail, left = append(tail, v), slices.DeleteFunc(left, func(w int) bool { return w == v })
		// A call between v and w now joins the tail to the rest, so moving w there would remove it instead of adding it.
		for _, w := range slices.Concat(c.callers[v], c.callees[v]) {
			added[w] -= 2
		}
	}
	return reversed(append(tail, component[0]))
}

// tarjan orders the workloads depth first, callers before callees. If workloads call each other in a cycle, tarjan
// starts the cycle at the same workload as [calls.kahn] does.
func (c calls) tarjan() []int {
	return reversed(slices.Concat(search(c.callees, c.kahn())...))
}

// components returns the strongly connected components, with a calling component before the components that it calls.
// Within a component, the workloads with the most callees come first.
func (c calls) components() [][]int {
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
	return components
}

// search walks the graph depth first, starting from each root in turn. A walk skips the workloads that an earlier walk
// has reached. The result has one list for each walk that reached any workload, with those workloads in post-order.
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

// alternated reorders a list by taking from both ends in turn: the first item, the last, the second, and so on.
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
