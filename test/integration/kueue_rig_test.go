package integration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// These names are those of Kueue's own manifests.
const (
	kueueNamespace = "kueue-system"
	kueueService   = "kueue-webhook-service"
	kueueSecret    = "kueue-webhook-server-cert"
	kueueUser      = "system:serviceaccount:" + kueueNamespace + ":kueue-controller-manager"
)

// kueueCluster is a cluster with our controller, and with the CRDs, webhooks and rights of the pinned Kueue.
type kueueCluster struct {
	*controlled
	// source is Kueue's directory in the module cache.
	source      string
	webhookPort int
	// log is the log file of the Kueue that runs.
	log string
}

func installKueue(t *testing.T) *kueueCluster {
	t.Helper()
	c := &kueueCluster{controlled: installController(t)}
	c.start(t, c.service)
	eventually(t, c.converts(t))

	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", "sigs.k8s.io/kueue")
	download.Dir = filepath.Join(programs.Root(), "test", "tools", "kueue")
	output, err := process.Output(download)
	must(t, err)
	var module struct{ Dir string }
	must(t, yaml.Unmarshal([]byte(output), &module))
	ports, err := process.FreePorts(1)
	must(t, err)
	c.source, c.webhookPort = module.Dir, ports[0]

	// Kueue runs as a process, so its Deployment, Services and visibility API are left out.
	rendered, err := c.Kubectl(t.Context(), "kustomize", filepath.Join(c.source, "config", "default"))
	must(t, err)
	needsPod := regexp.MustCompile(`(?m)^kind: (Deployment|Service|APIService)$`)
	reference := regexp.MustCompile(`(?m)^( +)name: ` + kueueService + `$`)
	var objects []string
	for object := range strings.SplitSeq(rendered, "\n---\n") {
		if !needsPod.MatchString(object) {
			objects = append(objects, reference.ReplaceAllString(object, fmt.Sprintf("${0}\n${1}port: %d", c.webhookPort)))
		}
	}
	must(t, c.create(t, strings.Join(objects, "\n---\n")))
	_, err = c.Client.CoreV1().Services(kueueNamespace).Create(t.Context(), &corev1.Service{
		Name: kueueService,
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "127.0.0.1"},
	}, metav1.CreateOptions{})
	must(t, err)
	return c
}

func (c *kueueCluster) create(t *testing.T, manifest string, args ...string) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	must(t, os.WriteFile(path, []byte(manifest), 0o600))
	_, err := c.Kubectl(t.Context(), append([]string{"create", "--filename", path}, args...)...)
	return err
}

// runKueue runs Kueue until the test ends. The top-level fields in settings, which is YAML, replace those of the
// configuration that Kueue ships.
func (c *kueueCluster) runKueue(t *testing.T, settings string) {
	t.Helper()
	program, err := programs.Path(t.Context(), "kueue")
	must(t, err)
	dir, err := os.MkdirTemp(workDir, "kueue")
	must(t, err)
	kubeconfig, err := c.KubeconfigFor(c.Config.Host, kueueUser)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), kubeconfig, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "config.yaml"), c.configuration(t, settings, dir), 0o600))

	cmd := exec.Command(program, "--config="+filepath.Join(dir, "config.yaml"), "--zap-log-level=2")
	cmd.Env = []string{"KUBECONFIG=" + filepath.Join(dir, "kubeconfig")}
	kueue, err := process.Start(cmd, filepath.Join(dir, "kueue.log"))
	must(t, err)
	c.log = kueue.Log
	t.Cleanup(func() {
		kueue.Kill()
		if t.Failed() {
			t.Logf("the end of %s:\n%s", kueue.Log, kueue.Tail())
		}
	})

	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	must(t, kueue.Await(ctx, func(ctx context.Context) error { return c.mountCertificate(ctx, dir) }))
	must(t, kueue.Await(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, pod("trial", container("app")), dryRun)
		return err // The API server admits no pod until Kueue's webhooks answer.
	}))
}

// configuration returns a configuration file in which Kueue's only listener is the webhooks', on loopback.
func (c *kueueCluster) configuration(t *testing.T, settings, certDir string) []byte {
	t.Helper()
	shipped, err := os.ReadFile(filepath.Join(c.source, "config", "components", "manager", "controller_manager_config.yaml"))
	must(t, err)
	var config, changes map[string]any
	must(t, yaml.Unmarshal(shipped, &config))
	must(t, yaml.Unmarshal([]byte(settings), &changes))
	maps.Copy(config, changes)

	gates := map[string]any{"VisibilityOnDemand": false}
	if wanted, ok := config["featureGates"].(map[string]any); ok {
		maps.Copy(gates, wanted)
	}
	maps.Copy(config, map[string]any{
		"namespace":      kueueNamespace,
		"featureGates":   gates,
		"health":         map[string]any{"healthProbeBindAddress": "0"},
		"metrics":        map[string]any{"bindAddress": "0"},
		"webhook":        map[string]any{"host": "127.0.0.1", "port": c.webhookPort, "certDir": certDir},
		"leaderElection": map[string]any{"leaderElect": false},
	})
	file, err := yaml.Marshal(config)
	must(t, err)
	return file
}

// mountCertificate copies the certificate that Kueue has issued to itself into dir, as the kubelet would.
func (c *kueueCluster) mountCertificate(ctx context.Context, dir string) error {
	secret, err := c.Client.CoreV1().Secrets(kueueNamespace).Get(ctx, kueueSecret, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(secret.Data[corev1.TLSCertKey]) == 0 {
		return errors.New("the Secret has no certificate yet")
	}
	// Kueue goes on as soon as the certificate's file exists, so the key comes first.
	return errors.Join(
		os.WriteFile(filepath.Join(dir, corev1.TLSPrivateKeyKey), secret.Data[corev1.TLSPrivateKeyKey], 0o600),
		os.WriteFile(filepath.Join(dir, corev1.TLSCertKey), secret.Data[corev1.TLSCertKey], 0o600),
	)
}

// kueuePageBlock returns the first block of YAML in the manual's page on Kueue that holds word.
func kueuePageBlock(t *testing.T, word string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(programs.Root(), "docs", "user", "tasks", "kueue.md"))
	must(t, err)
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], word) {
			return block[1]
		}
	}
	t.Fatalf("kueue.md has no block of YAML with %q", word)
	return ""
}

// queue is a node with the page's queues and flavor to itself. The quota is the node's 14 CPUs, of which
// one NUMA node offers 6 and the other 8.
type queue struct {
	*node
	kueue *kueueCluster
	// example is the page's Job, which has not been created.
	example *batchv1.Job
}

func (c *kueueCluster) newQueue(t *testing.T) *queue {
	t.Helper()
	q := &queue{node: newNode(t, c.Cluster, fakenode.Options{}).up(), kueue: c}
	_, err := c.Kubectl(t.Context(), "label", "node", q.Name, "example.com/pool="+q.Name)
	must(t, err)
	objects := strings.Split(strings.ReplaceAll(kueuePageBlock(t, "kind: ClusterQueue"), "pinned", q.Name), "---\n")
	last := len(objects) - 1
	must(t, c.create(t, strings.Join(objects[:last], "---\n"), "--namespace", q.Name))
	must(t, yaml.UnmarshalStrict([]byte(objects[last]), &q.example))
	// A later Kueue, with other settings, would take up the Jobs that are left.
	t.Cleanup(func() {
		options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		must(t, c.Client.BatchV1().Jobs(q.Name).DeleteCollection(context.Background(), options, metav1.ListOptions{}))
	})
	return q
}

// job returns the page's Job with another name and size.
func (q *queue) job(name string, pods int32, cpus string) *batchv1.Job {
	job := q.example.DeepCopy()
	job.Name, job.Spec.Parallelism = name, &pods
	job.Spec.Template.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse(cpus)
	return job
}

// withTemplate gives a Job a hand-written claim in place of the label.
func (q *queue) withTemplate(job *batchv1.Job, claim resourceapi.DeviceClaim) *batchv1.Job {
	q.t.Helper()
	q.createTemplate(&resourceapi.ResourceClaimTemplate{
		Name: job.Name,
		Spec: resourceapi.ResourceClaimTemplateSpec{Spec: resourceapi.ResourceClaimSpec{Devices: claim}},
	})
	model := &job.Spec.Template
	model.Labels = nil
	model.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "numa", ResourceClaimTemplateName: &job.Name}}
	model.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "numa"}}
	return job
}

// converted converts a Job as "kubectl numa convert" does.
func (q *queue) converted(job *batchv1.Job) *batchv1.Job {
	q.t.Helper()
	result, err := convert.Pod(job.Spec.Template, convert.Options{})
	must(q.t, err)
	q.createTemplate(result.Template)
	job.Spec.Template = result.Pod
	return job
}

func (q *queue) createTemplate(template *resourceapi.ResourceClaimTemplate) {
	q.t.Helper()
	_, err := q.cluster.Client.ResourceV1().ResourceClaimTemplates(q.Name).Create(q.t.Context(), template, metav1.CreateOptions{})
	must(q.t, err)
}

func (q *queue) submit(job *batchv1.Job) {
	q.t.Helper()
	_, err := q.cluster.Client.BatchV1().Jobs(q.Name).Create(q.t.Context(), job, metav1.CreateOptions{})
	must(q.t, err)
}

// submitPod queues a Job's pod by itself, under the Job's name.
func (q *queue) submitPod(job *batchv1.Job) {
	q.t.Helper()
	object := &corev1.Pod{ObjectMeta: job.ObjectMeta, Spec: job.Spec.Template.Spec}
	maps.Copy(object.Labels, job.Spec.Template.Labels)
	_, err := q.cluster.Client.CoreV1().Pods(q.Name).Create(q.t.Context(), object, metav1.CreateOptions{})
	must(q.t, err)
}

// submitAt queues a Job with a priority that only Kueue sees.
func (q *queue) submitAt(priority int, job *batchv1.Job) {
	q.t.Helper()
	class := q.Name + "-" + job.Name
	must(q.t, q.kueue.create(q.t, fmt.Sprintf("apiVersion: kueue.x-k8s.io/v1beta2\nkind: WorkloadPriorityClass\nmetadata: {name: %s}\nvalue: %d", class, priority)))
	job.Labels["kueue.x-k8s.io/priority-class"] = class
	q.submit(job)
}

// endEvicted wants pods to be terminating, and ends them as the kubelet would.
func (q *queue) endEvicted(victims []*corev1.Pod) {
	q.t.Helper()
	pods := q.cluster.Client.CoreV1().Pods(q.Name)
	for _, victim := range victims {
		stored, err := pods.Get(q.t.Context(), victim.Name, metav1.GetOptions{})
		must(q.t, err)
		equal(q.t, victim.Name+" is terminating", stored.DeletionTimestamp != nil, true)
		must(q.t, pods.Delete(q.t.Context(), victim.Name, *metav1.NewDeleteOptions(0)))
	}
}

// setStatus patches a pod's status, as the kubelet would.
func (q *queue) setStatus(object *corev1.Pod, status string) {
	q.t.Helper()
	patch := []byte(`{"status": ` + status + `}`)
	_, err := q.cluster.Client.CoreV1().Pods(q.Name).Patch(q.t.Context(), object.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	must(q.t, err)
}

// awaitPods returns a Job's pods, once there are count of them and the scheduler's verdict on each is want.
func (q *queue) awaitPods(job string, count int, want corev1.ConditionStatus) (pods []*corev1.Pod) {
	q.t.Helper()
	var list *corev1.PodList
	eventually(q.t, func() (err error) {
		list, err = q.cluster.Client.CoreV1().Pods(q.Name).List(q.t.Context(), metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job})
		if err == nil && len(list.Items) != count {
			return fmt.Errorf("the Job %s has %d pods, want %d", job, len(list.Items), count)
		}
		return err
	})
	for _, object := range list.Items {
		pods = append(pods, q.awaitScheduler(object.Name, want))
	}
	return pods
}

// awaitNoRoom waits until the scheduler has turned a Job's only pod down because of its claim.
func (q *queue) awaitNoRoom(job string) {
	q.t.Helper()
	eventually(q.t, func() error {
		conditions := fmt.Sprint(q.awaitPods(job, 1, corev1.ConditionFalse)[0].Status.Conditions)
		if !strings.Contains(conditions, "cannot allocate all claims") {
			return fmt.Errorf("the pod of %s waits for another reason: %s", job, conditions)
		}
		return nil
	})
}

// kueueWorkload is the part of Kueue's Workload that the tests read.
type kueueWorkload struct {
	Metadata metav1.ObjectMeta
	Status   struct {
		Conditions []metav1.Condition
		Admission  struct {
			PodSetAssignments []struct{ ResourceUsage corev1.ResourceList }
		}
	}
}

// workloadOf returns the Workload of the Job or the pod with the given name.
func (q *queue) workloadOf(owner string) (*kueueWorkload, error) {
	body, err := q.cluster.Client.Discovery().RESTClient().Get().
		AbsPath("/apis/kueue.x-k8s.io/v1beta2/namespaces", q.Name, "workloads").DoRaw(q.t.Context())
	if err != nil {
		return nil, err
	}
	var list struct{ Items []*kueueWorkload }
	if err := yaml.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	for _, workload := range list.Items {
		if workload.Metadata.OwnerReferences[0].Name == owner {
			return workload, nil
		}
	}
	return nil, fmt.Errorf("%s has no Workload", owner)
}

// awaitCondition waits until a Workload has a condition whose message holds text.
func (q *queue) awaitCondition(owner, kind string, status metav1.ConditionStatus, text string) (workload *kueueWorkload) {
	q.t.Helper()
	eventually(q.t, func() (err error) {
		if workload, err = q.workloadOf(owner); err != nil {
			return err
		}
		got := meta.FindStatusCondition(workload.Status.Conditions, kind)
		if got == nil || got.Status != status || !strings.Contains(got.Message, text) {
			return fmt.Errorf("the Workload of %s has %+v, want %s to be %s with %q", owner, workload.Status.Conditions, kind, status, text)
		}
		return nil
	})
	return workload
}

// awaitAdmission wants a Workload to be admitted and charged usage, which is sorted, as in "cpu=2 memory=1Gi".
func (q *queue) awaitAdmission(owner, usage string) {
	q.t.Helper()
	var charged []string
	for _, podSet := range q.awaitCondition(owner, "Admitted", metav1.ConditionTrue, "").Status.Admission.PodSetAssignments {
		for name, amount := range podSet.ResourceUsage {
			charged = append(charged, fmt.Sprintf("%s=%s", name, &amount))
		}
	}
	slices.Sort(charged)
	equal(q.t, "the quota that "+owner+" uses", strings.Join(charged, " "), usage)
}

// awaitLog waits until Kueue has logged a line about the queue's namespace that holds each of words.
func (q *queue) awaitLog(words ...string) {
	q.t.Helper()
	words = append(words, `"`+q.Name+`"`)
	eventually(q.t, func() error {
		log, err := os.ReadFile(q.kueue.log)
		for line := range strings.Lines(string(log)) {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("no line of Kueue's log holds %q", words))
	})
}
