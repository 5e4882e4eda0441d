// Command start measures how long pods and containers take to start on the
// testbed's node, with a real kernel, kubelet and container runtime.
package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

const (
	cpus = 2
	// startsPerTurn is how many pods of a kind start before the static managers and the driver change places, which takes
	// as long as several starts.
	startsPerTurn = 4
	// rest is the time from the kubelet's restart until a turn's first start. It is long enough for the daemon to start,
	// so that both sides meet the kubelet's periodic work at the same point of their turns.
	rest = 25 * time.Second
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
	pods, err := againstStaticManagers(ctx, n)
	if err != nil {
		return nil, err
	}
	empty, err := takeTurns(ctx, n, n.Repeats, holder, ordinary)
	if err != nil {
		return nil, err
	}
	if err := n.Crowd(ctx); err != nil {
		return nil, err
	}
	crowd, err := takeTurns(ctx, n, n.Repeats, holder, ordinary)
	if err != nil {
		return nil, err
	}
	fmt.Printf("holder, alone: %s\nordinary, alone: %s\nholder, crowded: %s\nordinary, crowded: %s\n",
		empty[0], empty[1], crowd[0], crowd[1])

	alone, crowded := containerRatio(empty[0], empty[1]), containerRatio(crowd[0], crowd[1])
	worse := alone
	if crowded.Value > alone.Value {
		worse = crowded
	}
	return slices.Concat(
		pods.AtMost("start_vs_kubelet_static", 1.1),
		worse.AtMost("holder_start_vs_ordinary", 1.2),
		alone.Figures("holder_start_vs_ordinary_alone"),
		crowded.Figures("holder_start_vs_ordinary_32_neighbours"),
	), nil
}

// againstStaticManagers has the kubelet's static managers and the driver take turns, and compares their pods' starts.
func againstStaticManagers(ctx context.Context, n workload.Node) (figure.Ratio, error) {
	var statics, holders series
	var turns []figure.Turn
	for left := n.Repeats; left > 0; left -= startsPerTurn {
		if err := n.StopDriver(ctx); err != nil {
			return figure.Ratio{}, err
		}
		control, err := startsAfter(ctx, n, min(left, startsPerTurn), static, n.StartStaticManagers)
		if err != nil {
			return figure.Ratio{}, err
		}
		driven, err := startsAfter(ctx, n, min(left, startsPerTurn), holder, n.StopStaticManagers, n.StartDriver)
		if err != nil {
			return figure.Ratio{}, err
		}
		turns = append(turns, figure.Turn{Subject: driven.pods, Control: control.pods})
		statics, holders = statics.plus(control), holders.plus(driven)
	}
	fmt.Printf("static managers: %s\nholder, in their place: %s\n", statics, holders)
	return figure.RatioOf(turns), nil
}

// startsAfter takes the steps, of which the first restarts the kubelet. It then starts count pods of a kind.
func startsAfter(ctx context.Context, n workload.Node, count int, k kind, steps ...func(context.Context) error) (series, error) {
	rested := time.Now().Add(rest)
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return series{}, err
		}
	}
	if late := time.Since(rested); late > 0 {
		fmt.Printf("%s: this turn begins %s later after the kubelet's restart than it should\n", k.title, late.Round(time.Second))
	}
	time.Sleep(time.Until(rested))
	all, err := takeTurns(ctx, n, count, k)
	if err != nil {
		return series{}, err
	}
	return all[0], nil
}

// containerRatio compares the containers of two series whose pods took turns one by one.
func containerRatio(subject, control series) figure.Ratio {
	var turns []figure.Turn
	for i := range subject.containers {
		turns = append(turns, figure.Turn{Subject: subject.containers[i : i+1], Control: control.containers[i : i+1]})
	}
	return figure.RatioOf(turns)
}
