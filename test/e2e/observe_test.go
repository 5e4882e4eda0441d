//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/probe/report"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

// probe runs test/probe in a container.
func probe(t *testing.T, pod *corev1.Pod, container string, flags ...string) (r report.Report) {
	t.Helper()
	output, err := cluster.Exec(t.Context(), pod, container, append([]string{"probe"}, flags...)...)
	must(t, err)
	must(t, json.Unmarshal([]byte(output), &r))
	return r
}

// startingCPUs returns the CPUs that a container's first command saw.
func startingCPUs(t *testing.T, pod *corev1.Pod, container string) mask.Set {
	t.Helper()
	cpus, err := cluster.StartingCPUs(t.Context(), pod, container)
	must(t, err)
	return cpus
}

// placement is a claim's status, summed over its devices.
type placement struct {
	claim      *resourceapi.ResourceClaim
	cpus, mems mask.Set
}

// placementOf waits for the driver to report on every device of a pod's claim.
func placementOf(t *testing.T, pod *corev1.Pod) (p placement) {
	t.Helper()
	name := pod.Spec.ResourceClaims[0].ResourceClaimName
	if name == nil {
		name = pod.Status.ResourceClaimStatuses[0].ResourceClaimName
	}
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) (err error) {
		if p.claim, err = cluster.Client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, *name, metav1.GetOptions{}); err != nil {
			return err
		}
		if s := p.claim.Status; s.Allocation == nil || len(s.Devices) != len(s.Allocation.Devices.Results) {
			return fmt.Errorf("claim %s lacks the status of a device", *name)
		}
		return nil
	}))
	for _, device := range p.claim.Status.Devices {
		var status v1alpha1.DeviceStatus
		must(t, json.Unmarshal(device.Data.Raw, &status))
		p.cpus = p.cpus.Union(parseList(t, status.CPUs))
		p.mems = p.mems.Union(parseList(t, status.Mems))
	}
	return p
}

// deviceStatusOf returns what the driver reports on the first device of a pod's claim.
func deviceStatusOf(t *testing.T, pod *corev1.Pod) (status v1alpha1.DeviceStatus) {
	t.Helper()
	must(t, json.Unmarshal(placementOf(t, pod).claim.Status.Devices[0].Data.Raw, &status))
	return status
}

func parseList(t *testing.T, list string) mask.Set {
	t.Helper()
	set, err := mask.Parse(list)
	must(t, err)
	return set
}

// nodesOf returns the ids of the NUMA nodes on which cpus lie.
func nodesOf(cpus mask.Set) (ids mask.Set) {
	for _, node := range numaNodes {
		if node.CPUs.Overlaps(cpus) {
			ids.Add(node.ID)
		}
	}
	return ids
}

// containerStatus returns the zero status if the kubelet has reported none.
func containerStatus(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// cgroup is a cgroup's directory in the guest.
type cgroup string

// cgroupOf finds a running container's cgroup, under either cgroup driver.
func cgroupOf(t *testing.T, pod *corev1.Pod, container string) cgroup {
	t.Helper()
	_, id, found := strings.Cut(containerStatus(pod, container).ContainerID, "://")
	if !found {
		t.Fatalf("container %s of pod %s has not started", container, pod.Name)
	}
	return cgroup(onNode(t, fmt.Sprintf("find /sys/fs/cgroup/kubepods* -type d -name '*%s*' | grep .", id)))
}

func (c cgroup) parent() cgroup {
	return cgroup(path.Dir(string(c)))
}

// leaf returns the cgroup that has the processes. Under systemd, crun makes one below a
// container's scope.
func (c cgroup) leaf() cgroup {
	if stack.Runtime == guest.Crun && path.Ext(string(c)) == ".scope" {
		return c + "/container"
	}
	return c
}

// upToPod returns each cgroup whose limits bind a container's processes, up to its pod's.
func (c cgroup) upToPod() []cgroup {
	return slices.Compact([]cgroup{c.leaf(), c, c.parent()})
}

func (c cgroup) read(t *testing.T, file string) string {
	t.Helper()
	return onNode(t, fmt.Sprintf("cat '%s/%s'", c, file))
}

// cpus returns the CPUs on which the kernel lets the cgroup's processes run.
func (c cgroup) cpus(t *testing.T) mask.Set {
	t.Helper()
	return parseList(t, c.leaf().read(t, "cpuset.cpus.effective"))
}

// quota returns the CFS quota in microseconds, or "max".
func (c cgroup) quota(t *testing.T) string {
	t.Helper()
	return strings.Fields(c.read(t, "cpu.max"))[0]
}

// onNode runs a script as root in the guest, and returns its trimmed output.
func onNode(t *testing.T, script string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(lasting(t), time.Minute)
	defer cancel()
	output, err := cluster.Guest.Run(ctx, script)
	must(t, err)
	return strings.TrimSpace(output)
}
