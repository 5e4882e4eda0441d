package workload

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

// Neighbours is how many pods [Node.Crowd] starts.
const Neighbours = 32

// batch is as many pods as an emulated node starts at once without timeouts.
const batch = 4

// Node is the testbed's node, with the driver not yet installed.
type Node struct {
	*testbed.Cluster
	// Repeats is how many samples of each kind a benchmark takes.
	Repeats int
}

// MainOnNode is [figure.Main] for a benchmark that needs a node. It adds the flag -repeats, with the given default.
func MainOnNode(options guest.Options, repeats int, measure func(context.Context, Node) ([]figure.Figure, error)) {
	flag.IntVar(&repeats, "repeats", repeats, "samples of each kind")
	figure.Main(func(ctx context.Context) (figures []figure.Figure, err error) {
		if repeats < 1 {
			return nil, fmt.Errorf("-repeats is %d; give 1 or more", repeats)
		}
		cluster, err := testbed.Start(ctx, testbed.Options{Guest: options})
		if err != nil {
			return nil, err
		}
		defer func() { cluster.Close(err != nil && ctx.Err() == nil) }()
		return measure(ctx, Node{Cluster: cluster, Repeats: repeats})
	})
}

// staticManagers has the kubelet give a Guaranteed pod what a claim would. The reserved memory must equal the testbed's
// eviction threshold.
const staticManagers = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
memoryManagerPolicy: Static
topologyManagerPolicy: single-numa-node
reservedSystemCPUs: "0-1"
reservedMemory:
- numaNode: 0
  limits: {memory: 100Mi}
`

const staticManagersFile = "/etc/kubernetes/kubelet.conf.d/static.conf"

// StartStaticManagers has the kubelet pin Guaranteed pods itself. That is the control of the benchmarks on a node. The
// daemon must not be running.
func (n Node) StartStaticManagers(ctx context.Context) error {
	return n.reconfigureKubelet(ctx, fmt.Sprintf("echo '%s' >%s", staticManagers, staticManagersFile))
}

// StopStaticManagers undoes [Node.StartStaticManagers].
func (n Node) StopStaticManagers(ctx context.Context) error {
	return n.reconfigureKubelet(ctx, "rm "+staticManagersFile)
}

func (n Node) reconfigureKubelet(ctx context.Context, command string) error {
	_, err := n.Guest.Run(ctx, "systemctl stop kubelet\n"+command+`
rm -f /var/lib/kubelet/cpu_manager_state /var/lib/kubelet/memory_manager_state
systemctl start kubelet`)
	if err != nil {
		return fmt.Errorf("change the kubelet's managers: %w", err)
	}
	return nil
}

// Crowd starts idle BestEffort pods, and returns once they and the driver are ready.
func (n Node) Crowd(ctx context.Context) error {
	neighbour := Ordinary(nil)
	neighbour.Spec.HostNetwork = true // saves the time of the CNI plugins
	fmt.Fprintf(os.Stderr, "==> Starting %d neighbours\n", Neighbours)
	for range Neighbours / batch {
		var names []string
		for range batch {
			pod, err := n.Client.CoreV1().Pods(Namespace).Create(ctx, neighbour, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			names = append(names, pod.Name)
		}
		for _, name := range names {
			if _, err := n.AwaitPod(ctx, Namespace, name); err != nil {
				return err
			}
		}
	}
	return n.StartDriver(ctx)
}

// End deletes a pod, and returns once it is gone.
func (n Node) End(ctx context.Context, name string) error {
	pods := n.Client.CoreV1().Pods(Namespace)
	if err := pods.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		_, err := pods.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return cmp.Or(err, fmt.Errorf("pod %s is still there", name))
	})
}
