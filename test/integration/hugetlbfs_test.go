package integration

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// createHugepageClaim creates the claim "app", whose hugetlbfs is at /pages.
func (n *node) createHugepageClaim(sharing v1alpha1.HugepagesSharing) {
	n.t.Helper()
	config := claimConfig(fmt.Sprintf(`"hugepagesSharing": %q, "hugepagesMounts": {"2Mi": "/pages"}`, sharing))
	n.createClaimFor("app", resourceapi.DeviceClaim{
		Requests: []resourceapi.DeviceRequest{request("main", amounts{"hugepages2Mi": "8Mi"})},
		Config:   []resourceapi.DeviceClaimConfiguration{config},
	})
}

// withVolumesAt gives a pod's first container an emptyDir at each path.
func withVolumesAt(object *corev1.Pod, paths ...string) *corev1.Pod {
	for i, path := range paths {
		name, c := fmt.Sprint("v", i), &object.Spec.Containers[0]
		object.Spec.Volumes = append(object.Spec.Volumes, corev1.Volume{Name: name})
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
	}
	return object
}

// A made-up container has no mount namespace, so the hook cannot give it a shared hugetlbfs.
func TestContainerThatCannotGetTheSharedHugetlbfsDoesNotStart(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*node){
		"with the ledger's record":              func(*node) {},
		"with a record rebuilt from a CDI spec": func(n *node) { must(n.t, os.RemoveAll(n.Paths.Ledger())) },
		"with a record rebuilt from grants":     func(n *node) { must(n.t, os.RemoveAll(n.Paths.Ledger())); n.empty(n.Paths.CDI) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const refusal = "shared hugetlbfs at /pages"
			n := startNode(t)
			n.createHugepageClaim(v1alpha1.HugepagesSharingPod)
			p := n.admit(n.schedule(pod("app", container("app", "app"))))
			n.Daemon.Kill()
			_, err := p.Start(t.Context(), "app")
			refused(t, err, "createRuntime hook")

			lose(n)
			n.up()
			mentions(t, n.awaitEvent("app", v1alpha1.ReasonStartRefused), refusal)
			records, err := cdi.Dir{Path: n.Paths.CDI}.Read()
			must(t, err)
			equal(t, "the shared mounts in the CDI spec", fmt.Sprint(records[0].Grants().Total().SharedMounts), "map[2Mi:/pages]")
			equal(t, "the mounts in the CDI spec", fmt.Sprint(records[0].HugepagesMounts("main")), "map[2Mi:/pages]")
		})
	}
}

func TestHiddenVolumeIsReported(t *testing.T) {
	t.Parallel()
	t.Run("below a shared hugetlbfs", func(t *testing.T) {
		t.Parallel()
		n := startNode(t)
		n.createHugepageClaim(v1alpha1.HugepagesSharingPod)
		n.admit(n.schedule(withVolumesAt(pod("app", container("worker", "app")), "/pages/x")))
		mentions(t, n.awaitEventOn("Pod", "app", v1alpha1.ReasonVolumeHidden), `"worker"`, `"v0" at /pages/x`, "hugepagesMounts")
	})
	t.Run("at the path, if it has no hugepages", func(t *testing.T) {
		t.Parallel()
		n := startNode(t)
		n.createHugepageClaim(v1alpha1.HugepagesSharingContainer)
		n.run(withVolumesAt(pod("app", container("worker", "app")), "/pages"))
		mentions(t, n.awaitEventOn("Pod", "app", v1alpha1.ReasonVolumeHidden), `"v0" at /pages;`)
	})
	t.Run("in a pod that takes the claim over while the daemon is down", func(t *testing.T) {
		t.Parallel()
		n := startNode(t)
		owner, successor := n.admitOwnerAndSuccessor()
		n.Daemon.Kill()
		n.end(owner)
		n.start(successor, "app")
		n.up()
		mentions(t, n.awaitEventOn("Pod", "successor", v1alpha1.ReasonVolumeHidden), `"v0" at /pages;`)
	})
	t.Run("in a pod that takes the claim over", func(t *testing.T) {
		t.Parallel()
		n := startNode(t)
		owner, successor := n.admitOwnerAndSuccessor()
		n.end(owner)
		n.start(successor, "app")
		mentions(t, n.awaitEventOn("Pod", "successor", v1alpha1.ReasonVolumeHidden), `"v0" at /pages;`)
	})
}

// admitOwnerAndSuccessor runs a pod with a claim, and admits another that waits for it and has a hidden volume.
func (n *node) admitOwnerAndSuccessor() (owner, successor *fakenode.Pod) {
	n.t.Helper()
	n.createHugepageClaim(v1alpha1.HugepagesSharingContainer)
	owner, _ = n.run(pod("owner", container("app", "app")))
	successor = n.admit(n.schedule(withVolumesAt(pod("successor", container("app", "app")), "/pages", "/pages/x")))
	n.awaitReport("app", "main", func(r report) bool { return r.Owner == "owner" })
	return owner, successor
}

func TestSidecarThatSharesAHugepageVolumeIsOnTheClaimsNUMANode(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	object := pod("dpdk", limited(container("app"), "2", "256Mi"), limited(container("dump"), "500m", "128Mi"))
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumHugePages}}
	object.Spec.Volumes = []corev1.Volume{{Name: "huge", VolumeSource: source}}
	for i := range object.Spec.Containers {
		c := &object.Spec.Containers[i]
		c.VolumeMounts = []corev1.VolumeMount{{Name: "huge", MountPath: "/dev/hugepages"}}
		c.Resources.Limits["hugepages-2Mi"] = resource.MustParse("8Mi")
	}
	p := n.admitConverted(object, convert.Options{})
	app, dump := n.start(p, "app"), n.start(p, "dump")

	equal(t, "number of NUMA nodes", app.FirstMems.Len(), 1)
	equal(t, "the sidecar's NUMA nodes", dump.FirstMems, app.FirstMems)
	equal(t, "the sidecar's CPUs", dump.FirstCPUs, allCPUs.Minus(app.FirstCPUs))
	must(t, has(dump, files{"cpu.max": "50000", "memory.max": fmt.Sprint(128 << 20)})())
	must(t, has(dump, hugetlb(16))())
}
