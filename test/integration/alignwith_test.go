package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const gpuDriver = "gpu.example.com"

// The subtests run one at a time, because the example's pod selects no node.
func TestAlignWith(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	c := installController(t)
	c.start(t, c.service)
	eventually(t, c.converts(t))
	_, err := c.Client.ResourceV1().DeviceClasses().Create(t.Context(), classOfDriver(gpuDriver), metav1.CreateOptions{})
	must(t, err)

	t.Run("100 labelled pods get CPUs, memory and a GPU on one NUMA node", c.testManyGPUs)
	t.Run("the example", c.testGPUExample)
	t.Run("a deleted template comes back with its GPU, and a forged one does not", c.testAlignedRestoration)
	t.Run("a device plugin's resource", c.testDevicePlugin)
}

func (n *node) createTemplate(name string, requests ...resourceapi.DeviceRequest) {
	n.t.Helper()
	template := &resourceapi.ResourceClaimTemplate{Name: name}
	template.Spec.Spec.Devices.Requests = requests
	_, err := n.cluster.Client.ResourceV1().ResourceClaimTemplates(n.Name).Create(n.t.Context(), template, metav1.CreateOptions{})
	must(n.t, err)
}

// gpuPod returns a labelled pod with a claim from the template "one-gpu".
func gpuPod(name, cpus, alignWith string) *corev1.Pod {
	object := alignedPod(name, cpus)
	object.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("one-gpu")}}
	object.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
	if alignWith != "" {
		object.Annotations = map[string]string{v1alpha1.AnnotationAlignWith: alignWith}
	}
	return object
}

func (c *controlled) testManyGPUs(t *testing.T) {
	const pods = 100
	n := newNode(t, c.Cluster, fakenode.Options{Machine: &synthetic.Spec{Sockets: 2, NUMANodesPerSocket: 2, Cores: 64, Threads: 2, Memory: 64 << 30}}).up()
	// The first NUMA node has no GPU, and the GPUs are listed from the last one down, so no pod is aligned by chance.
	numaNodes := slices.Concat(slices.Repeat([]int64{3}, 30), slices.Repeat([]int64{2}, 50), slices.Repeat([]int64{1}, 20))
	n.createTemplate("one-gpu", n.addDevices("gpu", numaNodes...))
	for i := range pods {
		n.createPod(gpuPod(fmt.Sprint("trainer", i), "1", "gpu"))
	}
	for i := range pods {
		bound := n.awaitScheduler(fmt.Sprint("trainer", i), corev1.ConditionTrue)
		equal(t, "claims of "+bound.Name, len(bound.Spec.ResourceClaims), 1)
		got := map[string]string{}
		for _, result := range n.claim(*bound.Status.ResourceClaimStatuses[0].ResourceClaimName).Status.Allocation.Devices.Results {
			got[result.Request], _, _ = strings.Cut(result.Device, "-")
		}
		id := strings.TrimPrefix(got["gpu"], "gpu")
		equal(t, "devices of "+bound.Name, fmt.Sprint(got), fmt.Sprintf("map[cpu-app:numa%s gpu:gpu%[1]s memory:numa%[1]s]", id))
		if i%25 == 0 {
			app := n.start(n.admit(bound), "app")
			equal(t, "NUMA node of the memory", app.FirstMems.String(), id)
			equal(t, "CPUs on that NUMA node", app.FirstCPUs.Intersect(n.cpusOf(app.FirstMems.First())).Len(), 1)
		}
	}
	n.createPod(gpuPod("excess", "1", "gpu"))
	n.awaitScheduler("excess", corev1.ConditionFalse)
	n.deletePod("excess")
}

func (c *controlled) testGPUExample(t *testing.T) {
	example := filepath.Join(programs.Root(), "demo", "examples", labelledGPUExample, "trainer.yaml")
	for _, byHand := range []bool{false, true} {
		t.Run(fmt.Sprint("convert ", byHand), func(t *testing.T) {
			n, file := newNode(t, c.Cluster, fakenode.Options{}).up(), example
			n.addDevices("gpu", 1)
			if byHand {
				file = filepath.Join(t.TempDir(), "converted.yaml")
				must(t, os.WriteFile(file, []byte(n.runPlugin("kubectl-numa", "convert", "-f", example).stdout), 0o600))
			}
			must(t, c.Apply(t.Context(), n.Name, file))
			bound := n.awaitScheduler(labelledGPUExample, corev1.ConditionTrue)
			app := n.start(n.admit(bound), "app")
			equal(t, "CPUs beside the GPU", app.FirstCPUs.Intersect(n.cpusOf(1)).Len(), 2)
			equal(t, "NUMA node of the memory", app.FirstMems.String(), "1")
			equal(t, "templates", len(n.listTemplates()), 2)
			r := n.awaitReport(*bound.Status.ResourceClaimStatuses[0].ResourceClaimName, "memory", func(r report) bool { return r.Owner != "" })
			equal(t, "warnings", len(r.Warnings), 0)
		})
	}
}

func (c *controlled) testAlignedRestoration(t *testing.T) {
	n := newNode(t, c.Cluster, fakenode.Options{})
	gpu, templates := n.addDevices("gpu", 0), c.Client.ResourceV1().ResourceClaimTemplates(n.Name)
	_, err := c.Client.CoreV1().Pods(n.Name).Create(t.Context(), gpuPod("early", "1", "gpu"), dryRun)
	refused(t, err, `ResourceClaimTemplate "one-gpu" is missing`)

	n.createTemplate("one-gpu", gpu)
	n.createPod(gpuPod("waiting", "1", "gpu"))
	first := n.awaitTemplates(2)[0]
	must(t, templates.Delete(t.Context(), first.Name, metav1.DeleteOptions{}))
	equal(t, "the restored spec", n.awaitTemplates(2)[0].Spec.String(), first.Spec.String())

	// Once the namespace's template no longer asks for that GPU, the pod's annotation alone does not get it.
	must(t, templates.Delete(t.Context(), "one-gpu", metav1.DeleteOptions{}))
	gpu.Exactly.Count = 2
	n.createTemplate("one-gpu", gpu)
	must(t, templates.Delete(t.Context(), first.Name, metav1.DeleteOptions{}))
	n.createPod(alignedPod("later", "2"))
	n.deletePod("later")
	equal(t, "the template that is left", n.awaitTemplates(1)[0].Name, "one-gpu")
}

// warningsFunc receives the API server's warnings.
type warningsFunc func(text string)

func (f warningsFunc) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	f(text)
}

// admissionWarnings returns what the API server would tell the author of a pod.
func (n *node) admissionWarnings(object *corev1.Pod) (all string) {
	n.t.Helper()
	config := rest.CopyConfig(n.cluster.Config)
	config.WarningHandlerWithContext = warningsFunc(func(text string) { all += text + "\n" })
	client, err := kubernetes.NewForConfig(config)
	must(n.t, err)
	_, err = client.CoreV1().Pods(n.Name).Create(n.t.Context(), object, dryRun)
	must(n.t, err)
	return all
}

func (c *controlled) testDevicePlugin(t *testing.T) {
	const right, both, unplaced = "example.com/sriov_right", "example.com/vf", "example.com/tun"
	n := newNode(t, c.Cluster, fakenode.Options{}).up()
	must(t, n.ServePodResources(t.Context(), fakenode.PluginDevices{right: {1, 1, 1}, both: {1, 0}, unplaced: {-1}}))
	podWith := func(name, resourceName string, aligned bool) *corev1.Pod {
		object := alignedPod(name, "1")
		object.Spec.Containers[0].Resources.Limits[corev1.ResourceName(resourceName)] = resource.MustParse("1")
		if aligned {
			object.Annotations = map[string]string{v1alpha1.AnnotationAlignWith: resourceName}
		}
		return object
	}
	run := func(object *corev1.Pod) (numaNode, claim string) {
		p, app := n.run(object)
		return app.FirstMems.String(), p.Claims[v1alpha1.PodClaimName].Name
	}
	isChecked := func(r report) bool { return r.Owner != "" }

	numaNode, claim := run(podWith("aligned", right, true))
	equal(t, "the NUMA node of the aligned pod", numaNode, "1")
	equal(t, "its warnings", len(n.awaitReport(claim, "memory", isChecked).Warnings), 0)
	var counts []int64
	for _, device := range n.devices() {
		for _, name := range []string{right, both, unplaced} {
			counts = append(counts, ptr.Deref(device.Attributes[resourceapi.QualifiedName(offer.ResourceAttribute(name))].IntValue, -1))
		}
	}
	equal(t, "the attributes of both devices", fmt.Sprint(counts), "[-1 2 0 1 2 0]")

	for name, object := range map[string]*corev1.Pod{right: podWith("plain", right, false), both: podWith("unlucky", both, true)} {
		numaNode, claim = run(object)
		equal(t, "the NUMA node of "+object.Name, numaNode, "0")
		mentions(t, n.awaitEventOn("Pod", object.Name, v1alpha1.ReasonDeviceNotAligned), name+` "device0" is on NUMA node 1, not 0`)
		n.awaitReport(claim, "memory", func(r report) bool { return r.degraded() && r.warnsOnly(v1alpha1.ReasonDeviceNotAligned) })
	}
	_, claim = run(podWith("anywhere", unplaced, true))
	equal(t, "warnings for a device without a NUMA node", len(n.awaitReport(claim, "memory", isChecked).Warnings), 0)

	eventually(t, func() error {
		if warnings := n.admissionWarnings(podWith("trial", right, true)); warnings != "" {
			return fmt.Errorf("a resource on one NUMA node has the warnings %q", warnings)
		}
		return nil
	})
	mentions(t, n.admissionWarnings(podWith("trial", both, true)), "on node "+n.Name+", several NUMA nodes", "a resource name of their own")
	mentions(t, n.admissionWarnings(podWith("trial", unplaced, true)), "reports no NUMA nodes for "+unplaced)
	mentions(t, n.admissionWarnings(podWith("trial", "example.com/absent", true)), "stays Pending")
	mentions(t, n.explainRefused(podWith("absent", "example.com/absent", true)), "no device plugin has healthy devices")

	urgent := alignedPod("urgent", "1")
	urgent.Spec.PriorityClassName = n.createPriorityClass(1000)
	mentions(t, n.admissionWarnings(urgent), "preempts no pod")
}

func TestDevicesAreComparedOnceTheKubeletAnswers(t *testing.T) {
	t.Parallel()
	const vf = "example.com/vf"
	n := startNode(t)
	must(t, n.UpdateStatus(t.Context(), func(status *corev1.NodeStatus) {
		status.Capacity[vf], status.Allocatable[vf] = resource.MustParse("1"), resource.MustParse("1")
	}))
	n.awaitNodeWarning(v1alpha1.ReasonOfferAdjusted, "pod-resources/kubelet.sock")
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	n.createClaim("gpu", n.addDevices("gpu", 1))
	app := limited(container("app", "app", "gpu"), "2", "1Gi")
	app.Resources.Limits[vf] = resource.MustParse("1")
	n.run(pod("app", app))
	n.awaitReport("app", "main", func(r report) bool { return r.warns(v1alpha1.ReasonDeviceNotAligned, gpuDriver) })

	must(t, n.ServePodResources(t.Context(), fakenode.PluginDevices{vf: {1}}))
	n.awaitReport("app", "main", func(r report) bool { return r.warns(v1alpha1.ReasonDeviceNotAligned, gpuDriver, vf) })
	metrics, err := n.Daemon.Get(t.Context(), "/metrics")
	must(t, err)
	mentions(t, metrics, "\ndranuma_status_errors_total 0\n")
}

func TestGPUOnAnotherNUMANodeIsReported(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	// The scheduler takes the first GPU first.
	gpu := n.addDevices("gpu", 1, 0)
	for _, test := range []struct{ name, want string }{{"far", gpuDriver + "/gpu1 is on NUMA node 1, not 0"}, {"near", ""}} {
		n.createClaim(test.name, request("main", amounts{"cpu": "2", "memory": "1Gi"}))
		n.createClaim(test.name+"-gpu", gpu)
		n.run(pod(test.name, limited(container("app", test.name, test.name+"-gpu"), "2", "1Gi")))
		r := n.awaitReport(test.name, "main", func(r report) bool { return r.Owner != "" })
		equal(t, test.name+" has the warning", r.warns(v1alpha1.ReasonDeviceNotAligned, test.want), test.want != "")
	}
	n.awaitExplanation(0, "far", "DeviceNotAligned: ", v1alpha1.AnnotationAlignWith)
}
