package guest

import (
	"context"
	_ "embed"
)

//go:embed crun/build.sh
var crunScript string

// crunSuite is the Debian release whose crun the guest can run, and so the guest's own
// release then. Debian 12's crun is too old for containerd 2, and conda-forge's is built
// without systemd and without the eBPF that device rules need on cgroup v2.
const crunSuite = "trixie"

// buildCrun returns a directory with bin/crun, and in lib what it needs beyond the system.
func buildCrun(ctx context.Context) (string, error) {
	return extractFiles(ctx, "crun", crunSuite, crunScript)
}
