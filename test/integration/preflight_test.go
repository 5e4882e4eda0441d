package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// lastWords launches a daemon that must fail, and returns its last line.
func (n *node) lastWords() string {
	n.t.Helper()
	must(n.t, n.Daemon.Launch())
	refused(n.t, n.awaitExit(), "exit status")
	log := strings.TrimSpace(n.Daemon.Tail())
	return log[strings.LastIndexByte(log, '\n')+1:]
}

func (n *node) write(dir, name, content string) {
	n.t.Helper()
	must(n.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

func TestPreflightNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name  string
		spoil func(*node)
		want  []string
	}{
		{"no NRI", func(n *node) { n.Runtime.Stop() }, []string{"NRI", "nri.sock"}},
		{"cgroup v1", func(n *node) {
			must(n.t, os.Remove(filepath.Join(n.Paths.Cgroup, "cgroup.controllers")))
		}, []string{"cgroup v2"}},
		{"no cpuset controller", func(n *node) {
			n.write(n.Paths.Cgroup, "cgroup.controllers", "cpu memory hugetlb\n")
		}, []string{"cpuset"}},
		{"unwritable CDI directory", func(n *node) { obstruct(n.t, n.Paths.CDI) }, []string{"CDI"}},
		{"static CPU manager", func(n *node) {
			n.write(n.Paths.Kubelet, "cpu_manager_state", `{"policyName":"static","defaultCpuSet":"0-15","checksum":1}`)
		}, []string{"cpuManagerPolicy"}},
		{"static memory manager", func(n *node) {
			n.write(n.Paths.Kubelet, "memory_manager_state", `{"policyName":"Static","machineState":{},"checksum":1}`)
		}, []string{"memoryManagerPolicy"}},
		{"misspelt NodeConfig", func(n *node) {
			n.write(n.Paths.Root, filepath.Base(n.Paths.Config), "apiVersion: dra.numa/v1alpha1\nkind: NodeConfig\nreservd: {}\n")
		}, []string{"reservd"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, shared, fakenode.Options{})
			test.spoil(n)
			mentions(t, n.lastWords(), test.want...)
			equal(t, "published slices", len(n.slices()), 0)
		})
	}
}

func TestSlicesAreWithdrawnWithoutConsumableCapacity(t *testing.T) {
	t.Parallel()
	gates := map[string]bool{"DRAConsumableCapacity": false}
	if kubernetesMinor >= 37 {
		gates["DRAFractionalCapacityRange"] = false // depends on the other
	}
	cluster := privateCluster(t, gates)
	n := newNode(t, cluster, fakenode.Options{})
	// A slice from before the gate was turned off offers a NUMA node as one exclusive device.
	_, err := cluster.Client.ResourceV1().ResourceSlices().Create(t.Context(), slice(driver, n.Name), metav1.CreateOptions{})
	must(t, err)

	mentions(t, n.lastWords(), "DRAConsumableCapacity")
	equal(t, "published slices", len(n.slices()), 0)
}
