// Package kind_test runs the demo's scripts with the real kind, and a stand-in for the
// container engine that can start nothing. "make e2e-kind" runs them with a real engine.
package kind_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// engine answers what the scripts and kind ask before there is a node, and refuses to run one.
// It keeps kind's network as a file. The variables let a test change its answers.
const engine = `case "$*" in
--version) echo "${VERSION:-Docker version 28.0.0}" ;;
info) exit "${INFO_STATUS:-0}" ;;
"info --format {{json"*) echo '{"CgroupVersion": "2"}' ;;
"info --format {{.Host."*) echo "${FACTS:-v2 4 amd64}" ;;
"info --format {{.Cgroup"*) echo "${FACTS:-2 4 x86_64}" ;;
"network inspect kind") test -e "$NETWORK" ;;
"network create"*) touch "$NETWORK" ;;
"network rm kind") [ -z "${BUSY:-}" ] && rm "$NETWORK" ;;
*network=kind) printf %s "${ON_NETWORK:-}" ;;
"ps -a --filter label=io.x-k8s.kind.cluster "*) printf %s "${CLUSTERS:-}"; exit "${LIST_STATUS:-0}" ;;
run*) echo "refused to run: $*"; eval "${ON_RUN:-}"; exit 1 ;;
esac`

// stopDuringRun signals the whole process group, as Ctrl-C does. It sends SIGTERM, because a
// test that runs in the background has SIGINT ignored.
const stopDuringRun = "ON_RUN=kill -TERM 0"

// goCommand finds kind, and prints what else it is asked to do.
const goCommand = `case "$*" in
*cmd/tool*) echo "$KIND" ;;
*) echo "go $*" ;;
esac`

func TestScriptsEndWithAClearMessage(t *testing.T) {
	for _, test := range []struct {
		name, script string
		env          []string
		want         string
	}{
		{"no engine", "./create.sh", []string{"INFO_STATUS=1"}, `start one of them, or run "make demo"`},
		{"no engine to delete with", "./delete.sh", []string{"INFO_STATUS=1"}, "start one of them"},
		{"the chosen engine is down", "./create.sh", []string{"INFO_STATUS=1", "KIND_EXPERIMENTAL_PROVIDER=podman"}, "start podman"},
		{"Docker on cgroup v1", "./create.sh", []string{"FACTS=1 4 x86_64"}, "docker runs on cgroup v1"},
		{"Podman, called docker, on cgroup v1", "./create.sh", []string{"VERSION=podman version 5.0.0", "FACTS=v1 4 amd64"}, "podman runs on cgroup v1"},
		{"too few CPUs", "./create.sh", []string{"FACTS=2 2 x86_64"}, "docker has 2 CPUs, and the demo needs 4"},
		{"the clusters cannot be listed", "./create.sh", []string{"LIST_STATUS=1"}, "kind cannot list the clusters"},
		{"an earlier cluster is down", "./create.sh", []string{"CLUSTERS=dranuma"}, `does not answer; run "make demo-kind-delete"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			output, _ := newLaptop(t).fails(t, test.script, test.env...)
			if !strings.Contains(output, test.want) || strings.Contains(output, "refused to run") {
				t.Errorf("want %q, and no attempt at a node:\n%s", test.want, output)
			}
		})
	}
}

func TestCreateAsksTheEngineForOneNode(t *testing.T) {
	for _, test := range []struct{ name, env, want string }{
		{"of kind's own image", "DRANUMA_KIND_IMAGE=", " kindest/node:"},
		{"of the user's image", "DRANUMA_KIND_IMAGE=localhost/mine:1", " localhost/mine:1\n"},
		{"after a build for the engine's architecture", "FACTS=2 4 aarch64", "-arch=arm64"},
	} {
		t.Run(test.name, func(t *testing.T) {
			output, _ := newLaptop(t).fails(t, "./create.sh", test.env)
			if strings.Count(output, "refused to run: run --name dranuma-control-plane") != 1 || !strings.Contains(output, test.want) {
				t.Errorf("want one attempt at a node, and %q:\n%s", test.want, output)
			}
			// kind draws a box for each node.
			if strings.Contains(output, "📦 📦") {
				t.Errorf("kind prepared more than one node:\n%s", output)
			}
		})
	}
}

func TestAnUnfinishedClusterIsDeleted(t *testing.T) {
	for _, test := range []struct {
		name, env                   string
		networkBefore, networkAfter bool
		status                      int
	}{
		{name: "after a failure", env: "ON_RUN=", status: 1},
		{name: "after a signal", env: stopDuringRun, status: 130},
		{name: "but not a network that was there", env: "ON_RUN=", networkBefore: true, networkAfter: true, status: 1},
		{name: "but not a network that others use", env: "ON_NETWORK=other-control-plane", networkAfter: true, status: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := newLaptop(t)
			if test.networkBefore {
				must(t, os.WriteFile(l.network(), nil, 0o644))
			}
			output, status := l.fails(t, "./create.sh", test.env)
			if status != test.status || !strings.Contains(output, "nothing is left running") {
				t.Errorf("got status %d, want %d and word of the cleaning:\n%s", status, test.status, output)
			}
			l.wantNetwork(t, test.networkAfter)
		})
	}
}

func TestCleaningOutlastsABrokenPipe(t *testing.T) {
	l := newLaptop(t)
	l.fails(t, "./create.sh 2>&1 | cat", stopDuringRun)
	l.wantNetwork(t, false)
}

func TestDeleteFinishesWhatAnEarlierCleaningCouldNot(t *testing.T) {
	l := newLaptop(t)
	if output, _ := l.fails(t, "./create.sh", "BUSY=yes"); !strings.Contains(output, "could not be deleted") {
		t.Errorf("the failure is not reported:\n%s", output)
	}
	l.wantNetwork(t, true)
	// Podman would be found first now, but the cluster was Docker's.
	if output, err := l.command(t, "./delete.sh", "VERSION=podman").CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	l.wantNetwork(t, false)
}

// laptop is a directory with the stand-ins, and with the kubeconfig, so that a real demo
// that is up is not disturbed.
type laptop string

func newLaptop(t *testing.T) laptop {
	t.Helper()
	dir := t.TempDir()
	for name, script := range map[string]string{"docker": engine, "podman": engine, "go": goCommand, "kubectl": "exit 1", "helm": "exit 1"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	return laptop(dir)
}

func (l laptop) network() string { return filepath.Join(string(l), "network") }

func (l laptop) wantNetwork(t *testing.T, want bool) {
	t.Helper()
	if _, err := os.Stat(l.network()); (err == nil) != want {
		t.Errorf("kind's network exists: %t, want %t", err == nil, want)
	}
}

func (l laptop) command(t *testing.T, script string, env ...string) *exec.Cmd {
	t.Helper()
	kind, err := programs.Path(t.Context(), "kind")
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "trap : TERM; "+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append([]string{
		"PATH=" + string(l) + ":" + os.Getenv("PATH"), "HOME=" + string(l), "KIND=" + kind, "NETWORK=" + l.network(),
		"DRANUMA_KIND_KUBECONFIG=" + filepath.Join(string(l), "kubeconfig"),
	}, env...)
	return cmd
}

// fails returns the output and the exit status of a script that must fail.
func (l laptop) fails(t *testing.T, script string, env ...string) (string, int) {
	t.Helper()
	cmd := l.command(t, script, env...)
	output, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("%s succeeded without a node:\n%s", script, output)
	}
	return string(output), cmd.ProcessState.ExitCode()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
