package testbed

import (
	"context"

	"github.com/dranuma/dranuma/test/testbed/guest"
)

// ImportDPDK gives the node a small stand-in for the image of demo/examples/dpdk:
// the dpdk-testpmd of the host's Debian release, on top of [WorkloadImage].
func (c *Cluster) ImportDPDK(ctx context.Context) error {
	return c.importStandIn(ctx, "localhost/dpdk:example", guest.DPDK)
}

// ImportCyclictest is like [Cluster.ImportDPDK], for the cyclictest of demo/examples/realtime.
func (c *Cluster) ImportCyclictest(ctx context.Context) error {
	return c.importStandIn(ctx, "localhost/rt-tests:example", guest.Cyclictest)
}

func (c *Cluster) importStandIn(ctx context.Context, reference string, extract func(context.Context) (string, error)) error {
	dir, err := extract(ctx)
	if err != nil {
		return err
	}
	img, err := workloadImageWith(ctx, dir)
	if err != nil {
		return err
	}
	img.Reference = reference
	return c.ImportImage(ctx, img)
}
