// Command daemon measures the real daemon against a real API server, on the
// made-up nodes of package fakenode.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/dranuma/dranuma/test/bench/figure"
)

var (
	out    = flag.String("out", "bench.json", "the `file` into which the figures are merged")
	disk   = flag.String("disk", "/var/tmp", "a `directory` on a real disk, for the plugins' records")
	rounds = flag.Int("rounds", 10, "turns that each side of a comparison takes")
	cycles = flag.Int("cycles", 10_000, "prepares and unprepares over which memory is watched")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "daemon:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := &rig{}
	defer r.close()
	if err := r.start(ctx, *disk); err != nil {
		return err
	}
	small, err := r.driverNode(ctx, 100)
	if err != nil {
		return err
	}
	compared, err := againstFloor(ctx, r, small, *rounds)
	if err != nil {
		return err
	}
	large, err := r.driverNode(ctx, 1000)
	if err != nil {
		return err
	}
	growth, err := growthBetween(ctx, small, large, *rounds)
	if err != nil {
		return err
	}
	rss, err := residentOver(ctx, large, *cycles)
	if err != nil {
		return err
	}
	return figure.Report(os.Stdout, *out, append(slices.Concat(compared, growth), figure.AtMost("daemon_rss_mib", rss, 50))...)
}
