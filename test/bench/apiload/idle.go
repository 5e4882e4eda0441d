package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dranuma/dranuma/test/bench/figure"
)

const (
	// gcPeriod is the daemon's default --gc-period, the only period of an idle daemon that is longer than the usual
	// window. A hurried daemon has it speedup times shorter, and so lives through an hour's collections in a minute.
	gcPeriod = 10 * time.Minute
	speedup  = 60
	// rest lets the daemons write the status of their new claims.
	rest = 10 * time.Second
)

var hurry = []string{fmt.Sprint("--gc-period=", gcPeriod/speedup)}

// idleFigures counts the three daemons' requests for the length of the window. The usual daemon shows all work whose
// period fits into the window, and the hurried one shows the collections. The figure is the sum of their rates, so it
// errs on the high side. The control is hurried too, and must read its claims, because none has a running container.
func idleFigures(ctx context.Context, usual, hurried, control *node, window time.Duration) ([]figure.Figure, error) {
	if err := sleep(ctx, rest); err != nil {
		return nil, err
	}
	for _, n := range []*node{usual, hurried, control} {
		n.api.Take()
	}
	fmt.Println("Watching the idle daemons for", window)
	if err := sleep(ctx, window); err != nil {
		return nil, err
	}
	idle := usual.perHour("usual", window) + hurried.perHour("hurried", speedup*window)
	controlRate := control.perHour("control", speedup*window)
	if controlRate == 0 {
		return nil, errors.New("the control sent no request, so either the count is broken or -window is too short")
	}
	// A daemon that had ended would send nothing either.
	return []figure.Figure{
		figure.AtMost("idle_api_requests_per_hour", idle, 10),
		figure.Of("idle_api_requests_per_hour_no_containers", controlRate),
	}, errors.Join(usual.Daemon.Ready(ctx), hurried.Daemon.Ready(ctx))
}

// perHour returns the rate of the daemon's requests, watches aside, given the time that they stand for.
func (n *node) perHour(name string, lived time.Duration) float64 {
	calls := n.api.TakeCalls()
	fmt.Printf("%s: %d requests, which stand for %v\n", name, len(calls), lived)
	return float64(len(calls)) / lived.Hours()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
