//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed"
)

func TestKubeletsDirectoryIsMountedNoexec(t *testing.T) {
	onlyInFullWithoutTwin(t)
	const kubeletDir, hookDir = "/var/lib/kubelet", "/opt/dranuma/bin"
	// With no pod on the node, the new mount hides no volume.
	must(t, cluster.StopDriver(t.Context()))
	onNode(t, fmt.Sprintf("mount --bind %s %[1]s; mount -o remount,bind,noexec %[1]s", kubeletDir))
	t.Cleanup(func() {
		must(t, cluster.StopDriver(lasting(t)))
		onNode(t, fmt.Sprintf("umount --lazy %s; rm -rf %s", kubeletDir, hookDir))
		restoreDriver(t)
	})

	t.Run("the daemon is not ready, and says why", func(t *testing.T) {
		must(t, cluster.BeginUpgrade(t.Context()))
		eventually(t, func() error {
			pods, err := cluster.Client.CoreV1().Pods(testbed.DriverNamespace).List(t.Context(), metav1.ListOptions{})
			must(t, err)
			var status corev1.ContainerStatus
			for i := range pods.Items {
				status = containerStatus(&pods.Items[i], daemonName)
			}
			if status.Ready {
				t.Fatal("the daemon is ready")
			}
			ended := status.LastTerminationState.Terminated
			if ended == nil || !strings.Contains(ended.Message, "noexec") || !strings.Contains(ended.Message, "hostPaths.hookDir") {
				return fmt.Errorf("the daemon has not ended with the cause and the fix: %s", status.String())
			}
			return nil
		})
	})
	t.Run("holders start with the hook elsewhere", func(t *testing.T) {
		must(t, cluster.UpgradeDriver(t.Context(), "--set=hostPaths.hookDir="+hookDir))
		pod := newNamespace(t).runExample(t, "minimal")
		equal(t, "CPUs at the start", startingCPUs(t, pod, app), placementOf(t, pod).cpus)
		eventually(t, func() error { return checkDoctor(t, 1) })
	})
}
