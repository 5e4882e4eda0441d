// Command trace plays one seeded trace of Guaranteed pods through the real scheduler, on nodes that the trace keeps
// nearly full. It does so twice: first the kubelet's topology, CPU and memory managers admit the pods, and then the
// driver's daemons do. It counts the pods that a node refuses after they were scheduled, and the CPUs in use.
//
// Time is counted in steps of the trace. A step lasts until every pod has its answer, so the speed of the host does
// not change the result.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the trace")
	steps = flag.Int("steps", 100, "the length of the trace")
	full  = flag.Int("full", 95, "the `percent` of the allocatable CPUs that the trace asks for")
	gib   = flag.Int("gib", 8, "the most GiB that a workload asks for with each CPU; with 4 or less, only CPUs run out")
	tries = flag.Int("tries", 5, "the most pods that a workload gets in one step, if nodes refuse them")
)

func main() { figure.Main(run) }

func run(ctx context.Context) ([]figure.Figure, error) {
	if min(*steps, *full, *gib, *tries) < 1 {
		return nil, errors.New("-steps, -full, -gib and -tries must be 1 or more")
	}
	trace := newTrace(*seed, *steps, demand{cpus: *full * clusterCPUs / 100, gibPerCPU: *gib})
	r := &rig{}
	defer r.close()
	if err := testbed.Step("Starting the cluster", func() error { return r.start(ctx) }); err != nil {
		return nil, err
	}
	var kubelet, driver tally
	err := testbed.Step("Playing the trace with the kubelet's managers", func() (err error) {
		kubelet, err = playWithKubelet(ctx, r, trace)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = testbed.Step("Playing the trace with the driver", func() (err error) {
		driver, err = playWithDriver(ctx, r, trace)
		return err
	})
	if err != nil {
		return nil, err
	}
	control, err := overbook(ctx, r, trace)
	if err != nil {
		return nil, fmt.Errorf("the control: %w", err)
	}
	if err := printTallies(os.Stdout, kubelet, driver, control); err != nil {
		return nil, err
	}
	return []figure.Figure{
		figure.AtMost("refused_after_scheduling", float64(driver.refusals), 0),
		figure.Of("refused_after_scheduling_kubelet_static", float64(kubelet.refusals)),
		figure.Of("workloads_refused_kubelet_static", float64(kubelet.refused.Len())),
		figure.AtLeast("cpus_in_use_vs_kubelet_static", driver.meanCPUs()/kubelet.meanCPUs(), 1),
	}, nil
}

// playWithKubelet leaves the cluster empty again.
func playWithKubelet(ctx context.Context, r *rig, trace []step) (tally, error) {
	nodes, err := r.staticNodes(ctx)
	if err != nil {
		return tally{}, err
	}
	p := newPlayer(plainPods{r.Client}, nodes, *tries)
	if err := p.play(ctx, trace); err != nil {
		return tally{}, err
	}
	return p.tally, p.endAll(ctx)
}

// playWithDriver leaves the pods of the last step running.
func playWithDriver(ctx context.Context, r *rig, trace []step) (tally, error) {
	if err := r.startDaemons(ctx); err != nil {
		return tally{}, err
	}
	p := newPlayer(convertedPods{plainPods{r.Client}}, r.driverNodes(), *tries)
	err := p.play(ctx, trace)
	return p.tally, err
}

// overbook shows that a refusal by the driver would be counted. It deletes the running pods from the API but leaves
// their containers running, so that the scheduler promises their CPUs again. It then offers one pod for each node.
func overbook(ctx context.Context, r *rig, trace []step) (tally, error) {
	pods := convertedPods{plainPods{r.Client}}
	if err := pods.removeAll(ctx); err != nil {
		return tally{}, err
	}
	first := trace[0].arrivals
	p := newPlayer(pods, r.driverNodes(), 1)
	if err := p.play(ctx, []step{{arrivals: first[:min(nodeCount, len(first))]}}); err != nil {
		return tally{}, err
	}
	if p.tally.refusals == 0 {
		return tally{}, errors.New("no overbooked node refused a pod, so a count of 0 proves nothing; is -full too low?")
	}
	return p.tally, nil
}
