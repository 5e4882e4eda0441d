package integration

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
)

func render(t *testing.T, args ...string) (string, error) {
	return shared.Helm(t.Context(), append([]string{"template", "other", fakenode.Chart}, args...)...)
}

// renderConfig returns the NodeConfig file that the chart makes of some values.
func renderConfig(t *testing.T, args ...string) string {
	t.Helper()
	manifest, err := render(t, append(args, "--show-only", "templates/configmap.yaml")...)
	must(t, err)
	var configMap corev1.ConfigMap
	must(t, yaml.Unmarshal([]byte(manifest), &configMap))
	return configMap.Data["config.yaml"]
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, flag, want string }{
		{"misspelt value", "--set=nodeSelecter.disk=ssd", "nodeSelecter"},
		{"misspelt nested value", "--set=image.tags=1", "tags"},
		{"relative host path", "--set=hostPaths.cdiRoot=cdi", "cdiRoot"},
		{"two daemons on a node", "--set=updateStrategy.rollingUpdate.maxSurge=1", "maxSurge"},
		{"Kubernetes without the v1 DRA API", "--kube-version=1.33.0", "kubeVersion"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := render(t, test.flag)
			refused(t, err, test.want)
		})
	}
}

func TestDaemonAcceptsEveryFlagThatTheChartPasses(t *testing.T) {
	t.Parallel()
	daemonSet, err := shared.Client.AppsV1().DaemonSets(fakenode.Release).Get(t.Context(), fakenode.Release, metav1.GetOptions{})
	must(t, err)
	// With --help the flags are parsed and nothing runs.
	args := slices.Concat(daemonSet.Spec.Template.Spec.Containers[0].Args, []string{"--help"})
	usage, err := process.Output(exec.Command(filepath.Join(workDir, "bin", "dranuma"), args...))
	must(t, err)
	mentions(t, usage, "--node-name")
}

func TestDaemonMayWriteOnlyItsOwnSlices(t *testing.T) {
	t.Parallel()
	own, other := newNode(t, shared, fakenode.Options{}), startNode(t)
	daemon, err := controlplane.Connect(own.Paths.Kubeconfig)
	must(t, err)
	api := daemon.Client.ResourceV1().ResourceSlices()
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

	// A new policy takes a moment to come into force.
	eventually(t, func() error {
		if _, err := api.Create(t.Context(), slice(driver, other.Name), dryRun); err == nil {
			return errors.New("another node's slice is accepted")
		}
		return nil
	})
	_, err = api.Create(t.Context(), slice(driver, own.Name), dryRun)
	must(t, err)

	const ownNodeOnly = "may write only the ResourceSlices of that node"
	theirs := &other.slices()[0]
	_, err = api.Create(t.Context(), slice(driver, other.Name), dryRun)
	refused(t, err, ownNodeOnly)
	_, err = api.Update(t.Context(), theirs, metav1.UpdateOptions{})
	refused(t, err, ownNodeOnly)
	refused(t, api.Delete(t.Context(), theirs.Name, metav1.DeleteOptions{}), ownNodeOnly)
	_, err = api.Create(t.Context(), slice("gpu.example.com", own.Name), dryRun)
	refused(t, err, "of the driver dra.numa")

	unbound := rest.CopyConfig(shared.Config)
	unbound.Impersonate.UserName = "system:serviceaccount:" + fakenode.Release + ":" + fakenode.Release
	_, err = kubernetes.NewForConfigOrDie(unbound).ResourceV1().ResourceSlices().Create(t.Context(), slice(driver, own.Name), dryRun)
	refused(t, err, "bound to a node")
}
