package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/noise"
)

const (
	cpus = 4
	// extraNICs make one NIC for each core. They stand for the queues of a server's NIC, which irqbalance spreads over the
	// cores. With a single queue, it would be luck whether any packet interrupts the pod.
	extraNICs = 7
	// burst is as long as irqbalance's interval.
	burst = 10 * time.Second
)

type node struct{ workload.Node }

// tally is the sum of a pod's events over all bursts.
type tally struct {
	interrupts, switches, ticks int
	// all are the device interrupts on the whole node, which show that each pod had about the same noise.
	all int
}

func (t tally) interruptions() float64 { return float64(t.interrupts + t.switches) }

// measureClaim is measure for a pod with a claim of the given class.
func (n node) measureClaim(ctx context.Context, class string) (tally, error) {
	if err := workload.CreateTemplateOf(ctx, n.Client, class, class, workload.Size(cpus)); err != nil {
		return tally{}, err
	}
	pod := workload.Holder(workload.Size(cpus))
	pod.Spec.ResourceClaims[0].ResourceClaimTemplateName = &class
	return n.measure(ctx, class, pod)
}

// measure has a pod poll on its CPUs through all bursts of noise, and then ends it.
func (n node) measure(ctx context.Context, title string, pod *corev1.Pod) (sum tally, err error) {
	pod.Spec.Containers[0].Command = noise.Poll
	if pod, err = n.Client.CoreV1().Pods(workload.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return sum, err
	}
	if pod, err = n.AwaitPod(ctx, workload.Namespace, pod.Name); err != nil {
		return sum, err
	}
	held, err := n.StartingCPUs(ctx, pod, workload.App)
	if err != nil {
		return sum, err
	}
	if held.Len() != cpus {
		return sum, fmt.Errorf("%s: the pod has CPUs %s, want %d of its own", title, held, cpus)
	}
	// The first burst is not counted. It lets the pollers start, and irqbalance see the load.
	for i := range 1 + n.Repeats {
		events, err := noise.Disturb(ctx, n.Guest, pod, held, burst)
		if err != nil {
			return sum, fmt.Errorf("%s: %w", title, err)
		}
		if interrupts := noise.Sum(events.Interrupts, ""); i > 0 {
			sum.interrupts, sum.switches = sum.interrupts+interrupts, sum.switches+events.Switches
			sum.ticks, sum.all = sum.ticks+events.Ticks, sum.all+interrupts+noise.Sum(events.Elsewhere, "")
		}
	}
	fmt.Printf("%-16s CPUs %s: %d device interrupts (of %d on the node), %d involuntary switches, %d timer ticks\n",
		title, held, sum.interrupts, sum.all, sum.switches, sum.ticks)
	return sum, n.End(ctx, pod.Name)
}
