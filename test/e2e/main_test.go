//go:build e2e

// Package e2e tests the chart and the image on a real kernel, runtime and
// kubelet. The tests share one node, run one at a time, and each leaves it empty.
package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/guest"
)

var (
	cluster   *testbed.Cluster
	numaNodes []testbed.NUMANode
	allCPUs   mask.Set
)

// stack is the software of the node. A kept cluster must have been booted with the same.
var stack = testbed.Stack{CgroupDriver: guest.Systemd}

func init() {
	flag.StringVar((*string)(&stack.CgroupDriver), "cgroup-driver", string(stack.CgroupDriver), "systemd or cgroupfs")
	flag.StringVar(&stack.IsolCPUs, "isolcpus", "", "CPUs for the kernel to isolate")
	flag.Func("stack", `a stack of "make e2e-stacks", or "gigantic", in place of those two flags`, func(name string) (err error) {
		stack, err = testbed.StackNamed(name)
		return err
	})
}

var full = flag.Bool("full", false, "run the cases that do not fit CI's time too")

// onlyInFull skips a slow case without -full. otherwise names the integration test
// that covers most of it.
func onlyInFull(t *testing.T, otherwise string) {
	t.Helper()
	if !*full {
		t.Skipf(`this is slow, and the integration test %s covers most of it; "make e2e FULL=1" and "make e2e-full" run it`, otherwise)
	}
}

// onlyInFullWithoutTwin is onlyInFull for a case that only a real node can show.
func onlyInFullWithoutTwin(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip(`this is slow; "make e2e FULL=1" and "make e2e-full" run it`)
	}
}

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	dir := os.Getenv(testbed.DirEnv)
	if dir != "" {
		cluster, err = testbed.Connect(ctx, dir)
	} else {
		cluster, err = testbed.Start(ctx, testbed.Options{Guest: stack.GuestOptions()})
	}
	if err != nil {
		return err
	}
	defer func() { cluster.Close(err != nil && ctx.Err() == nil) }()

	// A kept cluster is tested with whichever driver was installed there.
	if dir != "" {
		err = cluster.StartDriver(ctx)
	} else {
		err = cluster.InstallDriver(ctx)
	}
	if err != nil {
		return err
	}
	if numaNodes, err = cluster.NUMANodes(ctx); err != nil {
		return err
	}
	for _, node := range numaNodes {
		allCPUs = allCPUs.Union(node.CPUs)
	}
	return runTests(ctx, m)
}

// runTests returns early on Ctrl-C, so that the cluster is cleaned up.
func runTests(ctx context.Context, m *testing.M) error {
	status := make(chan int, 1)
	go func() { status <- m.Run() }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case code := <-status:
		if code != 0 {
			return fmt.Errorf("the tests ended with status %d", code)
		}
		return nil
	}
}
