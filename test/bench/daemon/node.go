package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	typedresourcev1 "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const holderCPUs = 2

// node is a node that runs the daemon.
type node struct {
	*fakenode.Node
	client     kubernetes.Interface
	handlers   *stopwatch
	containers int
	// neighbour is one of the ordinary containers.
	neighbour *fakenode.Container
}

// holder is a scheduled pod, and its allocated claim.
type holder struct {
	pod   *corev1.Pod
	claim *resourceapi.ResourceClaim
}

// driverNode returns a node with that many running containers. A quarter hold a
// claim, each in a pod of its own, and the others are in ordinary pods of three.
func (r *rig) driverNode(ctx context.Context, containers int) (*node, error) {
	socket := filepath.Join(r.memoryDir, fmt.Sprintf("nri-%d.sock", containers))
	fake, err := r.bareNode(ctx, "--nri-socket="+socket, "-v=2") // the chart's level
	if err != nil {
		return nil, err
	}
	n := &node{Node: fake, client: r.Client, containers: containers}
	if n.handlers, err = startStopwatch(ctx, socket, n.Paths.NRISocket); err != nil {
		return nil, err
	}
	if err := n.StartDaemon(ctx); err != nil {
		return nil, err
	}
	return n, testbed.Step(fmt.Sprintf("Starting %d containers", containers), func() error { return n.fill(ctx) })
}

func (n *node) fill(ctx context.Context) error {
	holders, err := n.schedule(ctx, n.containers/4)
	if err != nil {
		return err
	}
	for _, h := range holders {
		// The made-up kubelet needs no API object for a pod without claims.
		ordinary := workload.Ordinary(nil)
		ordinary.UID = uuid.NewUUID()
		ordinary.Name, ordinary.Status.QOSClass = string(ordinary.UID), corev1.PodQOSBestEffort
		ordinary.Spec.Containers = append(ordinary.Spec.Containers, corev1.Container{Name: "proxy"}, corev1.Container{Name: "logs"})
		if _, n.neighbour, err = n.run(ctx, ordinary); err != nil {
			return err
		}
		if _, _, err := n.run(ctx, h.pod); err != nil {
			return err
		}
	}
	return nil
}

// run admits a pod, and starts all of its containers. It returns the last of those.
func (n *node) run(ctx context.Context, object *corev1.Pod) (pod *fakenode.Pod, last *fakenode.Container, err error) {
	if pod, err = n.Kubelet.Admit(ctx, object); err != nil {
		return nil, nil, err
	}
	for _, container := range object.Spec.Containers {
		if last, err = pod.Start(ctx, container.Name); err != nil {
			return nil, nil, err
		}
	}
	return pod, last, nil
}

// schedule returns new holders that the scheduler has put on the node.
func (n *node) schedule(ctx context.Context, count int) (holders []holder, err error) {
	pods := n.client.CoreV1().Pods(workload.Namespace)
	wanted := workload.Holder(workload.Size(holderCPUs)) // without limits, each would get a warning and two Events
	wanted.Spec.NodeSelector = map[string]string{corev1.LabelHostname: n.Name}
	holders = make([]holder, count)
	for i := range holders {
		if holders[i].pod, err = pods.Create(ctx, wanted, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
	}
	for i, h := range holders {
		err := testbed.Eventually(ctx, func(ctx context.Context) error {
			pod, err := pods.Get(ctx, h.pod.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if pod.Spec.NodeName == "" {
				return fmt.Errorf("pod %s is not scheduled: %v", pod.Name, pod.Status.Conditions)
			}
			claim, err := n.claims().Get(ctx, *pod.Status.ResourceClaimStatuses[0].ResourceClaimName, metav1.GetOptions{})
			holders[i] = holder{pod: pod, claim: claim}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return holders, nil
}

func (n *node) claims() typedresourcev1.ResourceClaimInterface {
	return n.client.ResourceV1().ResourceClaims(workload.Namespace)
}

// prepare makes the kubelet's call for one claim, and returns the milliseconds
// that it took.
func prepare(ctx context.Context, kubelet *fakenode.Kubelet, claim *resourceapi.ResourceClaim) (float64, error) {
	begin := time.Now()
	answers, err := kubelet.Prepare(ctx, claim)
	took := time.Since(begin)
	if err != nil {
		return 0, err
	}
	return milliseconds(took), answers[0].Err
}

// cpuTime returns the milliseconds of CPU time that all threads of a process have used.
func cpuTime(pid int) (float64, error) {
	var used unix.Timespec
	clock := int32(^pid<<3 | 2) // as clock_getcpuclockid(3) computes it
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return milliseconds(time.Duration(used.Nano())), nil
}

// cpuTimeDuring calls do, and returns the milliseconds of CPU time that a process used meanwhile.
func cpuTimeDuring(pid int, do func() error) (float64, error) {
	before, beforeErr := cpuTime(pid)
	err := do()
	after, afterErr := cpuTime(pid)
	return after - before, cmp.Or(err, beforeErr, afterErr)
}

func milliseconds(d time.Duration) float64 { return 1000 * d.Seconds() }
