package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// twoSets has two containers with CPUs of their own. Unless it is converted for server-side apply, each names the claim twice.
const twoSets = `containers: [{name: a, image: app, resources: {limits: {cpu: 2, memory: 256Mi}}},
  {name: b, image: app, resources: {limits: {cpu: 1, memory: 128Mi}}}]`

// deploymentOn returns a Deployment whose pods may go to the given nodes only. The pods' metadata and spec have the given fields.
func deploymentOn(nodes []string, name string, replicas int, labels, annotations, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: {
  metadata: {labels: {app: %[1]s, %[3]s}, annotations: {%s}}, spec: {%s,
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
    {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}}}}}
`, name, replicas, labels, annotations, spec, strings.Join(nodes, ", "))
}

func (n *node) deployment(name, spec string) string {
	return deploymentOn([]string{n.Name}, name, 1, "", "", spec)
}

// save writes a file below a directory, and returns its path.
func save(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// documented returns the file that the page about GitOps shows under a name.
func documented(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(programs.Root(), "docs/user/tasks/gitops.md"))
	must(t, err)
	_, text, found := strings.Cut(string(page), "```yaml\n# "+name+"\n")
	equal(t, "the page shows "+name, found, true)
	text, _, _ = strings.Cut(text, "```")
	return text
}

func (n *node) convert(text string, flags ...string) answer {
	n.t.Helper()
	a := n.runPlugin("kubectl-numa", append([]string{"convert", "-f", save(n.t, n.t.TempDir(), "in.yaml", text)}, flags...)...)
	equal(n.t, "exit status", a.status, 0)
	return a
}

func (n *node) applyServerSide(text string) error {
	_, err := n.cluster.Kubectl(n.t.Context(), "apply", "--server-side", "--namespace", n.Name, "-f", save(n.t, n.t.TempDir(), "out.yaml", text))
	return err
}

func (n *node) podsOf(app string) []corev1.Pod {
	n.t.Helper()
	list, err := n.cluster.Client.CoreV1().Pods(n.Name).List(n.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	must(n.t, err)
	return list.Items
}

// checkTwoSets runs the pod of each Deployment, which has the containers of twoSets.
func (n *node) checkTwoSets(apps ...string) {
	n.t.Helper()
	for _, app := range apps {
		var pods []corev1.Pod
		eventually(n.t, func() error {
			if pods = n.podsOf(app); len(pods) != 1 {
				return fmt.Errorf("%s has %d pods", app, len(pods))
			}
			return nil
		})
		p := n.admit(n.awaitScheduler(pods[0].Name, corev1.ConditionTrue))
		a, b := n.start(p, "a"), n.start(p, "b")
		equal(n.t, "the numbers of CPUs", [2]int{a.FirstCPUs.Len(), b.FirstCPUs.Len()}, [2]int{2, 1})
		disjoint(n.t, "a and b", a.FirstCPUs, b.FirstCPUs)
		must(n.t, has(b, files{"memory.max": fmt.Sprint(128 << 20)})())
	}
}

func TestServerSideApply(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	plain := n.convert(n.deployment("web", twoSets))
	mentions(t, plain.stderr, "server-side apply would refuse")
	refused(t, n.applyServerSide(plain.stdout), "duplicate entries")

	output := n.convert(n.deployment("web", twoSets), "--server-side")
	equal(t, "standard error", output.stderr, "1 converted, 0 left alone\n")
	must(t, n.applyServerSide(output.stdout))
	must(t, n.applyServerSide(output.stdout)) // A template's spec cannot change, so this must find no difference.
	n.checkTwoSets("web")
}

func TestKustomize(t *testing.T) {
	t.Parallel()
	build := func(n *node, prepare func(string) string) (string, error) {
		dir := n.t.TempDir()
		for _, name := range []string{"kustomization.yaml", "claim-templates.yaml"} {
			save(n.t, dir, name, documented(n.t, name))
		}
		for _, app := range []string{"web", "worker"} {
			save(n.t, dir, app+".yaml", prepare(n.deployment(app, twoSets)))
		}
		return n.cluster.Kubectl(n.t.Context(), "kustomize", dir)
	}
	t.Run("of converted files", func(t *testing.T) {
		t.Parallel()
		n := startNode(t)
		_, err := build(n, func(text string) string { return n.convert(text).stdout })
		refused(t, err, "already registered")
		built, err := build(n, func(text string) string { return n.convert(text, "--server-side").stdout })
		must(t, err)
		mentions(t, built, "resourceClaimTemplateName: staging-dranuma-")
		mentions(t, n.convert(built).stderr, "0 converted, 2 left alone (2 converted already)")
		must(t, n.applyServerSide(built))
		n.checkTwoSets("web", "worker")
	})
	t.Run("before the conversion", func(t *testing.T) {
		t.Parallel()
		n := startNode(t)
		built, err := build(n, func(text string) string { return text })
		must(t, err)
		must(t, n.applyServerSide(n.convert(built, "--server-side").stdout))
		n.checkTwoSets("web", "worker")
	})
}

func TestHelmPostRenderer(t *testing.T) {
	t.Parallel()
	n, dir := startNode(t), t.TempDir()
	bin, err := pluginDir()
	must(t, err)
	save(t, dir, "dranuma/plugin.yaml", strings.Replace(documented(t, "plugin.yaml"), "kubectl-numa", filepath.Join(bin, "kubectl-numa"), 1))
	save(t, dir, "shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	save(t, dir, "shop/templates/all.yaml", n.deployment("web", twoSets)+n.deployment("exporter", "containers: [{name: a, image: app}]"))
	helm := func(args ...string) {
		t.Helper()
		_, err := n.cluster.Helm(t.Context(), args...)
		must(t, err)
	}
	helm("plugin", "install", filepath.Join(dir, "dranuma"))
	for range 2 {
		helm("upgrade", "--install", "shop", filepath.Join(dir, "shop"), "--post-renderer", "dranuma", "--namespace", n.Name)
	}
	n.checkTwoSets("web")
	helm("uninstall", "shop", "--namespace", n.Name)
	n.awaitTemplates(0)
	helm("plugin", "uninstall", "dranuma")
}
