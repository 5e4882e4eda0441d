package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dranuma/dranuma/test/bench/figure"
)

const startsPerTurn = 10

// starts is the pods that are started on one node, with times in milliseconds.
type starts struct {
	node    *node
	holders []holder

	prepares, handlers, totals []float64
}

// growthBetween has two nodes start holders in turns, and returns the ratio of
// the median times that the kubelet and the runtime waited for the daemon.
func growthBetween(ctx context.Context, small, large *node, rounds int) (growth float64, err error) {
	both := []*starts{{node: small}, {node: large}}
	for _, s := range both {
		if s.holders, err = s.node.schedule(ctx, startsPerTurn); err != nil {
			return 0, err
		}
	}
	for range rounds {
		for _, s := range both {
			for _, h := range s.holders {
				if err := s.startAndEnd(ctx, h); err != nil {
					return 0, err
				}
			}
			time.Sleep(pause)
		}
	}
	for _, s := range both {
		fmt.Printf("%4d containers: median %.2f ms, p90 %.2f ms; prepare %.2f ms, NRI handlers %.2f ms\n", s.node.containers,
			figure.Median(s.totals), figure.Quantile(s.totals, 0.9), figure.Median(s.prepares), figure.Median(s.handlers))
	}
	return figure.Median(both[1].totals) / figure.Median(both[0].totals), nil
}

func (s *starts) startAndEnd(ctx context.Context, h holder) error {
	prepared, err := prepare(ctx, s.node.Kubelet, h.claim)
	if err != nil {
		return err
	}
	s.node.handlers.lap()
	pod, err := s.node.run(ctx, h.pod) // its own prepare finds the work done
	if err != nil {
		return err
	}
	handled := milliseconds(s.node.handlers.lap())
	if handled == 0 {
		return errors.New("no NRI handler ran: the runtime has dropped the daemon, as it does on a very busy machine")
	}
	s.prepares, s.handlers, s.totals = append(s.prepares, prepared), append(s.handlers, handled), append(s.totals, prepared+handled)
	return pod.Terminate(ctx)
}
