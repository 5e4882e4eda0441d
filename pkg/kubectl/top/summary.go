package top

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
)

// Style says how a [Report] is rendered as text.
type Style struct {
	// Wide adds columns to the tables, as for -o wide.
	Wide bool
	// Color allows ANSI colours in [Report.Picture].
	Color bool
}

// Summary returns a table with a line for each node.
func (r Report) Summary(style Style) string {
	rows := [][]string{{"NODE", "NUMA", "FREE CPUS", "MOST ON ONE", "FREE MEMORY", "FREE HUGEPAGES", "CLAIMS"}}
	if style.Wide {
		rows[0] = append(rows[0], "FREE BY NUMA", "FREE IN POOLS", "FREE RECLAIMED")
	}
	for _, node := range r.Nodes {
		rows = append(rows, node.summary()[:len(rows[0])])
	}
	return strings.Join(cli.Table(rows), "\n") + "\n"
}

// summary returns the node's row for [Report.Summary], including the columns that only -o wide shows.
func (n Node) summary() []string {
	if !n.Published {
		return []string{n.Name, "no driver", "", "", "", "", n.countClaims(), "", "", ""}
	}
	var most int64
	var each []string
	for _, numaNode := range n.NUMANodes {
		free := sum(isExclusive, numaNode)[v1alpha1.CapacityCPU].Free
		most, each = max(most, free.Value()), append(each, free.String())
	}
	all := sum(isExclusive, n.NUMANodes...)
	pools, reclaimed := sum(isPool, n.NUMANodes...), sum(isReclaimed, n.NUMANodes...)
	return []string{
		n.Name, strconv.Itoa(len(n.NUMANodes)), all.ratio(v1alpha1.CapacityCPU), strconv.FormatInt(most, 10),
		all.ratio(v1alpha1.CapacityMemory), all.describe(v1alpha1.CapacityHugepagesPrefix), n.countClaims(),
		strings.Join(each, ","), pools.ratio(v1alpha1.CapacityCPU), reclaimed.ratio(v1alpha1.CapacityCPU),
	}
}

// countClaims returns the number of the node's claims as text, such as "3" or "3 (1 not prepared)".
func (n Node) countClaims() string {
	// A claim can have several entries in n.Shares. They are adjacent, so compacting leaves one for each claim.
	claims := slices.CompactFunc(slices.Clone(n.Shares), func(a, b snapshot.Share) bool {
		return a.Namespace == b.Namespace && a.Claim == b.Claim
	})
	count := strconv.Itoa(len(claims))
	if waiting := slices.DeleteFunc(claims, func(s snapshot.Share) bool { return s.Prepared }); len(waiting) > 0 {
		count += " (" + strconv.Itoa(len(waiting)) + " not prepared)"
	}
	return count
}
