package main

import (
	"context"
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

func (n node) measure(ctx context.Context, repeats int) ([]figure.Figure, error) {
	var batch, ordinary loops
	err := testbed.Step("Starting the pods", func() (err error) {
		if err = n.hold(ctx, "8"); err != nil {
			return err
		}
		if batch, err = n.startLoops(ctx, "batch", "reclaimed.dra.numa", ""); err != nil {
			return err
		}
		ordinary, err = n.startLoops(ctx, "ordinary", "", "1")
		return err
	})
	if err != nil {
		return nil, err
	}
	idle, err := n.shareWhenIdle(ctx, repeats, batch, ordinary)
	if err != nil {
		return nil, err
	}

	// A pool comes only now, because it would give the batch pod CPUs that the ordinary one lacks.
	var service, bestEffort loops
	err = testbed.Step("Adding a pool", func() (err error) {
		if _, err = n.ChangeValues(ctx, `--set-json=nodeConfig.pools=[{"name": "web", "cpusPerNUMANode": 2, "numaNodes": "0"}]`); err != nil {
			return err
		}
		if service, err = n.startLoops(ctx, "service", "web.pool.dra.numa", "1"); err != nil {
			return err
		}
		bestEffort, err = n.startLoops(ctx, "best-effort", "", "")
		return err
	})
	if err != nil {
		return nil, err
	}
	loaded, err := n.shareUnderLoad(ctx, repeats, batch, service, ordinary)
	if err != nil {
		return nil, err
	}
	// This has no target. It shows the case in which idle priority does least.
	if _, err := n.shareUnderLoad(ctx, 1, batch, service, bestEffort); err != nil {
		return nil, err
	}
	return []figure.Figure{figure.AtLeast("reclaimed_share_when_idle", idle, 0.9), figure.AtMost("reclaimed_share_under_load", loaded, 0.05)}, nil
}

// shareWhenIdle has the two pods take turns alone, and compares their CPU time. Each
// turn starts on an idle node, because the ordinary pod's is a load that rations the other.
func (n node) shareWhenIdle(ctx context.Context, repeats int, batch, ordinary loops) (float64, error) {
	if batch.cpus != ordinary.cpus || batch.cpus.Len() != unheld {
		return 0, fmt.Errorf("the batch pod has CPUs %s and the ordinary one %s, want the same %d; is the node empty?", batch.cpus, ordinary.cpus, unheld)
	}
	var sums [2]float64
	for range repeats {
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

// shareUnderLoad returns the batch pod's part of the CPU time of all three. Each turn
// starts with no ration in force, so it includes the time that the daemon takes to react.
func (n node) shareUnderLoad(ctx context.Context, repeats int, batch, service, ordinary loops) (float64, error) {
	var reclaimed, all float64
	for range repeats {
		if err := n.awaitUnrationed(ctx, batch); err != nil {
			return 0, err
		}
		used, err := n.turn(ctx, loadTurn, batch, service, ordinary)
		if err != nil {
			return 0, err
		}
		sum := used[0] + used[1] + used[2]
		fmt.Printf("together: %s %.3f, %s %.3f, %s %.3f CPUs; share %.4f\n", batch.name, used[0], service.name, used[1], ordinary.name, used[2], used[0]/sum)
		reclaimed, all = reclaimed+used[0], all+sum
	}
	return reclaimed / all, nil
}
