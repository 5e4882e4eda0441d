// Command offline measures how the time and the memory of "kubectl-numa convert | kubectl-numa simulate" grow with the
// number of workloads. The control is a file with one workload, which shows what the programs take to start.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// target is the most that ten times the workloads may multiply the time and the memory by.
const target = 12

var (
	workloads = flag.Int("workloads", 300, "the workloads in the smaller file; the larger has ten times as many")
	turns     = flag.Int("turns", 7, "how often each file is run")
)

func main() { figure.Main(run) }

// series has the measurements of one file.
type series struct {
	workloads, perNode int
	seconds, mebibytes []float64
}

func run(ctx context.Context) (_ []figure.Figure, err error) {
	dir, err := os.MkdirTemp("", "dranuma-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	plugin := filepath.Join(dir, "kubectl-numa")
	if err := programs.Build(ctx, "./cmd/kubectl-numa", plugin); err != nil {
		return nil, err
	}
	n := *workloads
	control := &series{workloads: 1, perNode: roomy}
	small, large := &series{workloads: n, perNode: roomy}, &series{workloads: 10 * n, perNode: roomy}
	smallCrowd, largeCrowd := &series{workloads: n, perNode: crowded}, &series{workloads: 10 * n, perNode: crowded}
	all := []*series{control, small, large, smallCrowd, largeCrowd}
	for range *turns {
		for _, s := range all {
			took, mebibytes, err := runPipeline(ctx, plugin, s.workloads, s.perNode)
			if err != nil {
				return nil, fmt.Errorf("%d workloads: %w", s.workloads, err)
			}
			s.seconds, s.mebibytes = append(s.seconds, took.Seconds()), append(s.mebibytes, mebibytes)
		}
	}
	seconds := func(s *series) float64 { return figure.Median(s.seconds) }
	memory := func(s *series) float64 { return figure.Median(s.mebibytes) }
	for _, s := range all {
		fmt.Printf("%d workloads, %d for each node: %.2f s, %.0f MiB\n", s.workloads, s.perNode, seconds(s), memory(s))
	}
	net := func(of func(*series) float64) float64 { return (of(large) - of(control)) / (of(small) - of(control)) }
	return []figure.Figure{
		figure.AtMost("offline_time_growth_10x", seconds(large)/seconds(small), target),
		figure.AtMost("offline_time_growth_10x_crowded", seconds(largeCrowd)/seconds(smallCrowd), target),
		figure.AtMost("offline_memory_growth_10x", memory(large)/memory(small), target),
		figure.Of("offline_time_growth_10x_net", net(seconds)),
		figure.Of("offline_memory_growth_10x_net", net(memory)),
	}, nil
}
