package testbed

import (
	"context"

	"github.com/dranuma/dranuma/test/testbed/guest"
)

// dpdkImage is the image that demo/examples/dpdk names.
const dpdkImage = "localhost/dpdk:example"

// ImportDPDK gives the node a small stand-in for the image of the example's Containerfile:
// the dpdk-testpmd of the host's Debian release, on top of [WorkloadImage].
func (c *Cluster) ImportDPDK(ctx context.Context) error {
	dir, err := guest.DPDK(ctx)
	if err != nil {
		return err
	}
	img, err := workloadImageWith(ctx, dir)
	if err != nil {
		return err
	}
	img.Reference = dpdkImage
	return c.ImportImage(ctx, img)
}
