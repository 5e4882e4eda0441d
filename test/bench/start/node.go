package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
)

// staticManagers has the kubelet give a Guaranteed pod what a claim would. The
// reserved memory must equal the testbed's eviction threshold.
const staticManagers = `
cpuManagerPolicy: static
memoryManagerPolicy: Static
topologyManagerPolicy: single-numa-node
reservedSystemCPUs: "0-1"
reservedMemory:
- numaNode: 0
  limits: {memory: 100Mi}
`

const dropStaticManagers = `
systemctl stop kubelet
rm /etc/kubernetes/kubelet.conf.d/options.conf /var/lib/kubelet/cpu_manager_state /var/lib/kubelet/memory_manager_state
systemctl start kubelet
`

// batch is as many pods as an emulated node starts at once without timeouts.
const batch = 4

// node is the testbed's node.
type node struct{ *testbed.Cluster }

func (n node) pods() typedcorev1.PodInterface { return n.Client.CoreV1().Pods(workload.Namespace) }

// switchToDriver puts the driver in the place of the kubelet's static managers.
func (n node) switchToDriver(ctx context.Context, claim corev1.ResourceList) error {
	if _, err := n.Guest.Run(ctx, dropStaticManagers); err != nil {
		return fmt.Errorf("turn the static managers off: %w", err)
	}
	if err := n.InstallDriver(ctx); err != nil {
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
