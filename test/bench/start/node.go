package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
)

// batch is as many pods as an emulated node starts at once without timeouts.
const batch = 4

// node is the testbed's node.
type node struct{ *testbed.Cluster }

func (n node) pods() typedcorev1.PodInterface { return n.Client.CoreV1().Pods(workload.Namespace) }

// switchToDriver puts the driver in the place of the kubelet's static managers.
func (n node) switchToDriver(ctx context.Context, claim corev1.ResourceList) error {
	if err := workload.SwitchToDriver(ctx, n.Cluster); err != nil {
		return err
	}
	return workload.CreateTemplate(ctx, n.Client, claim)
}

// crowd starts the neighbours, and returns once they and the driver are ready.
func (n node) crowd(ctx context.Context) error {
	neighbour := workload.Ordinary(nil)
	neighbour.Spec.HostNetwork = true // saves the time of the CNI plugins
	for range neighbours / batch {
		var names []string
		for range batch {
			pod, err := n.pods().Create(ctx, neighbour, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			names = append(names, pod.Name)
		}
		for _, name := range names {
			if _, err := n.AwaitPod(ctx, workload.Namespace, name); err != nil {
				return err
			}
		}
	}
	return n.StartDriver(ctx)
}
