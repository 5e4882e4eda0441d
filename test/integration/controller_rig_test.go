package integration

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
)

const controllerName = fakenode.Release + "-controller"

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

// controlled is a cluster with the chart's controller, whose replicas are
// processes. Its Services have loopback addresses, so the API server reaches a
// replica through the chart's objects as they are.
type controlled struct {
	*fakenode.Cluster
	deployment *appsv1.Deployment
	// service is the address at which the API server calls the webhooks.
	service string
}

func installController(t *testing.T) *controlled {
	t.Helper()
	c := &controlled{Cluster: privateCluster(t, nil, "--service-cluster-ip-range=127.96.0.0/24")}
	ports, err := process.FreePorts(1)
	must(t, err)
	c.upgrade(t, fmt.Sprintf("--set=controller.enabled=true,controller.webhookPort=%d", ports[0]))
	c.deployment, err = c.Client.AppsV1().Deployments(fakenode.Release).Get(t.Context(), controllerName, metav1.GetOptions{})
	must(t, err)
	service, err := c.Client.CoreV1().Services(fakenode.Release).Get(t.Context(), controllerName, metav1.GetOptions{})
	must(t, err)
	c.service = fmt.Sprintf("%s:%d", service.Spec.ClusterIP, ports[0])
	return c
}

func (c *controlled) upgrade(t *testing.T, args ...string) {
	t.Helper()
	_, err := c.Helm(t.Context(), append([]string{"upgrade", fakenode.Release, fakenode.Chart, "--namespace", fakenode.Release, "--reuse-values"}, args...)...)
	must(t, err)
}

// replica is one "dranuma controller".
type replica struct {
	*process.Process
	webhooks, http string
}

// start runs a replica with the Deployment's flags and rights, until it is ready.
// Without an address for its webhooks, the API server does not call it.
func (c *controlled) start(t *testing.T, webhooks string, args ...string) *replica {
	t.Helper()
	dir, err := os.MkdirTemp(workDir, "controller")
	must(t, err)
	pod := c.deployment.Spec.Template.Spec
	kubeconfig, err := c.KubeconfigFor(c.Config.Host, "system:serviceaccount:"+fakenode.Release+":"+pod.ServiceAccountName)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), kubeconfig, 0o600))
	ports, err := process.FreePorts(2)
	must(t, err)
	r := &replica{webhooks: webhooks, http: fmt.Sprintf("127.0.0.1:%d", ports[0])}
	if webhooks == "" {
		r.webhooks = fmt.Sprintf("127.0.0.1:%d", ports[1])
	}

	cmd := exec.Command(filepath.Join(workDir, "bin", "dranuma"),
		slices.Concat(pod.Containers[0].Args, []string{"--webhook-address=" + r.webhooks, "--http-address=" + r.http}, args)...)
	cmd.Env = process.Env("KUBECONFIG="+filepath.Join(dir, "kubeconfig"), "TEMPLATE_GRACE_PERIOD=1s")
	r.Process, err = process.Start(cmd, filepath.Join(dir, "controller.log"))
	must(t, err)
	t.Cleanup(func() {
		r.Discard()
		if t.Failed() {
			t.Logf("the end of %s:\n%s", r.Log, r.Tail())
		}
	})
	eventually(t, r.shows("/readyz", "ok\n"))
	return r
}

// shows returns a check that one of a replica's pages holds some text.
func (r *replica) shows(path, text string) func() error {
	return func() error {
		response, err := http.Get("http://" + r.http + path)
		if err != nil {
			return err
		}
		body, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err == nil && !strings.Contains(string(body), text) {
			return fmt.Errorf("%s lacks %q: %.200s", path, text, body)
		}
		return err
	}
}

func (r *replica) leads(value int) func() error {
	return r.shows("/metrics", fmt.Sprintf("leader_election_master_status{name=%q} %d", controllerName, value))
}

// converts returns a check that the API server has a labelled pod converted.
func (c *controlled) converts(t *testing.T) func() error {
	return func() error {
		admitted, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), alignedPod("trial", "1"), dryRun)
		if err == nil && len(admitted.Spec.ResourceClaims) == 0 {
			return errors.New("a labelled pod got no claim")
		}
		return err
	}
}

func alignedPod(name, cpus string) *corev1.Pod {
	object := pod(name, limited(container("app"), cpus, "128Mi"))
	object.Labels = map[string]string{v1alpha1.LabelAlign: "true"}
	return object
}

func (n *node) listTemplates() []resourceapi.ResourceClaimTemplate {
	n.t.Helper()
	list, err := n.cluster.Client.ResourceV1().ResourceClaimTemplates(n.Name).List(n.t.Context(), metav1.ListOptions{})
	must(n.t, err)
	return list.Items
}

func (n *node) awaitTemplates(count int) (found []resourceapi.ResourceClaimTemplate) {
	n.t.Helper()
	eventually(n.t, func() error {
		if found = n.listTemplates(); len(found) != count {
			return fmt.Errorf("there are %d templates, want %d", len(found), count)
		}
		return nil
	})
	return found
}
