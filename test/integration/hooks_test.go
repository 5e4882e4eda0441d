package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
)

// startHelm starts a helm command on the release, and returns a function that waits for its end.
func startHelm(t *testing.T, c *fakenode.Cluster, args ...string) (wait func() error) {
	done := make(chan error, 1)
	go func() {
		_, err := c.Helm(t.Context(), append(args, "--namespace", fakenode.Release, "--timeout", (2*patience).String())...)
		done <- err
	}()
	return func() error { return <-done }
}

// awaitHook returns the pod of a Helm hook's Job that waits to run a command.
func awaitHook(t *testing.T, c *fakenode.Cluster, command string) (hook corev1.Pod) {
	t.Helper()
	eventually(t, func() error {
		list, err := c.Client.CoreV1().Pods(fakenode.Release).List(t.Context(), metav1.ListOptions{
			LabelSelector: batchv1.JobNameLabel + "=" + fakenode.Release + "-" + command, FieldSelector: "status.phase=Pending",
		})
		must(t, err)
		if len(list.Items) != 1 {
			return fmt.Errorf("%d pods of the hook %s wait to start", len(list.Items), command)
		}
		hook = list.Items[0]
		return nil
	})
	return hook
}

// runHook stands in for the kubelet: it runs a hook's command with its pod's rights, and ends the pod accordingly. It
// returns the command's error.
func runHook(t *testing.T, c *fakenode.Cluster, hook corev1.Pod) error {
	t.Helper()
	kubeconfig, err := c.KubeconfigFor(c.Config.Host, "system:serviceaccount:"+fakenode.Release+":"+hook.Spec.ServiceAccountName)
	must(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(path, kubeconfig, 0o600))
	cmd := exec.Command(filepath.Join(workDir, "bin", "dranuma"), hook.Spec.Containers[0].Args...)
	cmd.Env = process.Env("KUBECONFIG="+path, "SETTLE=100ms")
	_, failure := process.Output(cmd)
	if hook.Status.Phase, hook.ResourceVersion = corev1.PodSucceeded, ""; failure != nil {
		hook.Status.Phase = corev1.PodFailed
	}
	_, err = c.Client.CoreV1().Pods(fakenode.Release).UpdateStatus(t.Context(), &hook, metav1.UpdateOptions{})
	must(t, err)
	return failure
}

// This follows docs/user/tasks/operating.md.
func TestUninstallIsRefusedWhileAClaimIsPrepared(t *testing.T) {
	t.Parallel()
	c := privateCluster(t, nil)
	n := newNode(t, c, fakenode.Options{}).up()
	holder, _ := n.runHolder("database", amounts{"cpu": "2"})
	n.createClaim("unused", request("main", amounts{"cpu": "2"}))
	n.createClaim("gpu", n.addDevices("gpu", 0))
	n.schedule(pod("trainer", container("app", "gpu")))

	wait := startHelm(t, c, "uninstall", fakenode.Release)
	refused(t, runHook(t, c, awaitHook(t, c, "check-uninstall")), "cannot end: "+n.Name+"/database. ", "helm rollback")
	refused(t, wait(), "check-uninstall")
	_, err := c.Client.AppsV1().DaemonSets(fakenode.Release).Get(t.Context(), fakenode.Release, metav1.GetOptions{})
	must(t, err)

	must(t, startHelm(t, c, "rollback", fakenode.Release, "1")())
	must(t, startHelm(t, c, "upgrade", fakenode.Release, fakenode.Chart, "--reuse-values", "--set=retire=true")())
	n.end(holder)
	n.awaitDeallocation("database")
	wait = startHelm(t, c, "uninstall", fakenode.Release)
	must(t, runHook(t, c, awaitHook(t, c, "check-uninstall")))
	must(t, wait())
	left, err := c.Kubectl(t.Context(), "get", "daemonsets,jobs,clusterroles,serviceaccounts,resourcequotas", "--all-namespaces",
		"--output=name", "--selector=app.kubernetes.io/instance="+fakenode.Release)
	must(t, err)
	equal(t, "what is left of the release", left, "")
}
