package main

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// toOneNode binds every pod to the node of that name, whether or not the pod fits.
type toOneNode string

func (name toOneNode) schedule(_ context.Context, w workload) (*corev1.Pod, error) {
	return boundPod(w.amounts, string(name)), nil
}

func (toOneNode) remove(context.Context, *corev1.Pod) error { return nil }

func TestRefusedPodIsReplacedUntilItsWorkloadRunsOrEnds(t *testing.T) {
	n, err := newStaticNode(t.Context(), t.TempDir())
	must(t, err)
	sized := func(id, cpus int) workload { return workload{id: id, cpus: cpus, gib: 1} }
	first, second, patient, brief := sized(0, 20), sized(1, 20), sized(2, 16), sized(3, 12)
	p := newPlayer(toOneNode("a"), map[string]node{"a": n}, 3)
	must(t, p.play(t.Context(), []step{
		{arrivals: []workload{first, second, patient, brief}},
		{departures: []workload{brief}},
		{departures: []workload{first}},
	}))
	for _, count := range []struct {
		name      string
		got, want int
	}{
		{"refusals", p.tally.refusals, 3*2 + 3},
		{"refused workloads", p.tally.refused.Len(), 2},
		{"workloads that never ran", p.tally.neverRan, 1},
		{"steps waited", p.tally.waits, 2 + 1},
		{"CPUs in use, over all steps", p.tally.cpus, 40 + 40 + 36},
	} {
		if count.got != count.want {
			t.Errorf("%s: got %d, want %d", count.name, count.got, count.want)
		}
	}
}
