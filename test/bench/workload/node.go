package workload

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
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

// StartWithStaticManagers starts a testbed whose kubelet pins Guaranteed pods itself. That is the control of the
// benchmarks on a node.
func StartWithStaticManagers(ctx context.Context, node guest.Options) (*testbed.Cluster, error) {
	node.KubeletConfig = staticManagers
	return testbed.Start(ctx, testbed.Options{Guest: node})
}

// SwitchToDriver puts the driver in the place of the kubelet's static managers.
func SwitchToDriver(ctx context.Context, cluster *testbed.Cluster, helmArgs ...string) error {
	if _, err := cluster.Guest.Run(ctx, dropStaticManagers); err != nil {
		return fmt.Errorf("turn the static managers off: %w", err)
	}
	return cluster.InstallDriver(ctx, helmArgs...)
}

// End deletes a pod, and returns once it is gone.
func End(ctx context.Context, cluster *testbed.Cluster, name string) error {
	pods := cluster.Client.CoreV1().Pods(Namespace)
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
