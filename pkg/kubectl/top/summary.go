package top

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/snapshot"
	"github.com/dranuma/dranuma/pkg/terminal"
)

// Style says how a report is shown.
type Style struct {
	// Wide adds columns.
	Wide  bool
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
	return strings.Join(terminal.Table(rows), "\n") + "\n"
}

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
	return []string{
		n.Name, strconv.Itoa(len(n.NUMANodes)), all.ratio(v1alpha1.CapacityCPU), strconv.FormatInt(most, 10),
		all.ratio(v1alpha1.CapacityMemory), all.describe(v1alpha1.CapacityHugepagesPrefix), n.countClaims(),
		strings.Join(each, ","), sum(isPool, n.NUMANodes...).ratio(v1alpha1.CapacityCPU), sum(isReclaimed, n.NUMANodes...).ratio(v1alpha1.CapacityCPU),
	}
}

func (n Node) countClaims() string {
	claims := n.claims()
	count := strconv.Itoa(len(claims))
	if waiting := slices.DeleteFunc(claims, func(shares []snapshot.Share) bool { return shares[0].Prepared }); len(waiting) > 0 {
		count += " (" + strconv.Itoa(len(waiting)) + " not prepared)"
	}
	return count
}

// claims returns the shares of each claim.
func (n Node) claims() (claims [][]snapshot.Share) {
	start := 0
	for i, share := range n.Shares {
		if next := i + 1; next == len(n.Shares) || n.Shares[next].Claim != share.Claim || n.Shares[next].Namespace != share.Namespace {
			claims, start = append(claims, n.Shares[start:next]), next
		}
	}
	return claims
}
