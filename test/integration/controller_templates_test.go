package integration

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func (c *controlled) testDeployment(t *testing.T) {
	n := newNode(t, c.Cluster, fakenode.Options{}).up()
	model := alignedPod("", "2")
	model.Spec.Containers = append(model.Spec.Containers, container("helper"))
	budget := limited(container(""), "3", "512Mi").Resources.Limits
	model.Spec.Resources = &corev1.ResourceRequirements{Requests: budget, Limits: budget}
	model.Annotations = map[string]string{v1alpha1.AnnotationConfig: "threads: Spread"}
	model.Spec.NodeSelector = map[string]string{corev1.LabelHostname: n.Name}
	_, err := c.Client.AppsV1().Deployments(n.Name).Create(t.Context(), &appsv1.Deployment{
		Name: "web",
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(2)),
			Selector: &metav1.LabelSelector{MatchLabels: model.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: model.ObjectMeta, Spec: model.Spec},
		},
	}, metav1.CreateOptions{})
	must(t, err)

	var pods *corev1.PodList
	eventually(t, func() (err error) {
		if pods, err = c.Client.CoreV1().Pods(n.Name).List(t.Context(), metav1.ListOptions{}); err == nil && len(pods.Items) != 2 {
			return fmt.Errorf("there are %d pods, want 2", len(pods.Items))
		}
		return err
	})
	template := n.awaitTemplates(1)[0]
	for _, replica := range pods.Items {
		equal(t, "template", *replica.Spec.ResourceClaims[0].ResourceClaimTemplateName, template.Name)
		running := n.admit(n.awaitScheduler(replica.Name, corev1.ConditionTrue))
		equal(t, "the app's CPUs", n.start(running, "app").FirstCPUs.Len(), 2)
		equal(t, "the helper's CPUs", n.start(running, "helper").FirstCPUs.Len(), 1)
	}

	_, err = c.Kubectl(t.Context(), "scale", "--namespace", n.Name, "deployment/web", "--replicas=0")
	must(t, err)
	n.awaitTemplates(0)
}

func (c *controlled) testRestoration(t *testing.T) {
	n := newNode(t, c.Cluster, fakenode.Options{})
	n.createPod(alignedPod("waiting", "2"))
	first := n.awaitTemplates(1)[0]
	must(t, c.Client.ResourceV1().ResourceClaimTemplates(n.Name).Delete(t.Context(), first.Name, metav1.DeleteOptions{}))
	restored := n.awaitTemplates(1)[0]
	equal(t, "name", restored.Name, first.Name)
	equal(t, "a new object", restored.UID != first.UID, true)
	equal(t, "spec", restored.Spec.String(), first.Spec.String())
	n.up().awaitScheduler("waiting", corev1.ConditionTrue)
}

func (c *controlled) testNoTraces(t *testing.T) {
	n := newNode(t, c.Cluster, fakenode.Options{})
	pods := c.Client.CoreV1().Pods(n.Name)
	admitted, err := pods.Create(t.Context(), alignedPod("trial", "2"), dryRun)
	must(t, err)
	equal(t, "claims", len(admitted.Spec.ResourceClaims), 1)

	bound := alignedPod("bound", "2")
	bound.Spec.NodeName = n.Name
	_, err = pods.Create(t.Context(), bound, metav1.CreateOptions{})
	refused(t, err, "cannot be aligned", "spec.nodeName")

	n.createClaim("own", request("main", amounts{"cpu": "2"}))
	twice := alignedPod("twice", "2")
	twice.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "own", ResourceClaimName: new("own")}}
	_, err = pods.Create(t.Context(), twice, metav1.CreateOptions{})
	refused(t, err, "remove that claim, or the label")
	equal(t, "templates", len(n.listTemplates()), 0)
}

// testWarnings has kubectl turn warnings into an error, which holds their text.
func (c *controlled) testWarnings(t *testing.T) {
	n := newNode(t, c.Cluster, fakenode.Options{})
	n.createClaim("rival", requestFrom("dra.cpu", "cpu"))
	create := func(label, fields string) error {
		text := fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: trial, labels: {dra.numa/align: "%s"}}, spec: {%s}}`, label, fields)
		_, err := c.Kubectl(t.Context(), "create", "--dry-run=server", "--warnings-as-errors", "--namespace", n.Name, "-f", save(t, t.TempDir(), "pod.yaml", text))
		return err
	}
	must(t, create("true", twoSets))
	must(t, create("false", twoSets))
	refused(t, create("True", twoSets), `the value "True"`)
	refused(t, create("true", `hostUsers: false, nodeSelector: {cpumanager: "true"}, resourceClaims: [{name: rival, resourceClaimName: rival}],
containers: [{name: a, image: app, resources: {limits: {cpu: 1, memory: 1Gi, hugepages-2Mi: 2Mi, example.com/vf: 1}}}]`),
		"example.com/vf", "user namespace", "static CPU policy", "claim them twice")
}

func (c *controlled) testCleanup(t *testing.T) {
	n := newNode(t, c.Cluster, fakenode.Options{})
	object := alignedPod("web", "2")
	printed, err := convert.Pod(corev1.PodTemplateSpec{ObjectMeta: object.ObjectMeta, Spec: object.Spec}, convert.Options{})
	must(t, err)
	templates := c.Client.ResourceV1().ResourceClaimTemplates(n.Name)
	_, err = templates.Create(t.Context(), printed.Template, metav1.CreateOptions{})
	must(t, err)

	// A pod that was converted beforehand uses the printed template as it is.
	printed.Pod.Name = "converted"
	n.createPod(&corev1.Pod{ObjectMeta: printed.Pod.ObjectMeta, Spec: printed.Pod.Spec})
	equal(t, "templates", len(n.listTemplates()), 1)
	n.deletePod("converted")

	n.createPod(object)
	n.awaitTemplates(2)
	n.deletePod(object.Name)
	left := n.awaitTemplates(1)[0]
	equal(t, "the remaining template", left.Name, printed.Template.Name)
	equal(t, "its annotations", len(left.Annotations), 0)
}
