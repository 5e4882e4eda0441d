//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// The kind demo ends with these scripts, which work on any cluster.
func TestDemoScripts(t *testing.T) {
	onlyInFull(t, "TestExamplesGetWhatTheyDescribe")
	t.Cleanup(func() { restoreDriver(t) })
	scripts := filepath.Join(programs.Root(), "demo", "clusters")
	onHost(t, scripts, "./install.sh")
	// This leaves too few CPUs for the example that spans NUMA nodes.
	ns := newNamespace(t)
	ns.createHolder(t, "large", amounts{"cpu": "4"})
	placementOf(t, ns.awaitPod(t, "large"))

	output := onHost(t, scripts, "./examples.sh", "minimal", "spanning", "tiers")
	t.Log(output)
	for _, want := range []string{"DRANUMA_CPUS=", "tiers/chart/values.yaml", "Ran: minimal. Skipped: spanning tiers."} {
		if !strings.Contains(output, want) {
			t.Errorf("the output lacks %q", want)
		}
	}
}

// onHost runs a command in dir, as a user with the cluster's kubeconfig, kubectl
// and helm would, and returns its trimmed output.
func onHost(t *testing.T, dir, command string, args ...string) string {
	t.Helper()
	path := os.Getenv("PATH")
	for _, name := range []string{"kubectl", "helm"} {
		program, err := programs.Path(t.Context(), name)
		must(t, err)
		path = filepath.Dir(program) + ":" + path
	}
	cmd := exec.CommandContext(t.Context(), "env", append([]string{"PATH=" + path, "KUBECONFIG=" + cluster.Kubeconfig, command}, args...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", command, strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}
