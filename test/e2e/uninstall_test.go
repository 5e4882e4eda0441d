//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed"
)

// This follows docs/user/tasks/operating.md. It leaves no driver, and so must stay the last
// test of the file whose name sorts last.
func TestUninstallLeavesTheNodeAsItWas(t *testing.T) {
	name, err := cluster.CreateNamespace(t.Context(), namespacePrefix)
	must(t, err)
	if os.Getenv(testbed.DirEnv) != "" {
		t.Cleanup(func() {
			must(t, cluster.InstallDriver(context.Background()))
			must(t, cluster.DeleteNamespace(context.Background(), name))
		})
	}
	ns := namespace(name)
	ns.forbidDrift(t)
	ns.createPod(t, "ordinary")
	holder := ns.runExample(t, "basic")
	ordinary, held := cgroupOf(t, ns.awaitPod(t, "ordinary"), app), placementOf(t, holder).cpus
	equal(t, "an ordinary pod's CPUs beside the holder", ordinary.cpus(t), ordinaryCPUs(t).Minus(held))
	if driverFiles(t) == "" {
		t.Fatal("the driver has no files while it serves a claim")
	}

	ns.checkNoDrift(t)
	must(t, cluster.BeginUpgrade(t.Context(), "--set=retire=true"))
	t.Run("a retiring daemon offers nothing, and keeps the holder", func(t *testing.T) {
		awaitNoDevices(t)
		checkPartition(t, cgroupOf(t, holder, app), "root", held)
	})
	ns.deletePod(t, holder.Name)
	must(t, cluster.AwaitRollout(t.Context()))
	ns.checkNoDrift(t)
	must(t, cluster.UninstallDriver(t.Context()))

	t.Run("every pod has all CPUs", func(t *testing.T) {
		equal(t, "the ordinary pod", ordinary.cpus(t), allCPUs)
		lists := onNode(t, "grep -rhs --include=cpuset.cpus.effective '' /sys/fs/cgroup/kubepods* | sort -u")
		equal(t, "the CPUs of the kubelet's cgroups", lists, allCPUs.String())
		equal(t, "exclusive CPUs", exclusiveCPUs(t), "")
	})
	t.Run("no file or slice is left", func(t *testing.T) {
		equal(t, "files", driverFiles(t), "")
		slices, err := cluster.Client.ResourceV1().ResourceSlices().List(t.Context(), metav1.ListOptions{})
		must(t, err)
		equal(t, "slices", len(slices.Items), 0)
	})
	t.Run("no pod is stuck terminating", func(t *testing.T) {
		pods, err := cluster.Kubectl(t.Context(), "get", "pods", "--all-namespaces", "--output=name")
		must(t, err)
		equal(t, "pods", strings.TrimSpace(pods), "pod/ordinary")
	})
}

func awaitNoDevices(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		names, err := cluster.Kubectl(t.Context(), "get", "resourceslices", "--output=jsonpath={.items[*].spec.devices[*].name}")
		if err == nil && names != "" {
			return fmt.Errorf("the node still offers %s", names)
		}
		return err
	})
}

// retireDriver has the daemon remove its files from a node without claims.
func retireDriver(t *testing.T) {
	t.Helper()
	must(t, cluster.UpgradeDriver(t.Context(), "--set=retire=true"))
	equal(t, "the files of a retired driver", driverFiles(t), "")
}

// driverFiles lists what is in the node's directories that the driver writes to.
// No other driver shares them here.
func driverFiles(t *testing.T) string {
	t.Helper()
	return onNode(t, "find /var/lib/kubelet/plugins/dra.numa /var/lib/kubelet/plugins_registry /var/run/cdi /run/dranuma -mindepth 1")
}
