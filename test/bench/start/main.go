// Command start measures how long pods and containers take to start on the
// testbed's node, with a real kernel, kubelet and container runtime.
package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

const (
	cpus = 2
	// startsPerTurn is how many pods of a kind start before the static managers and the driver change places, which takes
	// as long as several starts.
	startsPerTurn = 4
)

var (
	static   = kind{title: "static managers", pod: workload.Ordinary(workload.Size(cpus)), pinned: true}
	holder   = kind{title: "holder", pod: workload.Holder(workload.Size(cpus)), pinned: true}
	ordinary = kind{title: "ordinary", pod: workload.Ordinary(workload.Size(cpus))}
)

func main() { workload.MainOnNode(guest.Options{}, 20, measure) }

func measure(ctx context.Context, n workload.Node) ([]figure.Figure, error) {
	if err := n.InstallDriver(ctx); err != nil {
		return nil, err
	}
	if err := workload.CreateTemplate(ctx, n.Client, workload.Size(cpus)); err != nil {
		return nil, err
	}
	var statics, holders, ordinaries series
	var pods []figure.Turn
	for left := n.Repeats; left > 0; left -= startsPerTurn {
		control, err := underStaticManagers(ctx, n, min(left, startsPerTurn))
		if err != nil {
			return nil, err
		}
		driven, err := takeTurns(ctx, n, min(left, startsPerTurn), holder, ordinary)
		if err != nil {
			return nil, err
		}
		pods = append(pods, figure.Turn{Subject: driven[0].pods, Control: control.pods})
		statics, holders, ordinaries = statics.plus(control), holders.plus(driven[0]), ordinaries.plus(driven[1])
	}
	if err := n.Crowd(ctx); err != nil {
		return nil, err
	}
	crowd, err := takeTurns(ctx, n, n.Repeats, holder, ordinary)
	if err != nil {
		return nil, err
	}
	fmt.Printf("static managers: %s\nholder, alone: %s\nordinary, alone: %s\nholder, crowded: %s\nordinary, crowded: %s\n",
		statics, holders, ordinaries, crowd[0], crowd[1])

	alone, crowded := containerRatio(holders, ordinaries), containerRatio(crowd[0], crowd[1])
	worse := alone
	if crowded.Value > alone.Value {
		worse = crowded
	}
	return slices.Concat(
		figure.RatioOf(pods).AtMost("start_vs_kubelet_static", 1.1),
		worse.AtMost("holder_start_vs_ordinary", 1.2),
		alone.Figures("holder_start_vs_ordinary_alone"),
		crowded.Figures("holder_start_vs_ordinary_32_neighbours"),
	), nil
}

// underStaticManagers puts the kubelet's static managers in the place of the driver for some starts.
func underStaticManagers(ctx context.Context, n workload.Node, count int) (series, error) {
	if err := n.StopDriver(ctx); err != nil {
		return series{}, err
	}
	if err := n.StartStaticManagers(ctx); err != nil {
		return series{}, err
	}
	all, err := takeTurns(ctx, n, count, static)
	if err != nil {
		return series{}, err
	}
	if err := n.StopStaticManagers(ctx); err != nil {
		return series{}, err
	}
	return all[0], n.StartDriver(ctx)
}

// containerRatio compares the containers of two series whose pods took turns one by one.
func containerRatio(subject, control series) figure.Ratio {
	var turns []figure.Turn
	for i := range subject.containers {
		turns = append(turns, figure.Turn{Subject: subject.containers[i : i+1], Control: control.containers[i : i+1]})
	}
	return figure.RatioOf(turns)
}
