package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const (
	startsPerRound = 2
	// aftermath is the time for the work that follows a start. The reconciler's last pass and the first status write
	// each begin within a second.
	aftermath = 1500 * time.Millisecond
)

// starts is the pods that are started on one node, with times in milliseconds.
type starts struct {
	node    *node
	holders []holder

	// These are the times for which the kubelet and the runtime waited.
	prepares, handlers, hooks, waits []float64
	// busy is the daemon's CPU time during a start and its aftermath, and idle is that during the other node's.
	busy, idle, hookCPU []float64
}

// growthBetween has two nodes start holders in turns, and compares what a start costs on each.
func growthBetween(ctx context.Context, small, large *node, rounds int) (_ []figure.Figure, err error) {
	both := []*starts{{node: small}, {node: large}}
	for _, s := range both {
		if s.holders, err = s.node.schedule(ctx, rounds*startsPerRound); err != nil {
			return nil, err
		}
	}
	for turn := range rounds * startsPerRound {
		// The random part keeps the turns out of step with the daemons' periodic work.
		time.Sleep(aftermath + rand.N(aftermath))
		if err := takeTurn(ctx, both, turn); err != nil {
			return nil, err
		}
	}
	for _, s := range both {
		fmt.Printf("%4d containers: CPU time %.1f ms: daemon %.1f less %.1f when idle, hook %.1f; wait %.1f ms: prepare %.1f, NRI handlers %.1f, hook %.1f\n",
			s.node.containers, s.cost(), figure.Median(s.busy), figure.Median(s.idle), figure.Median(s.hookCPU),
			figure.Median(s.waits), figure.Median(s.prepares), figure.Median(s.handlers), figure.Median(s.hooks))
	}
	return []figure.Figure{
		figure.AtMost("prepare_growth_10x", both[1].cost()/both[0].cost(), 1.5),
		figure.Of("prepare_wait_growth_10x", figure.Median(both[1].waits)/figure.Median(both[0].waits)),
	}, nil
}

// cost returns the CPU time that one start causes in the daemon and the hook.
func (s *starts) cost() float64 {
	return figure.Median(s.busy) - figure.Median(s.idle) + figure.Median(s.hookCPU)
}

// takeTurn starts a holder on each node while the other node is idle, and then ends both holders.
func takeTurn(ctx context.Context, both []*starts, turn int) error {
	var pods []*fakenode.Pod
	for i, s := range both {
		other := both[1-i]
		idle, err := cpuTimeDuring(other.node.Daemon.PID(), func() error {
			busy, err := cpuTimeDuring(s.node.Daemon.PID(), func() error {
				pod, err := s.start(ctx, s.holders[turn])
				pods = append(pods, pod)
				return err
			})
			s.busy = append(s.busy, busy)
			return err
		})
		if err != nil {
			return err
		}
		other.idle = append(other.idle, idle)
	}
	return errors.Join(pods[0].Terminate(ctx), pods[1].Terminate(ctx))
}

// start starts a holder, and waits for the aftermath.
func (s *starts) start(ctx context.Context, h holder) (*fakenode.Pod, error) {
	prepared, err := prepare(ctx, s.node.Kubelet, h.claim)
	if err != nil {
		return nil, err
	}
	s.node.handlers.lap()
	pod, app, err := s.node.run(ctx, h.pod) // its own prepare finds the work done
	if err != nil {
		return nil, err
	}
	handled, hooked := milliseconds(s.node.handlers.lap()), milliseconds(app.HookTime)
	if handled == 0 {
		return nil, errors.New("no NRI handler ran: the runtime has dropped the daemon, as it does on a very busy machine")
	}
	s.prepares, s.handlers, s.hooks = append(s.prepares, prepared), append(s.handlers, handled), append(s.hooks, hooked)
	s.waits, s.hookCPU = append(s.waits, prepared+handled+hooked), append(s.hookCPU, milliseconds(app.HookCPUTime))

	time.Sleep(aftermath)
	cpus, err := s.node.neighbour.CPUs()
	if err == nil && cpus.Overlaps(app.FirstCPUs) {
		err = fmt.Errorf("an ordinary pod still has CPUs %s after %s, so the reconciler's work was not counted", app.FirstCPUs, aftermath)
	}
	return pod, err
}
