package explain

import (
	"cmp"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
)

// misfitFixes has the advice to the user for each cause of a claim not fitting a node. It leaves out the causes whose
// message already gives advice.
var misfitFixes = map[simulate.Cause]string{
	simulate.CauseTooLarge:         "ending pods would not help; ask for less, or add a larger node",
	simulate.CauseNoRoom:           "ask for less, end a pod that holds a claim, or add a node" + seeTop,
	simulate.CauseNoAlternative:    "add a smaller alternative, or make room" + seeTop,
	simulate.CauseMisspeltCapacity: "a claim cannot be edited, so replace it or its template, and create the pod again",
	simulate.CauseRefused: "an error on one node keeps the pod off all; correct the claim or its class, " +
		"and test an attribute that some devices lack with has()",
}

const seeTop = "; `kubectl numa top` shows who holds what"

// misfitGroups divides nodes into groups, with one group for each reason why a pod's claims do not fit. The report on a
// large cluster can then state each reason once, instead of once for each node.
type misfitGroups []*misfitGroup

// misfitGroup holds the nodes on which a request fails in the same way. It becomes one [Finding] of the report.
type misfitGroup struct {
	groupKey
	nodes []string
	// best is the failure that the report quotes for the whole group. It comes from one of the nodes. If the nodes have
	// too little of a capacity, that node is the one with the most of the capacity free on a single device. Otherwise it
	// is the first node.
	best *simulate.Misfit
	// bestNode names the node on which the quoted failure ([misfitGroup.best]) occurred.
	bestNode string
	// varied means that the nodes fail with different messages, so the message that the report quotes is only an example.
	varied bool
	// largest is the [simulate.Shortfall] of the node with the largest device. The advice uses it to say how large a
	// request may be. It is nil unless the request asks for more of a capacity than any device has free.
	largest *simulate.Shortfall
	// fitsIfEmpty means that one of the nodes has a device that would be large enough for the request if the claims on
	// that device ended.
	fitsIfEmpty bool
}

// groupKey decides which [misfitGroup] a node's failure belongs to. If the request asks for more of a capacity than any
// device has free, the key has that capacity and no cause. For any other failure it has the cause and no capacity.
type groupKey struct {
	claim, request string
	capacity       resourceapi.QualifiedName
	cause          simulate.Cause
}

// shortfallCauses lists the causes that a [simulate.Misfit] with a Shortfall can have, from the furthest from fitting
// to the closest. The order breaks ties: if two nodes have the same amount free, the report quotes the node whose cause
// comes later in this list.
var shortfallCauses = []simulate.Cause{simulate.CauseTooLarge, simulate.CauseNoRoom, simulate.CauseFragmented}

// add records that a request does not fit on the given node. The node joins the [misfitGroup] of the nodes that fail in
// the same way, or starts a new one.
func (groups *misfitGroups) add(node string, misfit *simulate.Misfit) {
	key, s := groupKey{claim: misfit.Claim, request: misfit.Request, cause: misfit.Cause}, misfit.Shortfall
	if s != nil {
		key.capacity, key.cause = s.Capacity, ""
	}
	i := slices.IndexFunc(*groups, func(g *misfitGroup) bool { return g.groupKey == key })
	if i < 0 {
		i = len(*groups)
		*groups = append(*groups, &misfitGroup{groupKey: key, best: misfit, bestNode: node, largest: s})
	}
	g := (*groups)[i]
	g.nodes, g.varied = append(g.nodes, node), g.varied || misfit.Reason != g.best.Reason
	if s == nil {
		return
	}
	if s.Largest.Cmp(g.largest.Largest) > 0 {
		g.largest = s
	}
	nearer := slices.Index(shortfallCauses, misfit.Cause) - slices.Index(shortfallCauses, g.best.Cause)
	if cmp.Or(s.MostFree.Cmp(g.best.Shortfall.MostFree), nearer) > 0 {
		g.best, g.bestNode = misfit, node
	}
	g.fitsIfEmpty = g.fitsIfEmpty || misfit.Cause != simulate.CauseTooLarge
}

// findings returns a [Finding] for each [misfitGroup]. Those that cover the most nodes come first.
func (groups *misfitGroups) findings() (findings []Finding) {
	for _, g := range *groups {
		findings = append(findings, g.finding())
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return len(b.Nodes) - len(a.Nodes) })
	return findings
}

func (g *misfitGroup) finding() Finding {
	cause, message, fix := g.best.Cause, g.best.Reason, misfitFixes[g.best.Cause]
	if s := g.best.Shortfall; s != nil {
		message = s.Describe(g.bestNode)
		cause, fix = g.shortfallAdvice()
	} else if g.varied {
		message = fmt.Sprintf("on %s, for example: %s", g.bestNode, message)
	}
	return Finding{Cause: string(cause), Claim: g.claim, Request: g.request, Message: message, Fix: fix, Nodes: g.nodes}
}

// shortfallAdvice returns the cause and the advice to report for a request that asks for more of a capacity than any
// device has free. It returns [simulate.CauseTooLarge] only if none of g's nodes could meet the request even with no
// other claims.
func (g *misfitGroup) shortfallAdvice() (cause simulate.Cause, fix string) {
	s, largest := g.best.Shortfall, &g.largest.Largest
	span := "or span several " + s.Unit + "s with count or firstAvailable"
	switch {
	case s.Tier == v1alpha1.TierReclaimed:
		// A reclaimed device's capacity rises and falls with the node's idle time, so a request that is too large now may fit
		// later. Report a lack of room, and never that the request is too large.
		return simulate.CauseNoRoom,
			"only time that has lately been idle is on offer; ask for less, or wait for the load to fall"
	case !g.fitsIfEmpty && s.Tier == v1alpha1.TierShared:
		fix = fmt.Sprintf("the pool has no more than %s on any %s; ask for less, "+
			"or raise its cpusPerNUMANode or overcommit in the NodeConfig", largest, s.Unit)
	case !g.fitsIfEmpty:
		fix = fmt.Sprintf("no %s offers more than %s, even when empty; ask for less, %s", s.Unit, largest, span)
	case g.best.Cause == simulate.CauseFragmented:
		fix = fmt.Sprintf("%s has %s free in all, but not together; ask for less, end a pod there, %s",
			g.bestNode, &s.AllFree, span)
	default:
		return simulate.CauseNoRoom, misfitFixes[simulate.CauseNoRoom]
	}
	return g.best.Cause, fix
}
