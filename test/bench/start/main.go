// Command start measures how long pods and containers take to start on the
// testbed's node, with a real kernel, kubelet and container runtime.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

const (
	cpus       = 2
	neighbours = 32
)

func main() {
	out := flag.String("out", "bench.json", "the `file` into which the figures are merged")
	repeats := flag.Int("repeats", 5, "starts of each kind")
	flag.Parse()
	if err := run(*out, *repeats); err != nil {
		fmt.Fprintln(os.Stderr, "start:", err)
		os.Exit(1)
	}
}

func run(out string, repeats int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := workload.StartWithStaticManagers(ctx, guest.Options{})
	if err != nil {
		return err
	}
	defer func() { cluster.Close(err != nil && ctx.Err() == nil) }()
	n, size := node{cluster}, workload.Size(cpus)

	static := &series{title: "static managers", pod: workload.Ordinary(size), pinned: true}
	if err := n.measure(ctx, repeats, static); err != nil {
		return err
	}

	if err := n.switchToDriver(ctx, size); err != nil {
		return err
	}
	holder := &series{title: "holder, alone", pod: workload.Holder(size), pinned: true}
	ordinary := &series{title: "ordinary, alone", pod: workload.Ordinary(size)}
	if err := n.measure(ctx, repeats, holder, ordinary); err != nil {
		return err
	}
	err = figure.Report(os.Stdout, out, figure.AtMost("start_vs_kubelet_static", figure.Median(holder.pods)/figure.Median(static.pods), 1.25))
	if err != nil {
		return err
	}

	if err := testbed.Step("Starting the neighbours", func() error { return n.crowd(ctx) }); err != nil {
		return err
	}
	crowdedHolder := &series{title: "holder, with neighbours", pod: holder.pod, pinned: true}
	crowdedOrdinary := &series{title: "ordinary, with neighbours", pod: ordinary.pod}
	if err := n.measure(ctx, repeats, crowdedHolder, crowdedOrdinary); err != nil {
		return err
	}
	return figure.Report(os.Stdout, out,
		figure.AtMost("start_32_neighbours_vs_none", slowdown(holder, crowdedHolder)/slowdown(ordinary, crowdedOrdinary), 1.2))
}

func slowdown(alone, crowded *series) float64 {
	return figure.Median(crowded.containers) / figure.Median(alone.containers)
}
