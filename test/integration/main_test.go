// Package integration tests the real daemon and hook against a real control
// plane that has the chart installed. Each test has a node and a namespace of
// its own; package fakenode says what is made up about the node.
package integration

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

var (
	// workDir holds every file of the run, and is kept if a test fails.
	workDir string
	// shared is the cluster of all tests that do not break or reconfigure it.
	shared *fakenode.Cluster
	// kubernetesMinor is 34 for a control plane of Kubernetes 1.34.
	kubernetesMinor uint
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe logs and the nodes' files are in %s\n", err, workDir)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if !slices.Contains(runtimes, defaultRuntime) {
		return fmt.Errorf("DRANUMA_RUNTIME is %q; set it to one of %q", defaultRuntime, runtimes)
	}
	ctx := context.Background()
	if workDir, err = os.MkdirTemp("", "dranuma"); err != nil {
		return err
	}
	if err := fakenode.Build(ctx, filepath.Join(workDir, "bin")); err != nil {
		return err
	}
	if kubernetesMinor, err = controlplane.Minor(ctx); err != nil {
		return err
	}
	if shared, err = startCluster(ctx, nil); err != nil {
		return err
	}
	status := m.Run()
	shared.Stop()
	if status != 0 {
		return fmt.Errorf("the tests ended with status %d", status)
	}
	return os.RemoveAll(workDir)
}

func startCluster(ctx context.Context, gates map[string]bool, apiServerArgs ...string) (*fakenode.Cluster, error) {
	dir, err := os.MkdirTemp(workDir, "")
	if err != nil {
		return nil, err
	}
	allGates := map[string]bool{}
	if kubernetesMinor < 36 {
		allGates["DRAConsumableCapacity"] = true
	}
	maps.Copy(allGates, gates)
	plane, err := controlplane.Start(ctx, controlplane.Options{Dir: dir, FeatureGates: allGates, APIServerArgs: apiServerArgs})
	if err != nil {
		return nil, err
	}
	cluster, err := fakenode.Install(ctx, plane, filepath.Join(workDir, "bin"), dir)
	if err != nil {
		plane.Stop()
		return nil, err
	}
	return cluster, nil
}

// privateCluster starts a cluster that no other test uses.
func privateCluster(t *testing.T, gates map[string]bool, apiServerArgs ...string) *fakenode.Cluster {
	t.Helper()
	cluster, err := startCluster(t.Context(), gates, apiServerArgs...)
	must(t, err)
	t.Cleanup(cluster.Stop)
	return cluster
}

// needsKubernetes skips a test of a feature that came with Kubernetes 1.minor.
func needsKubernetes(t *testing.T, minor uint, feature string) {
	t.Helper()
	if kubernetesMinor < minor {
		t.Skipf("%s needs Kubernetes 1.%d, and this is 1.%d", feature, minor, kubernetesMinor)
	}
}

// needsSecondDevice skips a test in which a claim must go beyond a node's first
// device. The scheduler of 1.34 checks such a claim against the first one's capacity.
func needsSecondDevice(t *testing.T) {
	t.Helper()
	needsKubernetes(t, 35, "a scheduler that checks the capacity of the right device")
}
