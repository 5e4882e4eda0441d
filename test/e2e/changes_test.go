//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed"
)

const (
	mebibyte = 1 << 20
	// The files of the guest that the test changes, and puts back.
	poolFile    = "/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages"
	kubeletFile = "/etc/kubernetes/kubelet.conf.d/90-reserved.conf"
	// certificateFile is where a kubelet that is given no certificate keeps its own.
	certificateFile = "/var/lib/kubelet/pki/kubelet.crt"
)

func TestNodeChangesUnderARunningClaim(t *testing.T) {
	ns := newNamespace(t)
	ns.createClaim(t, "holder", amounts{"cpu": "2", "memory": "256Mi", "hugepages2Mi": "16Mi"}, interleavedOverBothNodes)
	ns.createPod(t, "holder", withClaim("holder"))
	holder := ns.awaitPod(t, "holder")
	held, container := placementOf(t, holder).cpus, cgroupOf(t, holder, app)
	heldOnNode1 := held.Intersect(numaNodes[1].CPUs)
	daemon, before := daemonContainer(t), published(t)

	t.Run("memory is interleaved", func(t *testing.T) {
		equal(t, "memory policies", container.memoryPolicies(t), "interleave:0-1")
	})

	t.Run("a reservation of held CPUs is published, and waits for the holder", func(t *testing.T) {
		list := numaNodes[0].Cores[0].Union(heldOnNode1).String()
		changeRelease(t, "upgrade", "dranuma", "deployments/helm/dranuma", "--reuse-values", "--set-literal", "nodeConfig.reserved.cpus="+list)
		defer awaitOffer(t, before)
		defer changeRelease(t, "rollback", "dranuma")

		awaitOffer(t, before.plus(offer{"numa1/cpu": -2}))
		awaitNodeEvent(t, v1alpha1.ReasonChangePending, heldOnNode1.String())
		equal(t, "CPUs", container.cpus(t), held)
	})

	t.Run("the holder of an offline CPU is told, and gets it back", func(t *testing.T) {
		lost := slices.Max(slices.Collect(heldOnNode1.All()))
		online := fmt.Sprintf("/sys/devices/system/cpu/cpu%d/online", lost)
		onNode(t, "echo 0 >"+online)
		defer onNode(t, "echo 1 >"+online)
		awaitOffer(t, before.plus(offer{"numa1/cpu": -1}))
		ns.awaitHealth(t, holder, "numa1", corev1.ResourceHealthStatusUnhealthy)
		awaitWarnings(t, holder, v1alpha1.ReasonCPUOffline)
		equal(t, "CPUs", container.cpus(t), held.Minus(mask.Of(lost)))

		onNode(t, "echo 1 >"+online)
		awaitOffer(t, before)
		ns.awaitHealth(t, holder, "numa1", corev1.ResourceHealthStatusHealthy)
		awaitWarnings(t, holder)
	})

	pages := onNode(t, "cat "+poolFile)
	growPool, restorePool := fmt.Sprintf("echo $((%s + 64)) >%s", pages, poolFile), fmt.Sprintf("echo %s >%s", pages, poolFile)
	shrunk := before.plus(offer{"memory": -128 * mebibyte})

	t.Run("the memory of a grown pool is no longer offered", func(t *testing.T) {
		defer awaitOffer(t, before)
		defer onNode(t, restorePool)

		onNode(t, growPool)
		awaitOffer(t, shrunk)
		awaitNodeEvent(t, v1alpha1.ReasonOfferAdjusted, "restart the kubelet")
	})

	t.Run("a grown pool and reservedSystemCPUs are followed through a restart of the kubelet", func(t *testing.T) {
		onlyInFull(t, "TestKubeletsReservedSystemCPUsAreFollowed")
		defer awaitOffer(t, before)
		defer onNode(t, fmt.Sprintf("%s; rm -f %s %s; systemctl restart kubelet", restorePool, kubeletFile, certificateFile))

		onNode(t, growPool)
		awaitOffer(t, shrunk)
		onNode(t, "install -D /etc/kubernetes/kubelet.crt "+certificateFile)
		// The driver's own choice would be the first core of NUMA node 0.
		onNode(t, fmt.Sprintf(`echo '{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "reservedSystemCPUs": "%s"}' >%s; systemctl restart kubelet`,
			numaNodes[1].Cores[3], kubeletFile))
		awaitOffer(t, shrunk.plus(offer{"hugepages2Mi": 128 * mebibyte, "numa0/cpu": 2, "numa1/cpu": -2}))
	})

	t.Run("the holder has kept everything, and nothing has restarted", func(t *testing.T) {
		equal(t, "CPUs", container.cpus(t), held)
		equal(t, "NUMA nodes", container.read(t, "cpuset.mems.effective"), "0-1")
		equal(t, "hugepage limit", container.read(t, "hugetlb.2MB.rsvd.max"), fmt.Sprint(32*mebibyte))
		equal(t, "the holder's container", containerStatus(ns.awaitPod(t, "holder"), app).ContainerID, containerStatus(holder, app).ContainerID)
		equal(t, "the daemon's container", daemonContainer(t), daemon)
	})
}

// memoryPolicies returns the distinct policies of the mappings of a container's first process.
func (c cgroup) memoryPolicies(t *testing.T) string {
	t.Helper()
	return onNode(t, fmt.Sprintf("cut -d' ' -f2 /proc/$(head -1 '%s/cgroup.procs')/numa_maps | sort -u", c.leaf()))
}

func interleavedOverBothNodes(claim *resourceapi.DeviceClaim) {
	claim.Requests[0].Exactly.Count = 2
	claim.Config = []resourceapi.DeviceClaimConfiguration{{
		Opaque: &resourceapi.OpaqueDeviceConfiguration{
			Driver:     v1alpha1.DriverName,
			Parameters: runtime.RawExtension{Raw: []byte(`{"apiVersion": "dra.numa/v1alpha1", "kind": "ClaimConfig", "memoryPolicy": "Interleave"}`)},
		},
	}}
}

// changeRelease runs helm on the driver's namespace, and then annotates the daemon's pod,
// which makes the kubelet update the ConfigMap volume at once.
func changeRelease(t *testing.T, helmArgs ...string) {
	t.Helper()
	_, err := cluster.Helm(t.Context(), append(helmArgs, "--namespace", testbed.DriverNamespace, "--force-conflicts")...)
	must(t, err)
	_, err = cluster.Kubectl(t.Context(), "annotate", "pods", "--all", "--namespace", testbed.DriverNamespace, "--overwrite",
		"testbed/touched="+time.Now().Format(time.RFC3339Nano))
	must(t, err)
}

// daemonContainer returns the id of the daemon's container once it is ready.
func daemonContainer(t *testing.T) (id string) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		pod, err := cluster.DriverPod(ctx)
		if err == nil {
			id = pod.Status.ContainerStatuses[0].ContainerID
		}
		return err
	}))
	return id
}

// offer holds each device's CPUs as "<device>/cpu", and the sum of each other capacity.
type offer map[string]int64

func published(t *testing.T) offer {
	t.Helper()
	list, err := cluster.Client.ResourceV1().ResourceSlices().List(lasting(t), metav1.ListOptions{})
	must(t, err)
	o := offer{}
	for i := range list.Items {
		for _, device := range list.Items[i].Spec.Devices {
			for name, capacity := range device.Capacity {
				key := string(name)
				if name == v1alpha1.CapacityCPU {
					key = device.Name + "/cpu"
				}
				o[key] += capacity.Value.Value()
			}
		}
	}
	return o
}

func (o offer) plus(change offer) offer {
	sum := maps.Clone(o)
	for key, amount := range change {
		sum[key] += amount
	}
	return sum
}

// awaitOffer waits for the node's slices to offer want. Memory may be off by a mebibyte,
// because each device rounds its own down.
func awaitOffer(t *testing.T, want offer) {
	t.Helper()
	must(t, testbed.Eventually(lasting(t), func(context.Context) error {
		got := published(t)
		if off := got["memory"] - want["memory"]; max(off, -off) <= mebibyte {
			got["memory"] = want["memory"]
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the node offers %v, want %v", got, want)
		}
		return nil
	}))
}

func awaitNodeEvent(t *testing.T, reason v1alpha1.Reason, words string) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) error {
		events, err := cluster.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.kind=Node,reason=" + string(reason)})
		if err == nil && !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, words) }) {
			return fmt.Errorf("no %s Event mentions %q", reason, words)
		}
		return err
	}))
}

// awaitHealth waits for the kubelet to show a device's health in a pod's status.
func (n namespace) awaitHealth(t *testing.T, pod *corev1.Pod, device string, want corev1.ResourceHealthStatus) {
	t.Helper()
	n.awaitPodState(t, pod.Name, func(pod *corev1.Pod) error {
		statuses := containerStatus(pod, app).AllocatedResourcesStatus
		for _, status := range statuses {
			for _, resource := range status.Resources {
				if resource.Health == want && strings.HasSuffix(string(resource.ResourceID), "/"+device) {
					return nil
				}
			}
		}
		return fmt.Errorf("device %s is not %s in %+v", device, want, statuses)
	})
}

// awaitWarnings waits for the status of a pod's claim to hold just these warnings. It
// ignores Unaccounted, which every pod from createPod gets because its spec has no
// requests.
func awaitWarnings(t *testing.T, pod *corev1.Pod, want ...v1alpha1.Reason) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(context.Context) error {
		var got []v1alpha1.Reason
		for _, device := range placementOf(t, pod).claim.Status.Devices {
			var status v1alpha1.DeviceStatus
			must(t, json.Unmarshal(device.Data.Raw, &status))
			for _, warning := range status.Warnings {
				if warning.Reason != v1alpha1.ReasonUnaccounted {
					got = append(got, warning.Reason)
				}
			}
		}
		if got = slices.Compact(got); !slices.Equal(got, want) {
			return fmt.Errorf("the claim has the warnings %v, want %v", got, want)
		}
		return nil
	}))
}
