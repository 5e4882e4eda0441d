package integration

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// podOfFive has 5 CPUs and containers with CPUs of their own, or "" for none.
func podOfFive(own ...string) *corev1.Pod {
	object := pod("five")
	for i, cpus := range own {
		c := container(fmt.Sprint("c", i))
		if cpus != "" {
			c = limited(c, cpus, "256Mi")
		}
		object.Spec.Containers = append(object.Spec.Containers, c)
	}
	budget := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("5"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	object.Spec.Resources = &corev1.ResourceRequirements{Requests: budget, Limits: budget}
	return object
}

// admitConverted converts a Guaranteed pod, and takes it through the scheduler.
func (n *node) admitConverted(object *corev1.Pod, options convert.Options) *fakenode.Pod {
	n.t.Helper()
	result, err := convert.Pod(corev1.PodTemplateSpec{ObjectMeta: object.ObjectMeta, Spec: object.Spec}, options)
	must(n.t, err)
	_, err = n.cluster.Client.ResourceV1().ResourceClaimTemplates(n.Name).Create(n.t.Context(), result.Template, metav1.CreateOptions{})
	must(n.t, err)
	bound := n.schedule(&corev1.Pod{ObjectMeta: result.Pod.ObjectMeta, Spec: result.Pod.Spec})
	equal(n.t, "QoS class", bound.Status.QOSClass, corev1.PodQOSGuaranteed)

	again, err := convert.Pod(corev1.PodTemplateSpec{ObjectMeta: bound.ObjectMeta, Spec: bound.Spec}, options)
	must(n.t, err)
	equal(n.t, "the stored pod counts as converted", again.Template == nil, true)
	return n.admit(bound)
}

// checkCountedOnce wants exactly cpus to be taken, beside the daemon's request.
func (n *node) checkCountedOnce(cpus int64) {
	n.t.Helper()
	left := 1000 * (int64(allCPUs.Len()) - cpus)
	eventually(n.t, func() error {
		selector := "spec.nodeName=" + n.Name + ",metadata.namespace!=" + n.Name
		pods, err := n.cluster.Client.CoreV1().Pods("").List(n.t.Context(), metav1.ListOptions{FieldSelector: selector})
		if err != nil || len(pods.Items) == 0 {
			return errors.Join(err, errors.New("the daemon's pod is not on the node"))
		}
		for _, p := range pods.Items {
			left -= p.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
		return nil
	})
	n.schedule(pod("rest", limited(container("app"), fmt.Sprintf("%dm", left), "64Mi")))
	n.createPod(pod("excess", limited(container("app"), "1m", "64Mi")))
	n.awaitScheduler("excess", corev1.ConditionFalse)
}

func TestConvertedPods(t *testing.T) {
	t.Parallel()
	t.Run("without the mapping", func(t *testing.T) {
		t.Parallel()
		checkConvertedPods(t, convert.Options{}, startNode)
	})
	t.Run("for server-side apply", func(t *testing.T) {
		t.Parallel()
		checkConvertedPods(t, convert.Options{ServerSide: true}, startNode)
	})
	t.Run("with the mapping", func(t *testing.T) {
		t.Parallel()
		needsKubernetes(t, 37, "nodeAllocatableMapping")
		cluster := privateCluster(t, map[string]bool{mappingGate: true})
		checkConvertedPods(t, convert.Options{NodeAllocatableMapping: true}, func(t *testing.T) *node {
			n := newNode(t, cluster, fakenode.Options{Config: nodeConfig(mappingOn)})
			n.declareMapping()
			return n.up()
		})
	})
}

func checkConvertedPods(t *testing.T, options convert.Options, start func(*testing.T) *node) {
	for _, test := range []struct {
		name string
		own  []string
		want []int
	}{
		{"3, 1 and 1 are disjoint", []string{"3", "1", "1"}, []int{3, 1, 1}},
		{"3, and two share 2", []string{"3", "", ""}, []int{3, 2, 2}},
		{"all share 5", []string{"", "", ""}, []int{5, 5, 5}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := start(t)
			p := n.admitConverted(podOfFive(test.own...), options)
			var all mask.Set
			var started []*fakenode.Container
			for i, cpus := range test.want {
				c := n.start(p, fmt.Sprint("c", i))
				equal(t, "CPUs of "+c.Name, c.FirstCPUs.Len(), cpus)
				for j, other := range started {
					if test.own[i] == "" && test.own[j] == "" {
						equal(t, "shared CPUs", c.FirstCPUs, other.FirstCPUs)
					} else {
						disjoint(t, c.Name+" and "+other.Name, c.FirstCPUs, other.FirstCPUs)
					}
				}
				started, all = append(started, c), all.Union(c.FirstCPUs)
				equal(t, "NUMA node of the memory of "+c.Name, c.Env("DRANUMA_MEMS"), "0")
			}
			equal(t, "CPUs outside the NUMA node", all.Minus(n.cpusOf(0)).Len(), 0)
			n.checkCountedOnce(5)
		})
	}

	t.Run("3 and 2 leave nothing for a third", func(t *testing.T) {
		_, err := convert.Pod(corev1.PodTemplateSpec{Spec: podOfFive("3", "2", "").Spec}, options)
		refused(t, err, `nothing is left for container "c2"`)
	})

	t.Run("a sharer keeps its limits", func(t *testing.T) {
		t.Parallel()
		n := start(t)
		p := n.admitConverted(podOfFive("3", "500m", ""), options)
		must(t, has(n.start(p, "c0"), files{"cpu.max": "max", "memory.max": fmt.Sprint(256 << 20)})())
		must(t, has(n.start(p, "c1"), files{"cpu.max": "50000", "memory.max": fmt.Sprint(256 << 20)})())
	})

	t.Run("each container can use all of the hugepages", func(t *testing.T) {
		t.Parallel()
		n, object := start(t), podOfFive("3", "")
		object.Spec.Resources.Limits["hugepages-2Mi"] = resource.MustParse("8Mi")
		p := n.admitConverted(object, options)
		must(t, has(n.start(p, "c0"), hugetlb(8))())
		must(t, has(n.start(p, "c1"), hugetlb(8))())
	})

	t.Run("without pod-level resources, only whole CPUs are claimed", func(t *testing.T) {
		t.Parallel()
		n := start(t)
		p := n.admitConverted(podWithInit("static",
			[]corev1.Container{limited(container("fetch"), "2500m", "1Gi"), limited(container("init"), "2", "1Gi")},
			limited(container("app"), "2", "1G"), limited(container("logs"), "500m", "64Mi"), limited(container("metrics"), "500m", "64Mi")), options)
		borrowed := n.start(p, "init").FirstCPUs
		must(t, p.Exit(t.Context(), "init"))
		equal(t, "number of CPUs of init", borrowed.Len(), 2)
		equal(t, "CPUs of app", n.start(p, "app").FirstCPUs, borrowed)
		equal(t, "CPUs of logs", n.start(p, "logs").FirstCPUs, allCPUs.Minus(borrowed))
		n.checkCountedOnce(3)
	})
}
