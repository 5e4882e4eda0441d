//go:build e2e

package e2e

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

//go:embed testdata/nest.sh
var nestScript string

const (
	nestedUnit = "nested-node.service"
	// nestedRoot is the nested node's root cgroup, as the guest sees it.
	nestedRoot = "/sys/fs/cgroup/" + nestedUnit + "/node"
)

func TestNodeNestedAsInKind(t *testing.T) {
	onlyInFull(t, "TestWeakerFenceIsReportedWithItsReason")
	if stack.CgroupDriver != guest.Systemd {
		t.Skip("kind's nodes use the systemd cgroup driver")
	}
	nestNode(t)
	ns := newNamespace(t)
	ns.createPod(t, "ordinary")
	holder := ns.runExample(t, "basic")
	ordinary, container := nestedCgroupOf(t, ns.awaitPod(t, "ordinary")), nestedCgroupOf(t, holder)
	placed := placementOf(t, holder)

	t.Run("a holder starts on its CPUs, with its limits", func(t *testing.T) {
		equal(t, "held CPUs", placed.cpus.Len(), 4)
		equal(t, "the first command's CPUs", startingCPUs(t, holder, app), placed.cpus)
		equal(t, "memory nodes", container.read(t, "cpuset.mems.effective"), placed.mems.String())
		equal(t, "quota", container.quota(t), "max")
		equal(t, "hugepages", container.read(t, "hugetlb.2MB.max"), fmt.Sprint(64<<20))
	})
	t.Run("other pods are kept off them, without a partition", func(t *testing.T) {
		equal(t, "an ordinary pod's CPUs", ordinary.cpus(t), ordinaryCPUs(t).Minus(placed.cpus))
		var status v1alpha1.DeviceStatus
		must(t, json.Unmarshal(placed.claim.Status.Devices[0].Data.Raw, &status))
		equal(t, "fence", status.Fence, v1alpha1.FenceCPUSet)
		if !strings.Contains(status.FenceReason, "as in kind") {
			t.Errorf("the fence's reason is %q, want one that names kind", status.FenceReason)
		}
		equal(t, "exclusive CPUs", exclusiveCPUs(t), "")
	})
	t.Run("the doctor finds nothing wrong", func(t *testing.T) {
		eventually(t, func() error {
			_, err := cluster.Exec(t.Context(), daemonPod(t), "node", "dranuma", "doctor")
			return err
		})
	})
	t.Run("they get the CPUs back", func(t *testing.T) {
		ns.deletePod(t, holder.Name)
		equal(t, "an ordinary pod's CPUs", ordinary.cpus(t), ordinaryCPUs(t))
	})
}

// nestNode moves the node into testdata/nest.sh until the test ends.
func nestNode(t *testing.T) {
	t.Helper()
	must(t, cluster.StopDriver(t.Context()))
	t.Cleanup(func() {
		ctx := context.Background()
		if err := cluster.StopDriver(ctx); err != nil {
			t.Error(err)
		}
		logs, err := cluster.Guest.Run(ctx, "systemctl stop "+nestedUnit+"; systemctl reset-failed; tail -n 40 /var/log/nested-*; rm -f /var/log/nested-*; systemctl start containerd kubelet")
		if t.Failed() {
			t.Log(logs)
		}
		must(t, err)
		must(t, cluster.StartDriver(ctx))
	})
	onNode(t, "cat >/var/tmp/nest.sh <<'END'\n"+nestScript+"END")
	// The nested systemd is killed rather than asked to stop, because in an orderly
	// shutdown it would take down the disk that it shares with the guest.
	onNode(t, "systemctl stop kubelet containerd && systemd-run --unit="+nestedUnit+
		" --slice=-.slice -p Delegate=yes -p TasksMax=infinity -p KillSignal=SIGKILL sh /var/tmp/nest.sh")
	must(t, cluster.StartDriver(t.Context()))
}

// nestedCgroupOf finds a pod's main container where kind's layout has it.
func nestedCgroupOf(t *testing.T, pod *corev1.Pod) cgroup {
	t.Helper()
	_, id, _ := strings.Cut(containerStatus(pod, app).ContainerID, "://")
	return cgroup(onNode(t, fmt.Sprintf("find %s/kubelet.slice/kubelet-kubepods.slice -name 'cri-containerd-%s.scope' | grep .", nestedRoot, id)))
}
