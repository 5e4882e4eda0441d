package protection

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
)

const (
	// calmPeriods is how many periods must pass, without a pod losing a NUMA node, before pods get NUMA nodes back. It
	// keeps claims that come and go from migrating the same pods again and again.
	calmPeriods = 12
	// pollsPerPeriod is how often the free hugepages are counted in each period. That is cheap, and the sooner the offer
	// follows them, the fewer claims are allocated pages that are gone.
	pollsPerPeriod = 5
)

// Options holds the settings of a [Guard], and the parts of the daemon that it uses. All are required.
type Options struct {
	// Period is the time between rounds when nothing happens.
	Period time.Duration
	// HostRoot is the directory that holds the machine's sys.
	HostRoot string
	Host     pinning.Host
	State    *state.Store
	Ledger   *ledger.Ledger
	Reporter *status.Reporter
	// Pods returns the node's pods as far as they are known, and whether they have been listed once. It must not wait.
	Pods func() (pods []*corev1.Pod, isListed bool)
	// Cgroups is the part that applies the node state.
	Cgroups Cgroups
}

// Cgroups is what a [Guard] needs of the reconciler. A pass sets all pods' cgroups, and waits for their pages to
// migrate.
type Cgroups interface {
	// LastPass returns when the last complete pass began.
	LastPass() time.Time
	// AwaitPass returns once a pass that began no earlier than the given time is complete.
	AwaitPass(ctx context.Context, since time.Time) error
}

// Guard protects the promises of one node while [Guard.Run] runs. Its other methods may be called from any goroutine.
type Guard struct {
	Options
	// requests carries the channel on which a caller waits for the next round.
	requests chan chan<- round
	// turn is held by the one claim with hugepages that is being admitted.
	turn chan struct{}

	mu sync.Mutex
	// pending has the promises of the claims that are being admitted, by claim UID.
	pending map[string][]plan.Promise
	// starting has the UIDs of the pods that are being admitted.
	starting map[string]bool
	// isIdle says that the last round found nothing promised and no pod confined.
	isIdle bool
	// leeway is the memory that the last round found spare, less what has been admitted since. It is nil if that round
	// failed, or did not know the pods' requests.
	leeway *plan.Leeway
	// leewayMovedAt is that round's movedAt. The memory is spare only once those moves are complete.
	leewayMovedAt time.Time
	// newcomers have been admitted without a round since the latest round began, which may have missed them.
	newcomers []plan.Newcomer

	// Only Start and Run use the remaining fields.
	last round
	// widenedAt is when pods last got NUMA nodes back, or had the chance to.
	widenedAt time.Time
	// unmovable has each pod's [plan.Pod.Unmovable], by pod UID.
	unmovable map[string][]plan.Kind
	// isRoundDue says that the next round should not wait for the period to end.
	isRoundDue bool
	// memoryWarned has the time at which each claim's MemoryAtRisk warning was last set, by claim UID.
	memoryWarned map[string]time.Time
}

// round is the outcome of measuring the node and deciding the pods' NUMA nodes once.
type round struct {
	at time.Time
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

// New returns a guard that decides nothing until [Guard.Start] is called.
func New(opts Options) *Guard {
	return &Guard{
		Options: opts, requests: make(chan chan<- round, 256), turn: make(chan struct{}, 1),
		pending: map[string][]plan.Promise{}, starting: map[string]bool{}, memoryWarned: map[string]time.Time{},
	}
}

// Start runs the first round, so that the first offer leaves out the hugepages that others use. It must be called once,
// before [Guard.Run], when the roster lists every running holder.
func (g *Guard) Start(ctx context.Context) {
	if g.widenedAt = time.Now(); len(g.State.Inputs().Protection.PodMems) > 0 {
		// The previous daemon may have stopped before it had moved the pods.
		g.last.movedAt, g.last.hugepagesMovedAt = g.widenedAt, g.widenedAt
	}
	g.runRound(ctx)
}

// Run runs a round whenever one is needed, until ctx ends. It always returns nil: a failure is reported, and the next
// round tries again.
func (g *Guard) Run(ctx context.Context) error {
	poll := time.NewTicker(g.Period/pollsPerPeriod + 1)
	defer poll.Stop()
	var inUse plan.ByNUMANode
	for {
		var waiting []chan<- round
		select {
		case <-ctx.Done():
			return nil
		case request := <-g.requests:
			// One round serves all the callers that asked before it began.
			for waiting = append(waiting, request); len(g.requests) > 0; {
				waiting = append(waiting, <-g.requests)
			}
		case <-poll.C:
			before, pools := inUse, scopeOf(Sources{Machine: g.State.Placer().Machine})
			_, inUse, _ = pools.readNUMANodes(g.HostRoot) // A round reports errors.
			_, isListed := g.Pods()
			hasNews := !reflect.DeepEqual(before, inUse) || isListed != g.last.knewPods
			if !hasNews && !g.isRoundDue && time.Since(g.last.at) < g.Period {
				continue
			}
		}
		g.runRound(ctx)
		for _, reply := range waiting {
			reply <- g.last
		}
	}
}

// awaitRound returns the outcome of a round that begins after the call. It fails only if ctx ends first.
func (g *Guard) awaitRound(ctx context.Context) (round, error) {
	reply := make(chan round, 1)
	for requests := g.requests; ; requests = nil {
		select {
		case requests <- reply:
		case r := <-reply:
			return r, nil
		case <-ctx.Done():
			return round{}, context.Cause(ctx)
		}
	}
}

// runRound measures the node, decides the pods' NUMA nodes, stores the decision and updates the warnings. If the node
// cannot be measured, the last decision stays in force.
func (g *Guard) runRound(ctx context.Context) {
	// The pending promises are read before the ledger, so that a claim that is being recorded is in one of the two.
	var pending []plan.Promise
	g.locked(func() { pending, g.newcomers = slices.Concat(slices.Collect(maps.Values(g.pending))...), nil })
	in, records := g.State.Inputs(), g.Ledger.Records()
	pods, isListed := g.Pods()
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
	var outside mask.Set
	for _, node := range in.Placer.Machine.NUMANodes {
		if node.Memory > 0 && !all.Has(node.ID) {
			outside.Add(node.ID)
		}
	}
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
