// Package qos adjusts a node while its pods run. One loop takes a sample, asks a
// policy, and turns the answer into an [assign.Adjustment] for the enforcement that
// exists anyway. It writes no cgroup itself, and whatever the policy says, held
// CPUs are not lent and only reclaimed pods are evicted.
package qos

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/policy"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/roster"
	"github.com/dranuma/dranuma/pkg/sample"
)

// blindPeriods is how long NUMA nodes stay closed while sampling fails. Closing one
// again moves pages, but the open ones may be filling up unseen.
const blindPeriods = 12

// Options are what a loop works with.
type Options struct {
	// Period is the time between samples.
	Period   time.Duration
	HostRoot string
	Node     pin.Node
	Stock    func() *assign.Stock
	Ledger   *ledger.Ledger
	// Policy is asked first, and again after sampling has failed. Nil means
	// [policy.Default].
	Policy policy.Policy
	// Initial is what the previous daemon left in force.
	Initial assign.Adjustment
	// Changed is called after [Loop.Adjustment] has changed, and then in each period
	// until it succeeds.
	Changed  func() error
	Client   kubernetes.Interface
	Reporter *report.Reporter
	Metrics  *metrics.Metrics
}

// Loop is the loop of one node.
type Loop struct {
	opts    Options
	evictor *evictor
	state   atomic.Pointer[state]

	// Only Run touches these.
	policy    policy.Policy
	reading   *sample.Reading
	unapplied bool
	failures  int
}

// state is the outcome of a period. It is replaced, never changed.
type state struct {
	sample     policy.Sample
	adjustment assign.Adjustment
	headroom   offered
}

// New returns a loop that has not run yet.
func New(opts Options) *Loop {
	if opts.Policy == nil {
		opts.Policy = policy.Default{}
	}
	l := &Loop{opts: opts, policy: opts.Policy}
	l.state.Store(&state{adjustment: opts.Initial})
	l.evictor = &evictor{opts: opts, metrics: newCollector(l), wanted: make(chan []*roster.Tenant)}
	return l
}

// Adjustment returns what is to be in force, which the caller must not change. It
// never blocks.
func (l *Loop) Adjustment() assign.Adjustment { return l.state.Load().adjustment }

// Headroom returns the milli-CPUs to offer as reclaimed, for the NUMA nodes that
// have any. It changes at most once a minute, except to nothing, and never blocks.
func (l *Loop) Headroom() map[int]int64 { return l.state.Load().headroom.milli }

// Run runs the loop until ctx ends.
func (l *Loop) Run(ctx context.Context) error {
	l.opts.Metrics.Registry.MustRegister(l.evictor.metrics)
	var evicting sync.WaitGroup
	defer evicting.Wait()
	evicting.Go(func() { l.evictor.run(ctx) })
	for {
		l.step(ctx, time.Now())
		// A ticker would follow a slow step with a sample too short to mean anything.
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(l.opts.Period):
		}
	}
}

func (l *Loop) step(ctx context.Context, now time.Time) {
	before, held := l.state.Load(), l.opts.Ledger.Held()
	scene := sample.Scene{Stock: l.opts.Stock(), Claims: l.opts.Ledger.Claims()}
	scene.Node = scene.Stock.Node(held, before.adjustment)
	offer, homes := scene.Stock.Offer, sample.HomeNodes(scene.Stock.Machine)

	s, sampled, err := l.measure(&scene, now)
	l.reportSampling(ctx, err)
	if l.failures++; err == nil {
		l.failures = 0
	}
	after := &state{sample: s, headroom: before.headroom.withdraw(now)}
	var decision policy.Decision
	if sampled {
		decision, l.policy = l.policy.Decide(s)
		if offer.Reclaimed {
			after.headroom = before.headroom.follow(decision.Headroom, now)
		}
	} else {
		l.policy = l.opts.Policy
		if offer.ProtectMemory && l.failures < blindPeriods && !before.adjustment.OrdinaryMems.IsZero() {
			decision.Closed = homes.Minus(before.adjustment.OrdinaryMems)
		}
	}
	if decision.Closed.Contains(homes) {
		decision.Closed = mask.Set{}
	}

	after.adjustment = assign.Adjustment{Borrowed: lend(scene.Stock, held, before.adjustment.Borrowed, decision.Sizes), Rations: decision.Rations}
	// An empty list would leave pods with the last one.
	if !decision.Closed.IsZero() || !before.adjustment.OrdinaryMems.IsZero() {
		after.adjustment.OrdinaryMems = homes.Minus(decision.Closed)
	}
	l.state.Store(after)
	l.apply(ctx, before.adjustment, after.adjustment)
	l.report(ctx, scene.Claims, decision)
	if decision.Evict {
		l.evictor.request(scene.Tenants)
	}
}

// measure completes the scene, and returns what has happened since the last call. It
// reports false if there is nothing to measure, or nothing yet to compare with.
func (l *Loop) measure(scene *sample.Scene, now time.Time) (_ policy.Sample, ok bool, err error) {
	earlier := l.reading
	l.reading = nil
	fractional := slices.ContainsFunc(scene.Claims, func(c *ledger.Claim) bool { return len(c.Grants().Total().Fractions) > 0 })
	if offer := scene.Stock.Offer; !offer.Reclaimed && !offer.ProtectMemory && len(scene.Node.Pools) == 0 && !fractional {
		return policy.Sample{}, false, nil
	}
	if scene.Tenants, err = l.opts.Node.Roster.AllTenants(); err != nil {
		return policy.Sample{}, false, err
	}
	// The roster has no node before the reconciler's first pass.
	if enforced, err := l.opts.Node.Roster.Node(); err == nil {
		scene.Node.Agents = enforced.Agents
	}
	if l.reading, err = sample.Read(l.opts.HostRoot, *scene, now); err != nil {
		return policy.Sample{}, false, err
	}
	s, ok := l.reading.Since(earlier)
	return s, ok, nil
}

func (l *Loop) apply(ctx context.Context, before, after assign.Adjustment) {
	logger := klog.FromContext(ctx)
	if !maps.Equal(before.Borrowed, after.Borrowed) || !maps.Equal(before.Rations, after.Rations) || before.OrdinaryMems != after.OrdinaryMems {
		logger.V(2).Info("Adjusting the node", "borrowed", after.Borrowed, "rations", after.Rations, "ordinaryMems", after.OrdinaryMems)
		l.unapplied = true
	}
	if !l.unapplied {
		return
	}
	if err := l.opts.Changed(); err != nil {
		logger.Error(err, "Cannot put an adjustment in force; trying again")
		return
	}
	l.unapplied = false
}
