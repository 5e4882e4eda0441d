package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/steer"
	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed/boutique"
)

const (
	turns = 50
	// nodesPerTurn over a scene's size is the number of decisions in its turn, so
	// that turns are about as long at every size.
	nodesPerTurn = 20_000
)

// growth returns the median time of a decision at the large size over that at
// the small. The sizes take turns, so that they meet the same noise.
func (a application) growth(small, large int) (float64, error) {
	scenes := []*scene{newScene(small), newScene(large)}
	for range turns {
		for _, s := range scenes {
			if err := a.takeTurn(s); err != nil {
				return 0, err
			}
		}
	}
	for _, s := range scenes {
		fmt.Printf("%d nodes and pods: %v for a decision\n", len(s.nodes), time.Duration(figure.Median(s.times)))
	}
	return figure.Median(scenes[1].times) / figure.Median(scenes[0].times), nil
}

func (a application) takeTurn(s *scene) error {
	decisions := nodesPerTurn / len(s.nodes)
	start, errStart := cpuTime()
	for range decisions {
		if d := a.decide(s); d.Outcome != steer.Steered || len(d.Required) == 0 {
			return fmt.Errorf("the decision among %d nodes rules none out: %s", len(s.nodes), d.Message)
		}
	}
	end, errEnd := cpuTime()
	s.times = append(s.times, (end-start)/time.Duration(decisions))
	return errors.Join(errStart, errEnd)
}

// cpuTime includes the garbage collector, and leaves out waits for a busy CPU.
func cpuTime() (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now)
	return time.Duration(now.Nano()), err
}

// scene is a cluster and the pods of one group in it.
type scene struct {
	nodes []*corev1.Node
	pods  []*corev1.Pod
	times []time.Duration
}

// newScene has size nodes, and as many pods. A tenth are gated, and the rest are
// on random nodes of the first three zones, so that the bounds rule a region out.
func newScene(size int) *scene {
	s := &scene{nodes: boutique.Nodes(size / 4)}
	random := rand.New(rand.NewPCG(1, 0))
	for i := range size {
		pod := boutique.Services[i%len(boutique.Services)].Pod(namespace, fmt.Sprint("pod-", i))
		if i%10 == 0 {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
		} else {
			pod.Spec.NodeName = s.nodes[random.IntN(size*3/4)].Name
		}
		s.pods = append(s.pods, pod)
	}
	return s
}

// decide goes from the lists of nodes and pods to the next pod's affinity, and
// keeps no index from one call to the next.
func (a application) decide(s *scene) steer.Decision {
	if len(steer.AwaitingScheduler(a.graph, s.pods)) > 0 {
		return steer.Decision{Message: "a pod is in flight"}
	}
	pod := steer.Queue(a.graph, s.pods, v1alpha1.SchedulingGate)[0].DeepCopy()
	d := steer.Decide(steer.Request{Pod: pod, Graph: a.graph, Cluster: steer.NewCluster(s.nodes, a.table), Pods: s.pods})
	d.Apply(pod)
	return d
}
