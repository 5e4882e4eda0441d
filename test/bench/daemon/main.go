// Command daemon measures the real daemon against a real API server, on the
// made-up nodes of package fakenode.
package main

import (
	"context"
	"flag"
	"slices"

	"github.com/dranuma/dranuma/test/bench/figure"
)

var (
	disk   = flag.String("disk", "/var/tmp", "a `directory` on a real disk, for the plugins' records")
	rounds = flag.Int("rounds", 10, "turns that each side of a comparison takes")
	cycles = flag.Int("cycles", 10_000, "prepares and unprepares over which memory is watched")
)

func main() { figure.Main(run) }

func run(ctx context.Context) ([]figure.Figure, error) {
	r := &rig{}
	defer r.close()
	if err := r.start(ctx, *disk); err != nil {
		return nil, err
	}
	small, err := r.driverNode(ctx, 100)
	if err != nil {
		return nil, err
	}
	compared, err := againstFloor(ctx, r, small, *rounds)
	if err != nil {
		return nil, err
	}
	large, err := r.driverNode(ctx, 1000)
	if err != nil {
		return nil, err
	}
	growth, err := growthBetween(ctx, small, large, *rounds)
	if err != nil {
		return nil, err
	}
	rss, err := residentOver(ctx, large, *cycles)
	if err != nil {
		return nil, err
	}
	return append(slices.Concat(compared, growth), figure.AtMost("daemon_rss_mib", rss, 50)), nil
}
