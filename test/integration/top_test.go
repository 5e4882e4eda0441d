package integration

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/kubectl/top"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// pluginDir holds the kubectl plugin, and the link by which kubectl completes it.
var pluginDir = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(workDir, "plugin")
	if err := programs.Build(context.Background(), "./cmd/kubectl-numa", filepath.Join(dir, "kubectl-numa")); err != nil {
		return "", err
	}
	return dir, os.Symlink("kubectl-numa", filepath.Join(dir, "kubectl_complete-numa"))
})

// answer is what one run of the plugin gave.
type answer struct {
	stdout, stderr string
	status         int
}

func (n *node) runPlugin(program string, args ...string) answer {
	n.t.Helper()
	dir, err := pluginDir()
	must(n.t, err)
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(n.t.Context(), filepath.Join(dir, program), args...)
	cmd.Env = process.Env("KUBECONFIG="+n.cluster.Kubeconfig, "HOME="+n.t.TempDir())
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		must(n.t, err)
	}
	n.t.Logf("%s %s\n%s%s", program, strings.Join(args, " "), &stdout, &stderr)
	return answer{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// numa runs "kubectl numa" in the node's namespace, and wants an exit status.
func (n *node) numa(status int, args ...string) answer {
	n.t.Helper()
	a := n.runPlugin("kubectl-numa", append(args, "-n", n.Name)...)
	equal(n.t, "exit status", a.status, status)
	return a
}

// tenant returns the flag for a user who may view the node's namespace, and list
// the given resources of the cluster.
func (n *node) tenant(resources ...string) string {
	n.t.Helper()
	rbac, name := n.cluster.Client.RbacV1(), n.Name+"-tenant"
	meta, subjects := metav1.ObjectMeta{Name: name}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}}
	rules := func(resources ...string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{APIGroups: []string{"", "resource.k8s.io"}, Resources: resources, Verbs: []string{"get", "list"}}}
	}
	ctx, create := n.t.Context(), metav1.CreateOptions{}
	_, errRole := rbac.Roles(n.Name).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: rules("pods", "resourceclaims")}, create)
	_, errBinding := rbac.RoleBindings(n.Name).Create(ctx, &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}}, create)
	_, errClusterRole := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules(resources...)}, create)
	_, errClusterBinding := rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}}, create)
	must(n.t, errors.Join(errRole, errBinding, errClusterRole, errClusterBinding))
	eventually(n.t, func() error {
		_, err := n.cluster.Kubectl(ctx, "get", "resourceclaims,"+resources[0], "-n", n.Name, "--as="+name)
		return err
	})
	return "--as=" + name
}

func TestTopShowsWhoHoldsWhat(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Config: nodeConfig("pools: [{name: web, cpusPerNUMANode: 2}]")}).up()
	_, app := n.runHolder("database", amounts{"cpu": "2", "hugepages2Mi": "64Mi"})
	n.awaitReport("database", "main", func(r report) bool { return r.Owner != "" })
	n.allocate("late", amounts{"cpu": "2"})

	picture := n.numa(0, "top", n.Name).stdout
	mentions(t, picture, "NUMA 0  free: cpu 0/4", "hugepages2Mi 192Mi/256Mi", "##", "AA", "~~", "pool web", n.Name+"/database", "NotPrepared", "drawn as free: cpu 2")
	equal(t, "colour off a terminal", strings.Contains(picture, "\x1b"), false)
	mentions(t, n.numa(0, "top", n.Name, "-o", "wide").stdout, "FENCE", "CPUSet")
	mentions(t, n.numa(0, "top", n.Name, "-o", "yaml").stdout, "claim: database")
	mentions(t, n.numa(0, "top", "--summary", "-l", corev1.LabelHostname+"="+n.Name).stdout, "6/10", "2 (1 not prepared)")

	var decoded top.Report
	must(t, json.Unmarshal([]byte(n.numa(0, "top", n.Name, "-o", "json").stdout), &decoded))
	equal(t, "the holder's CPUs", decoded.Nodes[0].Shares[0].CPUs, app.FirstCPUs.String())
	equal(t, "the reserved CPUs", decoded.Nodes[0].NUMANodes[0].Reserved.String(), "0,8")

	mentions(t, n.numa(2, "top", "nowhere").stderr, `no node "nowhere"`)
	mentions(t, n.numa(2, "top", "-l", "a b").stderr, "--selector")
	mentions(t, n.runPlugin("kubectl_complete-numa", "top", n.Name).stdout, n.Name+"\n")
	equal(t, "completed pods", n.runPlugin("kubectl_complete-numa", "explain", "-n", n.Name, "da").stdout, "database\n:4\n")

	partial := n.numa(0, "top", n.Name, n.tenant("resourceslices"))
	mentions(t, partial.stdout, "AA", "??", n.Name+"/database")
	mentions(t, partial.stderr, "only those of "+n.Name)
}
