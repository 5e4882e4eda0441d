package guest

import (
	"context"
	"embed"
	"errors"
	"path/filepath"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

//go:embed extract
var extractScripts embed.FS

const (
	// crunSuite is the Debian release whose crun the guest can run, and so the guest's own
	// release then. Debian 12's crun is too old for containerd 2, and conda-forge's is built
	// without systemd and without the eBPF that device rules need on cgroup v2.
	crunSuite = "trixie"
	// kindNodeSuite is the Debian release of kind's own node image.
	kindNodeSuite = "trixie"
)

// DPDK returns a directory with the dpdk-testpmd of the host's Debian release and its
// libraries, laid out as the root of a container image.
func DPDK(ctx context.Context) (string, error) { return extractFromHostSuite(ctx, "dpdk") }

// Postgres is like [DPDK], for PostgreSQL.
func Postgres(ctx context.Context) (string, error) { return extractFromHostSuite(ctx, "postgres") }

// Cyclictest is like [DPDK], for the cyclictest of rt-tests.
func Cyclictest(ctx context.Context) (string, error) { return extractFromHostSuite(ctx, "cyclictest") }

// KindNode returns a directory with root.tar, the Debian part of a node image for kind, and
// with iptables, which is laid out as the root of a container image.
func KindNode(ctx context.Context) (string, error) { return extract(ctx, "kindnode", kindNodeSuite) }

func extractFromHostSuite(ctx context.Context, name string) (string, error) {
	suite, err := hostSuite()
	if err != nil {
		return "", err
	}
	return extract(ctx, name, suite)
}

// extract runs extract/NAME.sh, which takes files out of a Debian release's packages, and
// returns the cached directory that holds them.
func extract(ctx context.Context, name, suite string) (string, error) {
	prelude, preludeErr := extractScripts.ReadFile("extract/prelude.sh")
	body, bodyErr := extractScripts.ReadFile("extract/" + name + ".sh")
	if err := errors.Join(preludeErr, bodyErr, installHostPackages(ctx)); err != nil {
		return "", err
	}
	script := string(prelude) + string(body)
	dir, err := programs.Cached(ctx, name, []string{suite, script}, func(dir string) error {
		cmd := asRoot(ctx, "sh", "-c", script, name+".sh", suite, owner())
		cmd.Dir = dir
		_, err := process.Output(cmd)
		return err
	})
	return filepath.Join(dir, "files"), err
}
