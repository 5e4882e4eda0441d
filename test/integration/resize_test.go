package integration

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func needsResize(t *testing.T) {
	t.Helper()
	needsKubernetes(t, 37, "resizing a pod in which a container names a claim")
}

// resize gives a pod's first container other requests and limits, in place.
func (n *node) resize(p *fakenode.Pod, amounts string) {
	n.t.Helper()
	patch := `{"spec": {"containers": [{"name": "` + p.Object.Spec.Containers[0].Name + `", "resources": {"requests": ` + amounts + `, "limits": ` + amounts + `}}]}}`
	resized, err := n.cluster.Client.CoreV1().Pods(n.Name).Patch(n.t.Context(), p.Object.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "resize")
	must(n.t, err)
	must(n.t, p.Resize(n.t.Context(), resized))
}

func TestResizeKeepsThePlacementAndReportsAMismatch(t *testing.T) {
	t.Parallel()
	needsResize(t)
	n := startNode(t)
	n.createClaim("db", request("main", amounts{"cpu": "2", "memory": "256Mi", "hugepages2Mi": "8Mi"}))
	p, app := n.run(pod("db", limited(container("app", "db"), "2", "256Mi")))
	n.awaitReport("db", "main", func(r report) bool { return r.Owner == "db" })

	n.resize(p, `{"cpu": "3"}`)
	mentions(t, n.awaitWarning("db", v1alpha1.ReasonClaimMismatch), `"app" asks for 3 CPUs but is pinned to 2`)
	must(t, runsOn(app, app.FirstCPUs)())
	must(t, has(app, files{"cpu.max": "max"})())
	eventually(t, has(p.Cgroup, files{"cpu.max": "max"}))
	eventually(t, has(p.Cgroup, hugetlb(8)))

	n.resize(p, `{"cpu": "2", "memory": "128Mi"}`)
	mentions(t, n.awaitEvent("db", v1alpha1.ReasonUnaccounted), "memory: 256Mi")
	n.awaitReport("db", "main", func(r report) bool { return !r.warns(v1alpha1.ReasonClaimMismatch) })
	must(t, has(app, files{"memory.max": "134217728"})())
}

func TestContainerWithoutAClaimIsResized(t *testing.T) {
	t.Parallel()
	needsResize(t)
	n := startNode(t)
	for name, claimed := range map[string]amounts{"memory": {"memory": "64Mi"}, "pages": {"hugepages2Mi": "8Mi"}, "cpus": {"cpu": "2"}} {
		n.createClaim(name, request("main", claimed))
		p := n.admit(n.schedule(pod(name, limited(container("plain"), "500m", "64Mi"), limited(container("app", name), "2", "64Mi"))))
		n.start(p, "app")
		plain := n.start(p, "plain")

		n.resize(p, `{"cpu": "750m", "memory": "128Mi"}`)
		must(t, has(plain, files{"cpu.max": "75000", "memory.max": fmt.Sprint(128 << 20)})())
	}
}

func TestLiftedPodQuotaLeavesEveryOtherContainerItsCap(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaimFor("db", resourceapi.DeviceClaim{
		Requests: []resourceapi.DeviceRequest{request("own", amounts{"cpu": "2"}), request("shared", amounts{"cpu": "2"})},
		Config: []resourceapi.DeviceClaimConfiguration{
			claimConfig(`"cpuLimit": "Keep", "containerLimits": {"capped": {"cpu": "250m", "memory": "32Mi"}}`, "shared"),
		},
	})
	p, app := n.run(pod("db", limited(container("app", "db/own"), "2", "64Mi"), limited(container("sharer", "db/shared"), "500m", "64Mi"),
		limited(container("capped", "db/shared"), "1", "64Mi"), limited(container("plain"), "100m", "64Mi")))
	// The kubelet gives an ephemeral container no limit of its own.
	p.Object.Spec.Containers = append(p.Object.Spec.Containers, container("debugger"))

	must(t, has(app, files{"cpu.max": "max"})())
	must(t, has(p.Cgroup, files{"cpu.max": "max"})())
	for name, want := range map[string]files{
		"sharer":   {"cpu.max": "50000", "memory.max": "67108864"},
		"capped":   {"cpu.max": "25000", "memory.max": "33554432"},
		"plain":    {"cpu.max": "10000"},
		"debugger": {"cpu.max": "360000"},
	} {
		must(t, has(n.start(p, name), want)())
	}
	n.Daemon.Kill()
	must(t, has(n.restart(p, "capped"), files{"cpu.max": "25000", "memory.max": "33554432"})())
}

func TestClaimThatNoContainerNamesIsReported(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("idle", request("main", amounts{"cpu": "2"}))
	object := pod("idle", limited(container("app"), "2", "64Mi"))
	object.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "numa", ResourceClaimName: new("idle")}}
	n.run(object)
	mentions(t, n.awaitWarning("idle", v1alpha1.ReasonClaimUnused), "no container of pod idle", "{name: numa}")
}

func TestBestEffortHolderIsToldWhatToRequest(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.runHolder("free", amounts{"cpu": "2", "memory": "1Gi"})
	mentions(t, n.awaitWarning("free", v1alpha1.ReasonUnaccounted), "BestEffort", "{cpu: 2, memory: 1Gi}")
}
