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

// These flags say how the node is booted. A kept cluster must have been booted the same
// way.
var (
	cgroupDriver = flag.String("cgroup-driver", string(guest.Systemd), "systemd or cgroupfs")
	isolcpus     = flag.String("isolcpus", "", "CPUs for the kernel to isolate")
)

var full = flag.Bool("full", false, "run the cases that do not fit CI's time too")

// onlyInFull skips a slow case without -full. otherwise names the integration test
// that covers most of it.
func onlyInFull(t *testing.T, otherwise string) {
	t.Helper()
	if !*full {
		t.Skipf(`this is slow, and the integration test %s covers most of it; "make e2e FULL=1" and "make e2e-full" run it`, otherwise)
	}
}

func guestOptions() guest.Options {
	options := guest.Options{CgroupDriver: guest.CgroupDriver(*cgroupDriver)}
	if *isolcpus != "" {
		options.KernelArgs = []string{"isolcpus=" + *isolcpus}
	}
	return options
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
		cluster, err = testbed.Start(ctx, testbed.Options{Guest: guestOptions()})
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
