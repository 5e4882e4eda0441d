package qos

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/qos/policy"
	"github.com/dranuma/dranuma/pkg/node/qos/sample"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/node/tick"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Options configure a [Loop]. All but Policy are required.
type Options struct {
	// Period is the time between samples.
	Period time.Duration
	// HostRoot is the directory that holds the machine's sys and proc.
	HostRoot string
	Host     pinning.Host
	State    *state.Store
	Ledger   *ledger.Ledger
	// Policy is the policy in its initial state; nil means [policy.Default]. After a period in which nothing could be
	// measured, the loop starts again from this value, and so discards what the policy remembered.
	Policy   policy.Policy
	Client   kubernetes.Interface
	Reporter *status.Reporter
	Metrics  *metrics.Metrics
}

// Loop samples the load of one node at intervals, and adjusts its pools and reclaimed time.
type Loop struct {
	opts    Options
	evictor *evictor
	// sample is the CPU and memory use that was measured in the latest period. It is kept for the metrics.
	sample atomic.Pointer[policy.Sample]

	// Only Run uses the remaining fields.
	policy policy.Policy
	// reading holds the kernel's counters from the latest period, to be subtracted from those of the next. It is nil if
	// they were not read in that period.
	reading *sample.Reading
	// headroomChanged is when the headroom on offer last changed.
	headroomChanged time.Time
}

// New returns a loop that continues from the adjustment in opts.State, so that a restart of the daemon moves no pod.
func New(opts Options) *Loop {
	if opts.Policy == nil {
		opts.Policy = policy.Default{}
	}
	l := &Loop{opts: opts, policy: opts.Policy, evictor: newEvictor(opts)}
	if len(opts.State.Inputs().Adjustment.Headroom) > 0 {
		// Postpone the first change of the headroom, so that the headroom from before the daemon's restart stays on offer
		// while the policy gathers samples.
		l.headroomChanged = time.Now().Add(2 * opts.Period)
	}
	l.sample.Store(&policy.Sample{})
	return l
}

// Run measures the node's load and puts the policy's decision in force, once in each period, until ctx ends. It always
// returns nil: a failure is reported, and the next period tries again. Run must be called only once.
func (l *Loop) Run(ctx context.Context) error {
	l.opts.Metrics.Registry.MustRegister(collector{l})
	var evicting sync.WaitGroup
	defer evicting.Wait()
	evicting.Go(func() { l.evictor.run(ctx) })
	for {
		l.step(ctx, time.Now())
		// Skip a tick that comes soon after a slow step, because the resulting short sample would be mostly noise.
		wait := tick.Until(l.opts.Period)
		if wait < l.opts.Period/2 {
			wait += l.opts.Period
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// step runs one period of the QoS loop: it measures the node's CPU and memory use, asks the policy for a decision,
// and puts that decision in force.
func (l *Loop) step(ctx context.Context, now time.Time) {
	in := l.opts.State.Inputs()
	layout := sample.Layout{Placer: in.Placer, Node: in.NodeState()}
	records := l.opts.Ledger.Records()
	reading, err := l.read(&layout, records, now)
	s, sampled := reading.Since(l.reading)
	l.reading = reading
	l.sample.Store(&s)
	l.reportSampling(ctx, err)

	var decision policy.Decision
	if sampled {
		decision, l.policy = l.policy.Decide(s)
	} else {
		decision, l.policy = l.withoutSample(layout), l.opts.Policy
	}
	headroom := headroomOffer{milli: in.Adjustment.Headroom, changed: l.headroomChanged}
	if in.Placer.Offer.Reclaimed && err == nil {
		headroom = headroom.follow(decision.Headroom, now)
	} else {
		headroom = headroom.withdraw(now)
	}
	l.headroomChanged = headroom.changed

	// The offer counts only after a sample, which has shown that the kernel has cpu.idle.
	reclaiming := in.Placer.Offer.Reclaimed && err == nil || slices.ContainsFunc(records, hasReclaimedTime)
	next := state.Adjustment{
		Borrowed: lend(in.Placer, in.Held, in.Adjustment.Borrowed, decision.Sizes),
		Headroom: headroom.milli, Rations: decision.Rations,
		BestEffortWeight: desired.NextBestEffortWeight(in.Adjustment.BestEffortWeight, reclaiming),
	}
	if !reflect.DeepEqual(next, in.Adjustment) {
		klog.FromContext(ctx).V(2).Info("Adjusting the node",
			"borrowed", next.Borrowed, "headroom", next.Headroom, "rations", next.Rations)
	}
	if err := l.opts.State.SetAdjustment(next); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot put an adjustment in force; trying again")
	}
	l.report(records, decision)
	if decision.Evict {
		l.evictor.request(layout.Entries)
	}
}

func hasReclaimedTime(record *placement.Record) bool { return record.Grants().Total().Reclaimed() > 0 }

// withoutSample returns the decision for a period in which the node's CPU and memory use is unknown. If the kernel's
// counters were read but there is no earlier reading to compare them with, as after a restart, the decision keeps the
// node as it is. If the counters were not read, the result is the zero Decision.
func (l *Loop) withoutSample(layout sample.Layout) (d policy.Decision) {
	node := layout.Node
	if l.reading != nil {
		d = policy.Decision{Sizes: map[string]int{}, Headroom: node.Headroom, Rations: node.Rations}
		for device := range node.Pools {
			d.Sizes[device] = node.Pools[device].CPUs.Len()
		}
	}
	return d
}

// read fills in layout.Entries from the roster, and reads the kernel's CPU and memory counters. It returns nil and no
// error if the node has neither pools nor reclaimed time, because the policy then has nothing to decide.
func (l *Loop) read(
	layout *sample.Layout, records []*placement.Record, now time.Time,
) (_ *sample.Reading, err error) {
	// Keep reading the counters while any claim has pool time or reclaimed time, because such a claim can outlast the
	// NodeConfig that offered the time.
	fractional := slices.ContainsFunc(records, func(r *placement.Record) bool {
		return len(r.Grants().Total().Fractions) > 0
	})
	offer := layout.Placer.Offer
	configured := offer.Reclaimed || len(layout.Node.Pools) > 0
	if !configured && !fractional {
		return nil, nil
	}
	if layout.Entries, err = l.opts.Host.Roster.Pods(); err != nil {
		return nil, err
	}
	return sample.Read(l.opts.HostRoot, *layout, now)
}
