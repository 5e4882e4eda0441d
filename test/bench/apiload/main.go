// Command apiload measures what one daemon asks of a real API server: how many requests it sends while nothing
// changes, and whether any answer grows with the cluster. A proxy in front of the API server counts both.
package main

import (
	"context"
	"errors"
	"flag"
	"time"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
)

var window = flag.Duration("window", 4*time.Minute, "time for which the idle daemons are watched")

func main() { figure.Main(run) }

func run(ctx context.Context) (_ []figure.Figure, err error) {
	var cluster workload.Cluster
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if err := cluster.Start(ctx); err != nil {
		return nil, err
	}
	if err := workload.CreateTemplate(ctx, cluster.Client, workload.Size(2)); err != nil {
		return nil, err
	}
	usual, hurried, control := &node{}, &node{args: hurry}, &node{args: hurry, neverStarts: true}
	for _, n := range []*node{usual, hurried, control} {
		defer func() { err = errors.Join(err, n.close()) }()
		if err := n.start(ctx, cluster.Cluster); err != nil {
			return nil, err
		}
	}
	idle, err := idleFigures(ctx, usual, hurried, control, *window)
	if err != nil {
		return nil, err
	}
	growth, err := growthFigures(ctx, cluster.Client, usual, hurried)
	if err != nil {
		return nil, err
	}
	return append(idle, growth...), nil
}
