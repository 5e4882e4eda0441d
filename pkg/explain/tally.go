package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/simulate"
)

// tally merges the misfits of many nodes into a few findings.
type tally struct {
	groups []*group
	byKey  map[groupKey]*group
}

// groupKey is the same for misfits that differ only in the nodes' figures.
type groupKey struct{ claim, request, what string }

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

func (t *tally) add(node, claim string, misfit *simulate.Misfit) {
	key := groupKey{claim, misfit.Request, string(misfit.Cause)}
	if misfit.Shortfall != nil {
		key.what = string(misfit.Shortfall.Capacity)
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
	simulate.CauseTooLarge:         "lower count, or add a larger node",
	simulate.CauseNoRoom:           "ask for less, end a pod that holds a claim, or add a node; `kubectl numa top` shows who holds what",
	simulate.CauseNoAlternative:    "add a smaller alternative, or make room; `kubectl numa top` shows who holds what",
	simulate.CauseMisspeltCapacity: "a claim cannot be edited, so replace it or its template, and create the pod again",
}
