// Package crash kills the real daemon, and makes its writes fail, while many
// claims come and go. The daemon is built with the race detector and has no
// hooks for this: every error that it meets comes from the kernel.
package crash

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// privateMountsEnv is set for the copy of the test that has its own mounts.
const privateMountsEnv = "DRANUMA_CRASH_PRIVATE_MOUNTS"

var seed = flag.Uint64("seed", 1, "decides the claims, and the order and spacing of the faults")

// TestMain runs the tests again in a user and a mount namespace of their own,
// where they can mount file systems without root, unseen by the machine.
func TestMain(m *testing.M) {
	if os.Getenv(privateMountsEnv) != "" {
		os.Exit(m.Run())
	}
	runtime.LockOSThread() // Pdeathsig follows the thread
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), privateMountsEnv+"=true")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	var exit *exec.ExitError
	if err := cmd.Run(); errors.As(err, &exit) {
		os.Exit(1)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "No user namespace:", err)
		os.Exit(m.Run())
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lacks says what the machine cannot do. Under CI that fails the test.
func lacks(t *testing.T, what string, err error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI needs %s: %v", what, err)
	}
	t.Logf("NOT TESTED in full, for want of %s: %v", what, err)
}

// newNode returns a node of a new cluster, whose daemon has the race detector
// and has not started. Each of its two NUMA nodes offers at least 30 CPUs.
func newNode(t *testing.T) (*fakenode.Cluster, *fakenode.Node) {
	if _, err := exec.LookPath("gcc"); err != nil {
		lacks(t, "gcc, for the race detector", err)
		t.SkipNow()
	}
	// Not t.TempDir: sockets need a short path, and a failure needs the logs.
	dir, err := os.MkdirTemp("", "dranuma")
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("The seed is %d. The logs are in %s", *seed, dir)
		} else {
			must(t, os.RemoveAll(dir))
		}
	})
	ctx, bin := t.Context(), filepath.Join(dir, "bin")
	must(t, programs.BuildRace(ctx, "./cmd/dranuma", filepath.Join(bin, "dranuma")))
	must(t, programs.Build(ctx, "./cmd/dranuma-hook", filepath.Join(bin, "dranuma-hook")))
	plane, err := controlplane.Start(ctx, controlplane.Options{Dir: dir})
	must(t, err)
	t.Cleanup(plane.Stop)
	cluster, err := fakenode.Install(ctx, plane, bin, dir)
	must(t, err)
	node, err := cluster.NewNode(ctx, fakenode.Options{
		Machine:        &synthetic.Spec{Sockets: 2, Cores: 16, Threads: 2, Memory: 16 << 30},
		PartitionFiles: true,
		DaemonArgs:     []string{"-v=2", "--reconcile-period=500ms", "--rescan-period=200ms"},
	})
	must(t, err)
	// A fault can keep a report out of the log, but not out of the exit status.
	node.Daemon.Env = []string{"GORACE=halt_on_error=1"}
	return cluster, node
}
