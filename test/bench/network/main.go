// Command network measures network-aware placement: what it saves with the real
// scheduler and controller, and how the time of a decision grows.
package main

import (
	"context"
	"flag"

	"github.com/dranuma/dranuma/test/bench/figure"
)

var seeds = flag.Uint64("seeds", 10, "rollouts on each side, each in another order")

func main() { figure.Main(run) }

func run(ctx context.Context) ([]figure.Figure, error) {
	app, err := newApplication()
	if err != nil {
		return nil, err
	}
	// First, while no control plane competes for the CPUs.
	growth, err := app.growth(100, 1000)
	if err != nil {
		return nil, err
	}
	r := &rig{}
	defer r.close()
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	cost, err := app.costs(ctx, r.plane.Client, *seeds, schedulerAlone, regionAffinity, steered)
	if err != nil {
		return nil, err
	}
	againstAffinity, err := cost[steered.name].inSameRegions(cost[regionAffinity.name])
	if err != nil {
		return nil, err
	}
	return []figure.Figure{
		figure.AtMost("network_cost_vs_default", cost[steered.name].sum()/cost[schedulerAlone.name].sum(), 0.5),
		figure.AtMost("network_cost_vs_region_affinity", againstAffinity, 0.8),
		figure.AtMost("appgroup_growth_10x", growth, 12),
	}, nil
}
