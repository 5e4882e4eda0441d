package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
)

// series is the starts of one kind of pod.
type series struct {
	title string
	pod   *corev1.Pod
	// pinned says that the container must start with CPUs of its own.
	pinned bool

	containerIDs []string
	// pods has the seconds from a pod's creation until the API server shows it
	// running, and containers those that the runtime took for its container.
	pods, containers []float64
}

// measure has the series take turns, one pod at a time. An extra first start is
// not counted, because it fills the caches of the node and the emulator.
func (n node) measure(ctx context.Context, repeats int, all ...*series) error {
	if _, _, err := n.startAndEnd(ctx, all[0]); err != nil {
		return fmt.Errorf("%s: %w", all[0].title, err)
	}
	for range repeats {
		for _, s := range all {
			containerID, took, err := n.startAndEnd(ctx, s)
			if err != nil {
				return fmt.Errorf("%s: %w", s.title, err)
			}
			fmt.Fprintf(os.Stderr, "    %s: %.2f s\n", s.title, took.Seconds())
			s.containerIDs, s.pods = append(s.containerIDs, containerID), append(s.pods, took.Seconds())
		}
	}
	log, err := n.Guest.Run(ctx, printRuntimeLog)
	if err != nil {
		return fmt.Errorf("read containerd's log: %w", err)
	}
	for _, s := range all {
		for _, id := range s.containerIDs {
			took, err := createToRunning(log, id)
			if err != nil {
				return err
			}
			s.containers = append(s.containers, took.Seconds())
		}
		fmt.Printf("%-26s pod %.2f s of %.2f; container %.2f s of %.2f\n", s.title, figure.Median(s.pods), s.pods, figure.Median(s.containers), s.containers)
	}
	return nil
}

// startAndEnd runs one pod of a series, and returns once it is gone.
func (n node) startAndEnd(ctx context.Context, s *series) (containerID string, took time.Duration, err error) {
	begin := time.Now()
	pod, err := n.pods().Create(ctx, s.pod, metav1.CreateOptions{})
	if err != nil {
		return "", 0, err
	}
	if pod, err = n.awaitRunning(ctx, pod); err != nil {
		return "", 0, err
	}
	took = time.Since(begin)

	allowed, err := n.StartingCPUs(ctx, pod, workload.App)
	if err != nil {
		return "", 0, err
	}
	if pinned := allowed.Len() == cpus; pinned != s.pinned {
		return "", 0, fmt.Errorf("pod %s started on CPUs %s; pinned is %t, want %t", pod.Name, allowed, pinned, s.pinned)
	}
	return strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://"), took, workload.End(ctx, n.Cluster, pod.Name)
}

// awaitRunning watches, because polling would round the time up.
func (n node) awaitRunning(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	changes, err := n.pods().Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	if err != nil {
		return nil, err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		if changed, ok := event.Object.(*corev1.Pod); ok {
			pod = changed
		}
		return pod.Status.Phase == corev1.PodRunning, nil
	})
	if err != nil {
		return nil, fmt.Errorf("pod %s is still %s: %w", pod.Name, pod.Status.Phase, err)
	}
	return pod, nil
}
