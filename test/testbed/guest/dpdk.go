package guest

import (
	"context"
	_ "embed"
)

//go:embed dpdk/build.sh
var dpdkScript string

// DPDK returns a directory with the dpdk-testpmd of the host's Debian release and its
// libraries, laid out as the root of a container image.
func DPDK(ctx context.Context) (string, error) {
	suite, err := hostSuite()
	if err != nil {
		return "", err
	}
	return extractFiles(ctx, "dpdk", suite, dpdkScript)
}
