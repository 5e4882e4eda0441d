//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const sharedDir = "/dev/hugepages"

func TestContainersShareAHugetlbfs(t *testing.T) {
	onlyInFullWithoutTwin(t)
	ns := newNamespace(t)
	ns.tamper(t, "a container that starts while the daemon is down")
	idle := untouchedPages(t)
	// The claim has two requests, so that the hook runs twice for each container.
	ns.createClaim(t, "shared", amounts{"hugepages2Mi": "16Mi"}, withSecondRequest, sharedByThePod)
	ns.createPod(t, "first", withClaim("shared"), withTwin)
	pod := ns.awaitPod(t, "first")
	inContainer(t, pod, app, "fallocate -l 8M "+sharedDir+"/map")

	t.Run("a second container sees the file", func(t *testing.T) {
		equal(t, "files", inContainer(t, pod, twin, "ls "+sharedDir), "map")
		equal(t, "free pages", untouchedPages(t), idle-4)
	})
	ns.createPod(t, "second", withClaim("shared"), withEmptyDir("below", sharedDir+"/below", corev1.StorageMediumDefault))
	ns.awaitEvent(t, "second", v1alpha1.ReasonClaimInUse, "")

	must(t, cluster.StopDriver(t.Context()))
	t.Run("the file outlasts both containers while the daemon is down", func(t *testing.T) {
		onNode(t, fmt.Sprintf("echo 1 | tee '%s/cgroup.kill' '%s/cgroup.kill'", cgroupOf(t, pod, app), cgroupOf(t, pod, twin)))
		pod = ns.awaitRestart(t, pod)
		equal(t, "files", inContainer(t, pod, app, "ls "+sharedDir), "map")
		equal(t, "free pages", untouchedPages(t), idle-4)
	})
	t.Run("a pod that takes the claim over while the daemon is down starts without files", func(t *testing.T) {
		ns.deletePod(t, "first")
		pod = ns.awaitPod(t, "second")
		equal(t, "files", inContainer(t, pod, app, "ls "+sharedDir), "")
		equal(t, "free pages", untouchedPages(t), idle)
	})

	must(t, cluster.StartDriver(t.Context()))
	t.Run("a volume below the shared hugetlbfs is reported as hidden", func(t *testing.T) {
		ns.awaitEvent(t, "second", v1alpha1.ReasonVolumeHidden, sharedDir+"/below")
	})
	t.Run("a daemon without SYS_ADMIN frees the pages with the pod", func(t *testing.T) {
		inContainer(t, pod, app, "fallocate -l 8M "+sharedDir+"/map")
		t.Cleanup(func() { must(t, cluster.UpgradeDriver(lasting(t), "--set", "partitions=true")) })
		must(t, cluster.UpgradeDriver(t.Context(), "--set", "partitions=false"))
		equal(t, "files after the daemon's restart", inContainer(t, pod, app, "ls "+sharedDir), "map")
		equal(t, "free pages before", untouchedPages(t), idle-4)
		ns.deletePod(t, "second")
		equal(t, "free pages", untouchedPages(t), idle)
		equal(t, "mounts on the host", onNode(t, "grep -c /run/dranuma-hugetlbfs/ /proc/1/mounts || true"), "0")
	})
	t.Run("a volume at the same path wins", func(t *testing.T) {
		ns.createPod(t, "own", withClaim("shared"), withEmptyDir("own", sharedDir, corev1.StorageMediumHugePages), withTwin,
			func(spec *corev1.PodSpec) {
				spec.Containers[0].Resources.Limits = corev1.ResourceList{
					"memory": resource.MustParse("64Mi"), "hugepages-2Mi": resource.MustParse("16Mi"),
				}
			})
		pod = ns.awaitPod(t, "own")
		inContainer(t, pod, app, "fallocate -l 8M "+sharedDir+"/map")
		equal(t, "the twin's files", inContainer(t, pod, twin, "ls "+sharedDir), "map")
		volume := fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/kubernetes.io~empty-dir/own", pod.UID)
		equal(t, "the volume's files", onNode(t, "ls "+volume), "map")
		awaitWarnings(t, pod)
	})
}

func withSecondRequest(claim *resourceapi.DeviceClaim) {
	claim.Requests = append(claim.Requests, resourceapi.DeviceRequest{Name: "more", Exactly: claim.Requests[0].Exactly})
}

func sharedByThePod(claim *resourceapi.DeviceClaim) {
	parameters := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "hugepagesSharing": "Pod", "hugepagesMounts": {"2Mi": %q}}`,
		v1alpha1.APIVersion, v1alpha1.ClaimConfigKind, sharedDir)
	opaque := &resourceapi.OpaqueDeviceConfiguration{Driver: v1alpha1.DriverName, Parameters: runtime.RawExtension{Raw: parameters}}
	claim.Config = append(claim.Config, resourceapi.DeviceClaimConfiguration{Opaque: opaque})
}

func withEmptyDir(name, mountPath string, medium corev1.StorageMedium) podOption {
	return func(spec *corev1.PodSpec) {
		source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: name, MountPath: mountPath})
	}
}

// inContainer runs a script in a container, and returns what it prints.
func inContainer(t *testing.T, pod *corev1.Pod, container, script string) string {
	t.Helper()
	output, err := cluster.Exec(t.Context(), pod, container, "sh", "-c", script)
	must(t, err)
	return strings.TrimSpace(output)
}

// untouchedPages returns the number of 2Mi pages that nothing on the node has touched.
func untouchedPages(t *testing.T) (pages int) {
	t.Helper()
	_, err := fmt.Sscan(onNode(t, "cat /sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages"), &pages)
	must(t, err)
	return pages
}
