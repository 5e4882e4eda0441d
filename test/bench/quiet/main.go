// Command quiet counts how often a polling pod is interrupted on the testbed's noisy node: under the kubelet's static
// managers, with a plain claim, and with a quiet claim.
package main

import (
	"context"
	"errors"

	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

func main() { workload.MainOnNode(guest.Options{ExtraNICs: extraNICs}, 5, compare) }

func compare(ctx context.Context, testbed workload.Node) ([]figure.Figure, error) {
	n := node{testbed}
	if _, err := n.Guest.Run(ctx, "systemctl start irqbalance"); err != nil {
		return nil, err
	}
	if err := n.StartStaticManagers(ctx); err != nil {
		return nil, err
	}
	static, err := n.measure(ctx, "static managers", workload.Ordinary(workload.Size(cpus)))
	if err != nil {
		return nil, err
	}
	if static.interrupts == 0 {
		return nil, errors.New("no device has interrupted the control, so the noise does not test the tuning")
	}
	if err := n.StopStaticManagers(ctx); err != nil {
		return nil, err
	}
	if err := n.InstallDriver(ctx, "--set=quiet.enabled=true"); err != nil {
		return nil, err
	}
	plain, err := n.measureClaim(ctx, deviceclass.Dedicated)
	if err != nil {
		return nil, err
	}
	quiet, err := n.measureClaim(ctx, deviceclass.Quiet)
	if err != nil {
		return nil, err
	}
	return []figure.Figure{
		figure.AtMost("interruptions_vs_kubelet_static", quiet.interruptions()/static.interruptions(), 0.1),
		figure.Of("interruptions_plain_claim_vs_kubelet_static", plain.interruptions()/static.interruptions()),
		figure.Of("timer_ticks_vs_kubelet_static", float64(quiet.ticks)/float64(static.ticks)),
	}, nil
}
