// Command quiet counts how often a polling pod is interrupted on the testbed's noisy node: under the kubelet's static
// managers, with a plain claim, and with a quiet claim.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

func main() {
	out := flag.String("out", "bench.json", "the `file` into which the figures are merged")
	repeats := flag.Int("repeats", 5, "bursts of noise for each kind of pod")
	flag.Parse()
	if err := run(*out, *repeats); err != nil {
		fmt.Fprintln(os.Stderr, "quiet:", err)
		os.Exit(1)
	}
}

func run(out string, repeats int) (err error) {
	if repeats < 1 {
		return fmt.Errorf("-repeats is %d; give 1 or more", repeats)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := workload.StartWithStaticManagers(ctx, guest.Options{ExtraNICs: extraNICs})
	if err != nil {
		return err
	}
	defer func() { cluster.Close(err != nil && ctx.Err() == nil) }()
	if _, err := cluster.Guest.Run(ctx, "systemctl start irqbalance"); err != nil {
		return err
	}
	n := node{Cluster: cluster, repeats: repeats}

	static, err := n.measure(ctx, "static managers", workload.Ordinary(workload.Size(cpus)))
	if err != nil {
		return err
	}
	if static.interrupts == 0 {
		return errors.New("no device has interrupted the control, so the noise does not test the tuning")
	}
	if err := workload.SwitchToDriver(ctx, cluster, "--set=quiet.enabled=true"); err != nil {
		return err
	}
	plain, err := n.measureClaim(ctx, deviceclass.Dedicated)
	if err != nil {
		return err
	}
	quiet, err := n.measureClaim(ctx, deviceclass.Quiet)
	if err != nil {
		return err
	}
	return figure.Report(os.Stdout, out,
		figure.AtMost("interruptions_vs_kubelet_static", quiet.interruptions()/static.interruptions(), 0.1),
		figure.Of("interruptions_plain_claim_vs_kubelet_static", plain.interruptions()/static.interruptions()),
		figure.Of("timer_ticks_vs_kubelet_static", float64(quiet.ticks)/float64(static.ticks)),
	)
}
