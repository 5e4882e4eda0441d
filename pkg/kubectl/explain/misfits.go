package explain

import (
	"cmp"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/simulate"
)

// tally merges the misfits of many nodes into a few findings.
type tally struct {
	groups []*group
	byKey  map[groupKey]*group
}

// groupKey is the same for misfits that differ only in the nodes' figures.
type groupKey struct {
	claim, request string
	// A shortfall has a capacity, and any other misfit a cause.
	capacity resourceapi.QualifiedName
	cause    simulate.Cause
}

// claimMisfit has no claim if no single one is to blame.
type claimMisfit struct {
	claim string
	*simulate.Misfit
}

type group struct {
	claim string
	nodes []string
	// best is the misfit of bestNode, which comes nearest to a fit.
	best     *simulate.Misfit
	bestNode string
	// varied means that not all nodes have the reason of the best.
	varied bool
	// roomiest is the shortfall with the largest device.
	roomiest *simulate.Shortfall
	// fitsIfEmpty means that one of the nodes has a device that is large enough.
	fitsIfEmpty bool
}

// severity orders the causes of a shortfall, from the hardest to mend.
var severity = []simulate.Cause{simulate.CauseTooLarge, simulate.CauseNoRoom, simulate.CauseFragmented}

func (t *tally) add(node string, misfits []claimMisfit) {
	for _, misfit := range misfits {
		t.addOne(node, misfit.claim, misfit.Misfit)
	}
}

func (t *tally) has(cause simulate.Cause) bool {
	return slices.ContainsFunc(t.groups, func(g *group) bool { return g.best.Cause == cause })
}

func (t *tally) addOne(node, claim string, misfit *simulate.Misfit) {
	key := groupKey{claim: claim, request: misfit.Request, cause: misfit.Cause}
	if misfit.Shortfall != nil {
		key.capacity, key.cause = misfit.Shortfall.Capacity, ""
	}
	g := t.byKey[key]
	if g == nil {
		g = &group{claim: claim, best: misfit, bestNode: node, roomiest: misfit.Shortfall}
		if t.byKey == nil {
			t.byKey = map[groupKey]*group{}
		}
		t.byKey[key], t.groups = g, append(t.groups, g)
	}
	g.nodes, g.varied = append(g.nodes, node), g.varied || misfit.Reason != g.best.Reason
	s := misfit.Shortfall
	if s == nil {
		return
	}
	if s.Largest.Cmp(g.roomiest.Largest) > 0 {
		g.roomiest = s
	}
	if cmp.Or(s.MostFree.Cmp(g.best.Shortfall.MostFree), slices.Index(severity, misfit.Cause)-slices.Index(severity, g.best.Cause)) > 0 {
		g.best, g.bestNode = misfit, node
	}
	g.fitsIfEmpty = g.fitsIfEmpty || misfit.Cause != simulate.CauseTooLarge
}

func (t *tally) findings() (findings []Finding) {
	for _, g := range t.groups {
		findings = append(findings, g.finding())
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return len(b.Nodes) - len(a.Nodes) })
	return findings
}

func (g *group) finding() Finding {
	f := Finding{Cause: string(g.best.Cause), Claim: g.claim, Request: g.best.Request, Message: g.best.Reason, Fix: misfitFixes[g.best.Cause], Nodes: g.nodes}
	s := g.best.Shortfall
	if s == nil {
		if g.varied {
			f.Message = fmt.Sprintf("on %s, for example: %s", g.bestNode, f.Message)
		}
		return f
	}
	f.Message = fmt.Sprintf("needs %s; the most free is %s, on %s", s.Need, &s.MostFree, g.bestNode)
	span := fmt.Sprintf("span several %ss with count or firstAvailable", s.Unit)
	switch {
	case s.Tier == v1alpha1.TierReclaimed:
		// The capacity is a measurement, so nothing is too large for good.
		f.Cause, f.Fix = string(simulate.CauseNoRoom), "only time that has lately been idle is on offer; ask for less, or wait for the load to fall"
	case !g.fitsIfEmpty && s.Tier == v1alpha1.TierShared:
		f.Fix = fmt.Sprintf("the pool has no more than %s on any %s; ask for less, or raise its cpusPerNUMANode or overcommit in the NodeConfig", &g.roomiest.Largest, s.Unit)
	case !g.fitsIfEmpty:
		f.Fix = fmt.Sprintf("no %s offers more than %s, even when empty; ask for less, or %s", s.Unit, &g.roomiest.Largest, span)
	case g.best.Cause == simulate.CauseFragmented:
		f.Fix = fmt.Sprintf("%s has %s free in all, but not together; ask for less, end a pod there, or %s", g.bestNode, &s.AllFree, span)
	default:
		f.Cause, f.Fix = string(simulate.CauseNoRoom), misfitFixes[simulate.CauseNoRoom]
	}
	return f
}

// misfitFixes leaves out the causes whose reasons say what to change.
var misfitFixes = map[simulate.Cause]string{
	simulate.CauseTooLarge:         "ending pods would not help; ask for less, or add a larger node",
	simulate.CauseNoRoom:           "ask for less, end a pod that holds a claim, or add a node; `kubectl numa top` shows who holds what",
	simulate.CauseNoAlternative:    "add a smaller alternative, or make room; `kubectl numa top` shows who holds what",
	simulate.CauseRefused:          "an error on one node keeps the pod off all; correct the claim or its class, and test an attribute that some devices lack with has()",
	simulate.CauseMisspeltCapacity: "a claim cannot be edited, so replace it or its template, and create the pod again",
}
