package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// scheduler is a side's way to the API server and the real scheduler.
type scheduler interface {
	// schedule creates a pod for w, and returns it once the scheduler has bound it or found it unschedulable.
	schedule(ctx context.Context, w workload) (*corev1.Pod, error)
	// remove deletes a pod. The scheduler regards the pod's resources as free when it sees the next pod.
	remove(ctx context.Context, pod *corev1.Pod) error
}

// node is what admits the pods that are bound to one node.
type node interface {
	// start admits a pod and pins its container. If the node will not, the error is a *refusalError.
	start(ctx context.Context, pod *corev1.Pod) (pinning, error)
	// stop frees what a started pod holds.
	stop(ctx context.Context, pod *corev1.Pod) error
}

// refusalError is a node's answer that it will not run a pod that was bound to it.
type refusalError struct {
	// reason is one word, by which refusals are counted.
	reason, message string
}

func (e *refusalError) Error() string { return e.reason + ": " + e.message }

// player takes one side through a trace.
//
// It gives the scheduler one pod at a time, and withdraws an unschedulable pod until the next step. Neither the
// scheduler's backoff nor its claims in flight, which it can count twice, then have any effect on the result.
type player struct {
	scheduler scheduler
	nodes     map[string]node
	// tries is the most pods that a workload gets in one step.
	tries int

	// waiting has the workloads without a running pod, oldest first.
	waiting []workload
	running map[workload]*corev1.Pod
	usage   usage
	tally   tally
}

func newPlayer(s scheduler, nodes map[string]node, tries int) *player {
	p := &player{scheduler: s, nodes: nodes, tries: tries, running: map[workload]*corev1.Pod{}, usage: usage{}, tally: newTally()}
	for name := range nodes {
		p.usage[name] = map[workload]pinning{}
	}
	return p
}

func (p *player) play(ctx context.Context, trace []step) error {
	for i, s := range trace {
		if err := p.playStep(ctx, s); err != nil {
			return fmt.Errorf("step %d: %w", i, err)
		}
	}
	return nil
}

func (p *player) playStep(ctx context.Context, s step) error {
	for _, w := range s.departures {
		if err := p.end(ctx, w); err != nil {
			return fmt.Errorf("end workload %d: %w", w.id, err)
		}
	}
	p.waiting = append(p.waiting, s.arrivals...)
	// The replacement of a refused pod joins the end of the scheduler's queue.
	queue := slices.Clone(p.waiting)
	for range p.tries {
		var replacements []workload
		for _, w := range queue {
			err := p.try(ctx, w)
			if refusal, ok := errors.AsType[*refusalError](err); ok {
				p.tally.addRefusal(w, refusal)
				replacements = append(replacements, w)
			} else if err != nil {
				return fmt.Errorf("start workload %d: %w", w.id, err)
			}
		}
		queue = replacements
	}
	p.tally.addStep(s, p.waiting, p.usage)
	return nil
}

// try gives a waiting workload one pod. If that pod does not come to run, try removes it again.
func (p *player) try(ctx context.Context, w workload) error {
	pod, err := p.scheduler.schedule(ctx, w)
	if err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		p.tally.pending.Insert(w)
		return p.scheduler.remove(ctx, pod)
	}
	p.tally.scheduled++
	got, err := p.nodes[pod.Spec.NodeName].start(ctx, pod)
	if err != nil {
		return cmp.Or(p.scheduler.remove(ctx, pod), err)
	}
	p.running[w] = pod
	p.stopWaiting(w)
	return p.usage.add(pod.Spec.NodeName, w, got)
}

func (p *player) end(ctx context.Context, w workload) error {
	pod, ok := p.running[w]
	if !ok {
		p.stopWaiting(w)
		p.tally.neverRan++
		return nil
	}
	delete(p.running, w)
	delete(p.usage[pod.Spec.NodeName], w)
	if err := p.nodes[pod.Spec.NodeName].stop(ctx, pod); err != nil {
		return err
	}
	return p.scheduler.remove(ctx, pod)
}

func (p *player) endAll(ctx context.Context) error {
	for w := range p.running {
		if err := p.end(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

func (p *player) stopWaiting(w workload) {
	p.waiting = slices.DeleteFunc(p.waiting, func(other workload) bool { return other == w })
}
