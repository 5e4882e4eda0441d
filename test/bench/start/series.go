package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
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

// kind is one kind of pod.
type kind struct {
	title string
	pod   *corev1.Pod
	// pinned says that the container must start with CPUs of its own.
	pinned bool
}

// series is the starts of one kind of pod. pods has the seconds from each pod's creation until the API server shows it
// running. sandboxes and containers have the parts of that time which the runtime took.
type series struct{ pods, sandboxes, containers []float64 }

func (s series) plus(more series) series {
	return series{
		pods: slices.Concat(s.pods, more.pods), sandboxes: slices.Concat(s.sandboxes, more.sandboxes),
		containers: slices.Concat(s.containers, more.containers),
	}
}

// addParts fills in the parts of each start from containerd's log, given the pods in the order of their starts.
func (s *series) addParts(log string, pods []*corev1.Pod) error {
	for _, pod := range pods {
		sandbox, errSandbox := sandboxTime(log, string(pod.UID))
		id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
		container, errContainer := createToRunning(log, id)
		if err := errors.Join(errSandbox, errContainer); err != nil {
			return err
		}
		s.sandboxes, s.containers = append(s.sandboxes, sandbox.Seconds()), append(s.containers, container.Seconds())
	}
	return nil
}

func (s series) String() string {
	summary := func(seconds []float64) string {
		return fmt.Sprintf("%.2f s (%.2f to %.2f)", figure.Median(seconds), slices.Min(seconds), slices.Max(seconds))
	}
	var others []float64
	for i, pod := range s.pods {
		others = append(others, pod-s.sandboxes[i]-s.containers[i])
	}
	return fmt.Sprintf("pod %s, sandbox %s, container %s, the rest %s",
		summary(s.pods), summary(s.sandboxes), summary(s.containers), summary(others))
}

// takeTurns starts count pods of each kind, one pod at a time, and returns a series for each kind. Each round has its own
// order, so that no kind keeps meeting the kubelet's periodic work. An extra first start is not counted, because it fills
// the caches of the node and the emulator.
func takeTurns(ctx context.Context, n workload.Node, count int, kinds ...kind) ([]series, error) {
	if _, _, err := startAndEnd(ctx, n, kinds[0]); err != nil {
		return nil, fmt.Errorf("%s: %w", kinds[0].title, err)
	}
	all, pods := make([]series, len(kinds)), make([][]*corev1.Pod, len(kinds))
	random := rand.New(rand.NewPCG(1, 0))
	for range count {
		for _, i := range random.Perm(len(kinds)) {
			k := kinds[i]
			pod, took, err := startAndEnd(ctx, n, k)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", k.title, err)
			}
			fmt.Fprintf(os.Stderr, "    %s: %.2f s\n", k.title, took.Seconds())
			pods[i], all[i].pods = append(pods[i], pod), append(all[i].pods, took.Seconds())
		}
	}
	log, err := n.Guest.Run(ctx, printRuntimeLog)
	if err != nil {
		return nil, fmt.Errorf("read containerd's log: %w", err)
	}
	for i := range all {
		if err := all[i].addParts(log, pods[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// startAndEnd runs one pod of a kind. Once the pod is gone, it returns the pod as it was while it ran.
func startAndEnd(ctx context.Context, n workload.Node, k kind) (_ *corev1.Pod, took time.Duration, err error) {
	begin := time.Now()
	pod, err := n.Client.CoreV1().Pods(workload.Namespace).Create(ctx, k.pod, metav1.CreateOptions{})
	if err != nil {
		return nil, 0, err
	}
	if pod, err = awaitRunning(ctx, n, pod); err != nil {
		return nil, 0, err
	}
	took = time.Since(begin)

	allowed, err := n.StartingCPUs(ctx, pod, workload.App)
	if err != nil {
		return nil, 0, err
	}
	if pinned := allowed.Len() == cpus; pinned != k.pinned {
		return nil, 0, fmt.Errorf("pod %s started on CPUs %s; pinned is %t, want %t", pod.Name, allowed, pinned, k.pinned)
	}
	return pod, took, n.End(ctx, pod.Name)
}

// awaitRunning watches, because polling would round the time up.
func awaitRunning(ctx context.Context, n workload.Node, pod *corev1.Pod) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	changes, err := n.Client.CoreV1().Pods(pod.Namespace).Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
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
