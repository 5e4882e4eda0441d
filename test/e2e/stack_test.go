//go:build e2e

package e2e

import (
	"fmt"
	"path"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

func TestStackRunsThePartsThatItNames(t *testing.T) {
	if stack.Runtime == "" {
		t.Skip(`this is the usual testbed; "make e2e-stacks" runs this test`)
	}
	node, err := cluster.Client.CoreV1().Nodes().Get(t.Context(), guest.NodeName, metav1.GetOptions{})
	must(t, err)
	server, err := cluster.Client.Discovery().ServerVersion()
	must(t, err)
	daemon, info := daemonPod(t), node.Status.NodeInfo
	_, id, _ := strings.Cut(containerStatus(daemon, daemonName).ContainerID, "://")
	// The shim notes a container's runtime in its bundle. A runtime cannot read another's state.
	runtime := onNode(t, fmt.Sprintf(`export LD_LIBRARY_PATH=/opt/testbed/lib
		runtime=$(cat /run/containerd/io.containerd.runtime.v2.task/k8s.io/%s/runtime)
		"$runtime" --root /run/containerd/runc/k8s.io state %[1]s >/dev/null
		"$runtime" --version | sed -n 1p`, id))

	for _, part := range []struct{ name, version, format, release string }{
		{"the API server", server.GitVersion, "v%s.", stack.Kubernetes},
		{"the kubelet", info.KubeletVersion, "v%s.", stack.Kubernetes},
		{"the container runtime", info.ContainerRuntimeVersion, "containerd://%s.", stack.Containerd},
		{"the kernel", info.KernelVersion, "%s.", string(stack.Kernel)},
		{"the OCI runtime", runtime, "%s version ", string(stack.Runtime)},
	} {
		t.Logf("%s is %s", part.name, part.version)
		if part.release != "" && !strings.HasPrefix(part.version, fmt.Sprintf(part.format, part.release)) {
			t.Errorf("%s should be %s", part.name, part.release)
		}
	}
	container := cgroupOf(t, daemon, daemonName)
	equal(t, "systemd made "+string(container), path.Ext(string(container)) == ".scope", stack.CgroupDriver == guest.Systemd)
	if container.leaf().read(t, "cgroup.procs") == "" {
		t.Errorf("%s has no process", container.leaf())
	}
}

// The tests of memory pressure depend on which process the kernel would kill.
func TestStackShieldsItsDaemonsFromTheOOMKiller(t *testing.T) {
	for _, unit := range []string{"containerd", "kubelet"} {
		score := onNode(t, fmt.Sprintf("cat /proc/$(systemctl show --value --property=MainPID %s)/oom_score_adj", unit))
		equal(t, "oom_score_adj of "+unit, score, "-999")
	}
}

// onlyWithOldContainerd skips a case unless containerd is from before 2.3.
func onlyWithOldContainerd(t *testing.T) {
	t.Helper()
	if stack.Containerd != "2.2" {
		t.Skip(`this needs containerd 2.2; "make e2e-stacks" runs this test`)
	}
}

func TestOldContainerdIsSaidToDropTheMemoryPolicy(t *testing.T) {
	onlyWithOldContainerd(t)
	ns := newNamespace(t)
	ns.createClaim(t, "holder", amounts{"memory": "64Mi"}, interleavedOverBothNodes)
	ns.createPod(t, "holder", withClaim("holder"))
	pod := ns.awaitPod(t, "holder")

	equal(t, "memory policies", cgroupOf(t, pod, app).memoryPolicies(t), "default")
	awaitWarnings(t, pod, v1alpha1.ReasonMemoryPolicyNotApplied)
}

func TestOldContainerdWithoutCDIRunsNoHolderUnpinned(t *testing.T) {
	onlyWithOldContainerd(t)
	const config = "/etc/containerd/config.toml"
	ns := newNamespace(t)
	ns.tamper(t, "a holder that starts without the hook")
	onNode(t, fmt.Sprintf(`cp %s %[1]s.saved; printf '%%s\n' "[plugins.'io.containerd.cri.v1.runtime']" 'enable_cdi = false' >>%[1]s`, config))
	t.Cleanup(func() {
		onNode(t, fmt.Sprintf("mv %s.saved %[1]s", config))
		must(t, cluster.StartDriver(lasting(t)))
		restartContainerd(t)
	})
	restartContainerd(t)
	ns.createHolder(t, "holder", amounts{"cpu": "2", "memory": "64Mi"})

	t.Run("a holder does not start, and its status says why", func(t *testing.T) {
		ns.awaitPodState(t, "holder", func(pod *corev1.Pod) error {
			state := containerStatus(pod, app).State
			if state.Running != nil {
				t.Fatal("the container is running")
			}
			if state.Waiting == nil || !strings.Contains(state.Waiting.Message, "enable_cdi") {
				return fmt.Errorf("the container is not waiting for enable_cdi: %s", state.String())
			}
			return nil
		})
	})
	t.Run("one that starts while the daemon is down is pinned or stopped later", func(t *testing.T) {
		must(t, cluster.StopDriver(t.Context()))
		pod := ns.awaitPod(t, "holder")
		if placementOf(t, pod).cpus == startingCPUs(t, pod, app) {
			t.Fatal("the holder started pinned, so CDI is not off")
		}
		must(t, cluster.StartDriver(t.Context()))
		ns.awaitEvent(t, "holder", v1alpha1.ReasonHookNotRun, "")
		checkWitness(t)
	})
}
