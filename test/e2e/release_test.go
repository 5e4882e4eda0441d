//go:build e2e

package e2e

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/deployments/release"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

var releaseDir = flag.String("release", "", `absolute path of what "make release" wrote; by default a release is built`)

// This follows docs/user/tasks/install.md, in a directory outside the checkout.
func TestReleaseInstallsAndPinsAPod(t *testing.T) {
	onlyInFull(t, "TestExamplesGetWhatTheyDescribe")
	dir := fetchRelease(t)
	chart := onHost(t, dir, "sh", "-c", "ls dranuma-*.tgz")
	version := strings.TrimSuffix(strings.TrimPrefix(chart, "dranuma-"), ".tgz")

	onHost(t, dir, "sha256sum", "--check", "--strict", "checksums.txt")
	equal(t, "files with a checksum", onHost(t, dir, "awk", "{ print $2 }", "checksums.txt"),
		onHost(t, dir, "env", "LC_ALL=C", "ls", "--ignore=checksums.txt"))
	onHost(t, dir, "tar", "-xzf", "dranuma-"+version+"-linux-amd64.tar.gz")
	for _, command := range []string{"dranuma", "dranuma-hook", "kubectl-numa"} {
		if got := onHost(t, dir, "./"+command, "--version"); !strings.HasSuffix(got, " version "+version) {
			t.Errorf("%s --version prints %q, want version %s", command, got, version)
		}
	}
	archive, err := os.Open(filepath.Join(dir, "dranuma-image-"+version+"-linux-amd64.tar"))
	must(t, err)
	defer archive.Close()
	must(t, cluster.Guest.ImportImage(t.Context(), archive))

	must(t, cluster.UninstallDriver(t.Context()))
	t.Cleanup(func() { restoreDriver(t) })
	pinsAPod := func(t *testing.T) {
		must(t, cluster.StartDriver(t.Context()))
		running, err := cluster.Exec(t.Context(), daemonPod(t), "node", "dranuma", "--version")
		must(t, err)
		equal(t, "the daemon", strings.TrimSpace(running), "dranuma version "+version)
		pod := newNamespace(t).runExample(t, "minimal")
		held := placementOf(t, pod).cpus
		equal(t, "held CPUs", held.Len(), 2)
		equal(t, "the first command's CPUs", startingCPUs(t, pod, app), held)
	}
	t.Run("install.yaml", func(t *testing.T) {
		t.Cleanup(func() {
			_, err := cluster.Kubectl(context.Background(), "delete", "--ignore-not-found", "--cascade=foreground", "--filename", filepath.Join(dir, "install.yaml"))
			must(t, err)
		})
		onHost(t, dir, "kubectl", "apply", "--filename", "install.yaml")
		t.Run("pins a pod", pinsAPod)
		t.Run("retires", func(t *testing.T) {
			onHost(t, dir, "kubectl", "--namespace=dranuma", "patch", "daemonset", "dranuma", "--type=json",
				`--patch=[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--retire=true"},
				{"op": "replace", "path": "/spec/updateStrategy/rollingUpdate/maxUnavailable", "value": "100%"}]`)
			must(t, cluster.AwaitRollout(t.Context()))
			equal(t, "files", driverFiles(t), "")
		})
	})
	t.Run("the packaged chart", func(t *testing.T) {
		onHost(t, dir, "helm", "install", "dranuma", chart, "--namespace", testbed.DriverNamespace, "--create-namespace")
		pinsAPod(t)
	})
}

// fetchRelease returns a temporary directory that holds a release.
func fetchRelease(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	if *releaseDir != "" {
		must(t, os.CopyFS(dir, os.DirFS(*releaseDir)))
		return dir
	}
	helm, err := programs.Path(t.Context(), "helm")
	must(t, err)
	// Neither version nor repository is the default, so the test fails if the chart falls
	// back to the checkout's image.
	r := release.Release{Root: programs.Root(), Helm: helm, Version: "0.0.0-e2e", Repository: "localhost/released/dranuma"}
	must(t, r.Write(t.Context(), dir))
	return dir
}

// restoreDriver goes back to the checkout's chart with its default values, and so
// to the image that the node had before the test.
func restoreDriver(t *testing.T) {
	t.Helper()
	ctx := context.Background()
	_, err := cluster.Helm(ctx, "upgrade", "--install", "dranuma", "deployments/helm/dranuma",
		"--namespace", testbed.DriverNamespace, "--create-namespace", "--reset-values", "--force-conflicts")
	must(t, err)
	must(t, cluster.AwaitRollout(ctx))
	must(t, cluster.StartDriver(ctx))
}
