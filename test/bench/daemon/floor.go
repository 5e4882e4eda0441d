package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const (
	claimsPerTurn = 100
	// pause lets the work that a turn caused end before the other side's turn.
	pause = 100 * time.Millisecond
)

// side is one of the two plugins, with its times in milliseconds.
type side struct {
	name    string
	kubelet *fakenode.Kubelet
	// settle waits for the work that follows a prepare, and undoes it.
	settle func(context.Context, holder) error

	singles, bursts []float64
}

// againstFloor has the daemon and the floor prepare the same claims in turns. A
// turn is many claims, or the floor would pay for the daemon's status writes.
func againstFloor(ctx context.Context, r *rig, n *node, rounds int) (p99, burst float64, err error) {
	holders, err := n.schedule(ctx, claimsPerTurn)
	if err != nil {
		return 0, 0, err
	}
	ours := &side{name: "dranuma", kubelet: n.Kubelet, settle: n.clearStatus}
	floor := &side{name: "floor", settle: func(context.Context, holder) error { return nil }}
	if floor.kubelet, err = r.floorKubelet(ctx); err != nil {
		return 0, 0, err
	}
	sides := []*side{ours, floor}
	for round := range 1 + rounds {
		for _, s := range sides {
			if err := s.play(ctx, holders); err != nil {
				return 0, 0, fmt.Errorf("%s: %w", s.name, err)
			}
			if round == 0 { // a warm-up
				s.singles, s.bursts = nil, nil
			}
		}
	}
	for _, s := range sides {
		fmt.Printf("%-8s prepare: median %.2f ms, p99 %.2f ms; burst: median %.0f ms of %.0f\n",
			s.name, figure.Median(s.singles), figure.Quantile(s.singles, 0.99), figure.Median(s.bursts), s.bursts)
	}
	return figure.Quantile(ours.singles, 0.99) / figure.Quantile(floor.singles, 0.99), figure.Median(ours.bursts) / figure.Median(floor.bursts), nil
}

// play prepares the claims one after another, and then all at once.
func (s *side) play(ctx context.Context, holders []holder) error {
	for _, h := range holders {
		took, err := prepare(ctx, s.kubelet, h.claim)
		if err != nil {
			return err
		}
		s.singles = append(s.singles, took)
	}
	if err := s.undo(ctx, holders); err != nil {
		return err
	}

	begin := time.Now()
	err := allAtOnce(holders, func(h holder) error {
		_, err := prepare(ctx, s.kubelet, h.claim)
		return err
	})
	if err != nil {
		return err
	}
	s.bursts = append(s.bursts, milliseconds(time.Since(begin)))
	return s.undo(ctx, holders)
}

func (s *side) undo(ctx context.Context, holders []holder) error {
	defer time.Sleep(pause)
	return allAtOnce(holders, func(h holder) error {
		if err := s.settle(ctx, h); err != nil {
			return err
		}
		return s.kubelet.Unprepare(ctx, h.claim)
	})
}

// clearStatus waits for the daemon to write a claim's status, and removes it, so
// that the next prepare causes as much work as a new claim's.
func (n *node) clearStatus(ctx context.Context, h holder) error {
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		claim, err := n.claims().Get(ctx, h.claim.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(claim.Status.Devices) == 0 {
			return fmt.Errorf("claim %s has no device status", claim.Name)
		}
		claim.Status.Devices = nil
		_, err = n.claims().UpdateStatus(ctx, claim, metav1.UpdateOptions{})
		return err
	})
}

func allAtOnce(holders []holder, do func(holder) error) error {
	var group errgroup.Group
	for _, h := range holders {
		group.Go(func() error { return do(h) })
	}
	return group.Wait()
}
