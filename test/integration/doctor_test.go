package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/node/doctor"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
)

// healthy returns nil if doctor finds nothing.
func (n *node) healthy() error {
	if out, err := n.Daemon.Doctor(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

func TestDoctorFindsNothingOnAHealthyNode(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{PartitionFiles: true}).up()
	n.runOrdinary("ordinary")
	n.runHolder("app", amounts{"cpu": "2", "memory": "1Gi", "hugepages2Mi": "64Mi"})
	n.runHolder("memory", amounts{"memory": "1Gi"})

	out, err := n.Daemon.Doctor()
	equal(t, "the report", out, "Prepared claims: 2. Problems: 0.\n")
	must(t, err)
	// Its look at the NRI socket must not cost the daemon its connection.
	must(t, n.Daemon.Ready(t.Context()))
}

func TestDoctorNamesEachProblemWithAFixThatWorks(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{PartitionFiles: true}).up()
	neighbour, _ := n.run(pod("neighbour", container("app")))
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	n.runHolder("damaged", amounts{"cpu": "2"})
	n.runHolder("specless", amounts{"cpu": "2"})
	n.Daemon.Stop()

	must(t, neighbour.Cgroup.Write("cpuset.cpus", allCPUs.String()))
	must(t, app.Cgroup.Write("cpu.max", "200000 100000"))
	must(t, app.Cgroup.Write("cpuset.cpus.partition", "member"))
	bad := n.rewrite(n.record("damaged"), flipCPU)
	must(t, os.Remove(n.spec("specless")))
	n.write(n.Paths.Kubelet, "cpu_manager_state", `{"policyName":"static"}`)
	n.Runtime.Stop()

	out, err := n.Daemon.Doctor("-o", "json")
	equal(t, "the exit code", exitCode(err), 1)
	var report doctor.Report
	must(t, json.Unmarshal([]byte(out), &report))
	for problem, fix := range map[string]string{
		"cpuset.cpus of " + neighbour.Cgroup.Path:     "the daemon repairs",
		"cpu.max of " + app.Cgroup.Path:               "the daemon repairs",
		"cpuset.cpus.partition of " + app.Cgroup.Path: "fenceReason",
		n.record("damaged") + " is damaged":           "restart the daemon",
		"specless has no CDI spec":                    "restart the daemon",
		"static":                                      "cpuManagerPolicy",
		"NRI":                                         "containerd",
	} {
		if !slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
			return strings.Contains(f.Problem, problem) && strings.Contains(f.Fix, fix)
		}) {
			t.Errorf("no problem mentions %q with a fix that mentions %q in:\n%s", problem, fix, report)
		}
	}
	text, err := n.Daemon.Doctor()
	equal(t, "the exit code", exitCode(err), 1)
	equal(t, "the report as text", text, report.String())
	equal(t, "the damaged record", string(n.read(n.record("damaged"))), string(bad))
	must(t, has(app, files{"cpu.max": "200000"})())

	must(t, errors.Join(os.Remove(filepath.Join(n.Paths.Kubelet, "cpu_manager_state")), n.Runtime.Start()))
	eventually(t, n.up().healthy)
}

func TestBundleHoldsTheMachineAndTheRecordsButNoCredentials(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	archive, err := n.Daemon.Doctor("--bundle", "-")
	must(t, err)
	dir := t.TempDir()
	untar := exec.Command("tar", "-xz", "--strip-components=1", "-C", dir)
	untar.Stdin = strings.NewReader(archive)
	_, err = process.Output(untar)
	must(t, err)

	describe := func(hostRoot string) string {
		out, err := process.Output(exec.Command(filepath.Join(workDir, "bin", "dranuma"), "topology", "-o", "json", "--host-root", hostRoot))
		must(t, err)
		return out
	}
	equal(t, "the bundle's machine", describe(filepath.Join(dir, "machine")), describe(n.Paths.Root))
	for name, want := range map[string]string{
		"report.txt": "Problems: 0",
		"ledger/" + filepath.Base(n.record("app")):   app.FirstCPUs.String(),
		"cdi/" + filepath.Base(n.spec("app")):        app.FirstCPUs.String(),
		"cgroups" + app.Cgroup.Path + "/cpuset.cpus": app.FirstCPUs.String(),
	} {
		mentions(t, string(n.read(filepath.Join(dir, name))), want)
	}
	found, err := process.Output(exec.Command("grep", "-rl", "token:", dir))
	equal(t, "grep's exit code, having found credentials in "+found, exitCode(err), 1)

	_, err = n.Daemon.Doctor("--bundle", filepath.Join(dir, "report.txt"))
	refused(t, err, "name a new file")
}
