// Package kind_test runs the demo's scripts with the real kind, as far as they get
// with a container engine that can start nothing.
package kind_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// noContainers answers what kind asks before and after it validates a config, and
// refuses to run the node.
const noContainers = `case $1 in
info) echo '{"CgroupVersion": "2"}' ;;
run) echo "refused to run: $*, with $KUBECONFIG"; exit 1 ;;
esac`

func TestCreateAsksTheEngineForOneNode(t *testing.T) {
	output := run(t, noContainers, "./create.sh")
	if !strings.Contains(output, "refused to run: run --name dranuma-control-plane") {
		t.Errorf("kind did not get as far as the node:\n%s", output)
	}
	// After a failure kind takes the cluster out of its kubeconfig, and a real demo may be up.
	if strings.Contains(output, "out/kind.kubeconfig") {
		t.Errorf("kind was given the kubeconfig of the real demo:\n%s", output)
	}
	// kind draws a box for each node.
	if !strings.Contains(output, "📦") || strings.Contains(output, "📦 📦") {
		t.Errorf("kind did not prepare exactly one node:\n%s", output)
	}
}

func TestKindRefusesABadConfigBeforeItAsksForANode(t *testing.T) {
	kind, err := programs.Path(t.Context(), "kind")
	must(t, err)
	good, err := os.ReadFile("cluster.yaml")
	must(t, err)
	for _, test := range []struct{ name, old, new, want string }{
		{"unknown field", "nodes:", "node:", "field node not found"},
		{"no control plane", "role: control-plane", "role: worker", "at least one control-plane"},
	} {
		t.Run(test.name, func(t *testing.T) {
			config := filepath.Join(t.TempDir(), "cluster.yaml")
			must(t, os.WriteFile(config, []byte(strings.Replace(string(good), test.old, test.new, 1)), 0o644))
			output := run(t, noContainers, "env", "KIND_EXPERIMENTAL_PROVIDER=docker", kind, "create", "cluster", "--config", config)
			if !strings.Contains(output, test.want) || strings.Contains(output, "refused to run") {
				t.Errorf("want only a complaint of %q, got:\n%s", test.want, output)
			}
		})
	}
}

func TestScriptsSayThatNoEngineRuns(t *testing.T) {
	for _, script := range []string{"./create.sh", "./delete.sh"} {
		if output := run(t, "exit 1", script); !strings.Contains(output, `run "make demo"`) {
			t.Errorf("%s does not name the way out:\n%s", script, output)
		}
	}
}

// run returns the output of a command that must fail, with engine as the script of
// docker and podman.
func run(t *testing.T, engine, command string, args ...string) string {
	t.Helper()
	bin := t.TempDir()
	for name, script := range map[string]string{"docker": engine, "podman": engine, "kubectl": "exit 1", "helm": "exit 1"} {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	cmd := exec.CommandContext(t.Context(), command, args...)
	kubeconfig := filepath.Join(bin, "kubeconfig")
	cmd.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "KIND_EXPERIMENTAL_PROVIDER=",
		"KUBECONFIG="+kubeconfig, "DRANUMA_KIND_KUBECONFIG="+kubeconfig)
	output, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("%s succeeded without a node:\n%s", command, output)
	}
	return string(output)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
