package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const (
	claimsPerTurn = 100
	// pause lets the work that a turn caused end before the other side's turn.
	pause = 100 * time.Millisecond
)

// side is one of the plugins, with its times in milliseconds.
type side struct {
	name         string
	kubelet      *fakenode.Kubelet
	pid          int
	writesStatus bool

	samples
}

type samples struct {
	singles []float64
	// answers is how long a burst took until the kubelet had every answer, and bursts includes the status writes.
	answers, bursts []float64
	// burstCPU is the plugin's own CPU time, from the start of a burst until its last status write.
	burstCPU []float64
}

// againstFloor has the daemon and the two floors prepare the same claims in turns. A
// turn is many claims, or a floor would pay for the daemon's status writes.
func againstFloor(ctx context.Context, r *rig, n *node, rounds int) ([]figure.Figure, error) {
	holders, err := n.schedule(ctx, claimsPerTurn)
	if err != nil {
		return nil, err
	}
	ours := &side{name: "dranuma", kubelet: n.Kubelet, pid: n.Daemon.PID(), writesStatus: true}
	floor, err := r.floorSide(ctx, n, "floor", false)
	if err != nil {
		return nil, err
	}
	statusFloor, err := r.floorSide(ctx, n, "floor with status", true)
	if err != nil {
		return nil, err
	}
	sides := []*side{ours, floor, statusFloor}
	for round := range 1 + rounds {
		for _, s := range sides {
			if err := s.play(ctx, n, holders); err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			if round == 0 { // a warm-up
				s.samples = samples{}
			}
		}
	}
	for _, s := range sides {
		fmt.Printf("%-17s prepare: median %.2f ms, p99 %.2f ms; burst: answered in %.0f ms, CPU time %.0f ms, median %.0f ms of %.0f\n",
			s.name, figure.Median(s.singles), figure.Quantile(s.singles, 0.99),
			figure.Median(s.answers), figure.Median(s.burstCPU), figure.Median(s.bursts), s.bursts)
	}
	return []figure.Figure{
		figure.AtMost("prepare_p99_vs_floor", figure.Quantile(ours.singles, 0.99)/figure.Quantile(floor.singles, 0.99), 2),
		figure.AtMost("burst_100_vs_floor", figure.Median(ours.bursts)/figure.Median(floor.bursts), 1.5),
		figure.Of("burst_100_answers_vs_floor", figure.Median(ours.answers)/figure.Median(floor.answers)),
		figure.Of("burst_100_vs_floor_with_status", figure.Median(ours.bursts)/figure.Median(statusFloor.bursts)),
	}, nil
}

// play prepares the claims one after another, and then all at once.
func (s *side) play(ctx context.Context, n *node, holders []holder) error {
	for _, h := range holders {
		took, err := prepare(ctx, s.kubelet, h.claim)
		if err != nil {
			return err
		}
		s.singles = append(s.singles, took)
	}
	if err := s.undo(ctx, n, holders); err != nil {
		return err
	}
	used, err := cpuTimeDuring(s.pid, func() error { return s.burst(ctx, n, holders) })
	if err != nil {
		return err
	}
	s.burstCPU = append(s.burstCPU, used)
	return s.undo(ctx, n, holders)
}

// burst prepares the claims all at once, and waits until their statuses are written.
func (s *side) burst(ctx context.Context, n *node, holders []holder) error {
	group, ctx := errgroup.WithContext(ctx)
	var written []time.Time
	if s.writesStatus {
		watcher, err := n.watchClaims(ctx)
		if err != nil {
			return err
		}
		defer watcher.Stop()
		group.Go(func() (err error) {
			written, err = awaitStatuses(ctx, watcher, holders)
			return err
		})
	}
	begin := time.Now()
	var answered time.Time
	group.Go(func() error {
		defer func() { answered = time.Now() }()
		return allAtOnce(holders, func(h holder) error {
			_, err := prepare(ctx, s.kubelet, h.claim)
			return err
		})
	})
	if err := group.Wait(); err != nil {
		return err
	}
	s.answers = append(s.answers, milliseconds(answered.Sub(begin)))
	s.bursts = append(s.bursts, milliseconds(answered.Sub(begin)+writingAfter(answered, written)))
	return nil
}

func (s *side) undo(ctx context.Context, n *node, holders []holder) error {
	defer time.Sleep(pause)
	return allAtOnce(holders, func(h holder) error {
		if s.writesStatus {
			if err := n.clearStatus(ctx, h); err != nil {
				return err
			}
		}
		return s.kubelet.Unprepare(ctx, h.claim)
	})
}

func allAtOnce(holders []holder, do func(holder) error) error {
	var group errgroup.Group
	for _, h := range holders {
		group.Go(func() error { return do(h) })
	}
	return group.Wait()
}
