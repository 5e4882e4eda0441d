package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed"
)

const (
	// unheld is the number of CPUs that are neither held nor reserved, all on NUMA
	// node 0. Each busy one slows an emulated node down.
	unheld = 6

	idleTurn = 15 * time.Second
	loadTurn = 30 * time.Second
	// rest is three of the daemon's periods, so that no sample has parts of two turns.
	rest = 15 * time.Second
)

func (n node) measure(ctx context.Context) ([]figure.Figure, error) {
	var batch, control, burstable, bestEffort loops
	err := testbed.Step("Starting the pods", func() error {
		if err := n.hold(ctx); err != nil {
			return err
		}
		var errs [4]error
		batch, errs[0] = n.startLoops(ctx, "batch", "reclaimed.dra.numa", "")
		control, errs[1] = n.startLoops(ctx, "control", "", "")
		burstable, errs[2] = n.startLoops(ctx, "burstable", "", "1")
		bestEffort, errs[3] = n.startLoops(ctx, "best-effort", "", "")
		return errors.Join(errs[:]...)
	})
	if err != nil {
		return nil, err
	}
	idle, err := n.shareWhenIdle(ctx, batch, burstable)
	if err != nil {
		return nil, err
	}
	alone, err := n.worstShares(ctx, batch, control, []loops{burstable}, []loops{bestEffort})
	if err != nil {
		return nil, err
	}

	// A pool comes only now, because it would give the batch pod CPUs that the ordinary ones lack.
	var service loops
	err = testbed.Step("Adding a pool", func() (err error) {
		if _, err = n.ChangeValues(ctx, `--set-json=nodeConfig.pools=[{"name": "web", "cpusPerNUMANode": 2, "numaNodes": "0"}]`); err != nil {
			return err
		}
		service, err = n.startLoops(ctx, "service", "web.pool.dra.numa", "1")
		return err
	})
	if err != nil {
		return nil, err
	}
	pooled, err := n.worstShares(ctx, batch, control, []loops{service, burstable}, []loops{service, bestEffort})
	return []figure.Figure{
		figure.AtLeast("reclaimed_share_when_idle", idle, 0.9),
		figure.AtMost("reclaimed_share_under_load", max(alone.batch, pooled.batch), 0.05),
		figure.Of("best_effort_share_under_load", max(alone.control, pooled.control)),
	}, err
}

// shares are the parts of all CPU time that the batch pod and the control get.
type shares struct{ batch, control float64 }

// worstShares has the batch pod and the control take turns beside each set of neighbours, and returns the highest share
// of each.
func (n node) worstShares(ctx context.Context, batch, control loops, sets ...[]loops) (worst shares, err error) {
	for _, neighbours := range sets {
		var mean shares
		for range n.Repeats {
			// The batch pod starts with no ration in force, so its share includes the time that the daemon takes to react.
			if err := n.awaitUnrationed(ctx, batch); err != nil {
				return worst, err
			}
			ofBatch, err := n.shareUnderLoad(ctx, batch, neighbours)
			if err != nil {
				return worst, err
			}
			ofControl, err := n.shareUnderLoad(ctx, control, neighbours)
			if err != nil {
				return worst, err
			}
			mean.batch += ofBatch / float64(n.Repeats)
			mean.control += ofControl / float64(n.Repeats)
		}
		fmt.Printf("mean shares: batch %.4f, control %.4f\n", mean.batch, mean.control)
		worst = shares{batch: max(worst.batch, mean.batch), control: max(worst.control, mean.control)}
	}
	return worst, nil
}

// shareUnderLoad runs a pod beside its neighbours for one turn, and returns its part of the CPU time of them all.
func (n node) shareUnderLoad(ctx context.Context, pod loops, neighbours []loops) (float64, error) {
	all := append([]loops{pod}, neighbours...)
	used, err := n.turn(ctx, loadTurn, all...)
	if err != nil {
		return 0, err
	}
	var sum float64
	for i := range all {
		fmt.Printf("%s %.3f, ", all[i].name, used[i])
		sum += used[i]
	}
	fmt.Printf("share %.4f\n", used[0]/sum)
	return used[0] / sum, nil
}

// shareWhenIdle has the two pods take turns alone, and compares their CPU time. Each
// turn starts on an idle node, because the ordinary pod's is a load that rations the other.
func (n node) shareWhenIdle(ctx context.Context, batch, ordinary loops) (float64, error) {
	if batch.cpus != ordinary.cpus || batch.cpus.Len() != unheld {
		return 0, fmt.Errorf("the batch pod has CPUs %s and the ordinary one %s, want the same %d; is the node empty?", batch.cpus, ordinary.cpus, unheld)
	}
	var sums [2]float64
	for range n.Repeats {
		for i, pod := range []loops{ordinary, batch} {
			time.Sleep(rest)
			if err := n.awaitUnrationed(ctx, batch); err != nil {
				return 0, err
			}
			used, err := n.turn(ctx, idleTurn, pod)
			if err != nil {
				return 0, err
			}
			fmt.Printf("alone: %s %.3f CPUs\n", pod.name, used[0])
			sums[i] += used[0]
		}
	}
	return sums[1] / sums[0], nil
}
