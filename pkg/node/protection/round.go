package protection

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/node/state"
)

// round is the outcome of measuring the node and deciding the pods' NUMA nodes once.
type round struct {
	at time.Time
	// seen is a glance from just before the round.
	seen glance
	// scene has the pods with the NUMA nodes that were decided.
	scene plan.Scene
	err   error
	// knewPods says that the node's pods had been listed, so that the scene has their requests.
	knewPods bool
	// wasSettled says that no pages were migrating when the round began.
	wasSettled bool
	// movedAt is when a pod last lost a NUMA node, in this round or an earlier one. hugepagesMovedAt is the same for pods
	// with hugepages. Neither counts a pod that was being admitted.
	movedAt, hugepagesMovedAt time.Time
}

// runRound measures the node, decides the pods' NUMA nodes, stores the decision and updates the warnings. If the node
// cannot be measured, the last decision stays in force.
func (g *Guard) runRound(ctx context.Context) {
	g.last.seen, g.glancedAt = g.glance(), time.Now()
	// The pending promises are read before the ledger, so that a claim that is being recorded is in one of the two.
	var pending []plan.Promise
	g.locked(func() { pending, g.newcomers = slices.Concat(slices.Collect(maps.Values(g.pending))...), nil })
	in, records := g.State.Inputs(), g.Ledger.Records()
	pods, isListed := g.Pods()
	g.hugepagePaths = freeHugepagesPaths(g.HostRoot, in.Placer.Machine)
	g.last.at, g.last.knewPods, g.last.wasSettled = time.Now(), isListed, g.isSettled(g.last.movedAt)
	measured, err := Measure(Sources{
		HostRoot: g.HostRoot, Host: g.Host, Machine: in.Placer.Machine, Node: in.NodeState(),
		Records: records, Pending: pending, Specs: ByCgroupUID(pods),
	})
	if g.last.err = err; err == nil {
		g.last.err = g.decide(ctx, in, measured)
	}
	// A pending claim can be warned only once it is recorded. If it has hugepages it may yet be refused, and so is no
	// reason to warn others.
	g.isRoundDue = !g.renewLeeway() || len(pending) > 0
	if !slices.ContainsFunc(pending, func(p plan.Promise) bool { return p.Amounts.HasHugepages() }) {
		g.report(ctx, records)
	}
}

// isSettled reports whether the moves that were decided up to the given time are complete.
func (g *Guard) isSettled(movedAt time.Time) bool { return !g.Cgroups.LastPass().Before(movedAt) }

// renewLeeway replaces the leeway with that of the last round. It reports whether the newcomers still fit.
func (g *Guard) renewLeeway() (fit bool) {
	leeway := g.last.scene.Leeway()
	isIdle := len(g.last.scene.Promises)+len(g.State.Inputs().Protection.PodMems) == 0
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isIdle = isIdle && len(g.newcomers) == 0 && g.last.err == nil; g.last.err != nil || !g.last.knewPods {
		g.leeway = nil
		return true
	}
	g.leeway, g.leewayMovedAt, fit = leeway, g.last.movedAt, true
	for _, newcomer := range g.newcomers {
		fit = leeway.Take(newcomer) && fit
	}
	return fit
}

// decide asks package plan for the pods' NUMA nodes, and hands them to the daemon's other parts.
func (g *Guard) decide(ctx context.Context, in state.Inputs, measured Measurement) error {
	calm := calmPeriods * g.Period
	widen := g.last.knewPods && time.Since(g.widenedAt) >= calm && time.Since(g.last.movedAt) >= calm
	if widen {
		g.widenedAt = time.Now()
	}
	g.judgeLeftBehind(measured.Scene)
	next := measured.Next(widen)
	err := g.State.SetProtection(protectionOf(next, measured.UnclaimedHugepages, in))
	g.last.scene = next
	for i := range next.Pods {
		pod, before := &next.Pods[i], measured.Pods[i].Mems
		if pod.Mems != before {
			klog.FromContext(ctx).Info("Changing a pod's NUMA nodes", "pod", pod.Name, "from", before, "to", pod.Mems)
		}
		if !pod.Mems.Contains(before) && !g.isStarting(pod.UID) {
			if g.last.movedAt = time.Now(); pod.Request.HasHugepages() {
				g.last.hugepagesMovedAt = g.last.movedAt
			}
		}
	}
	return err
}

// judgeLeftBehind decides what to make of pages that pods have on NUMA nodes that they have left. While pods are being
// moved, such pages are on their way. Afterwards they are unmovable, which is remembered. A pod could otherwise be
// moved back and forth, each time in the hope that its pages follow.
func (g *Guard) judgeLeftBehind(scene plan.Scene) {
	all, unmovable := scene.All(), map[string][]plan.Kind{}
	for i := range scene.Pods {
		pod := &scene.Pods[i]
		if pod.Unmovable = g.unmovable[pod.UID]; g.last.wasSettled {
			pod.Unmovable = pod.LeftBehind()
		} else {
			pod.FinishMove(all)
		}
		unmovable[pod.UID] = pod.Unmovable
	}
	g.unmovable = unmovable
}

// protectionOf turns a scene into the protection that enforces it. A confined pod also gets the NUMA nodes that are not
// in the scene, such as far memory.
func protectionOf(scene plan.Scene, unclaimed map[string]hugepage.Amounts, in state.Inputs) state.Protection {
	all := scene.All()
	outside := in.Placer.Machine.NUMANodesWithMemory().Minus(all)
	podMems := map[string]mask.Set{}
	for i := range scene.Pods {
		if pod := &scene.Pods[i]; pod.Mems != all {
			podMems[pod.UID] = pod.Mems.Union(outside)
		}
	}
	return state.Protection{
		PodMems: podMems, HasConfined: in.Protection.HasConfined || len(podMems) > 0,
		UnclaimedHugepages: unclaimed, Offerable: scene.Offerable(),
	}
}
