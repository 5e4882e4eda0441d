package workload

import (
	"context"
	"os"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// Cluster is a real control plane with the chart installed, to which a benchmark adds made-up nodes.
type Cluster struct {
	*fakenode.Cluster
	// Dir is a temporary directory, which lasts until [Cluster.Close].
	Dir   string
	plane *controlplane.ControlPlane
}

// Start builds the driver's programs, and starts the cluster. It may leave work for [Cluster.Close] even if it fails.
func (c *Cluster) Start(ctx context.Context) (err error) {
	if c.Dir, err = os.MkdirTemp("", "dranuma"); err != nil {
		return err
	}
	if err := fakenode.Build(ctx, c.Dir); err != nil {
		return err
	}
	if c.plane, err = controlplane.Start(ctx, controlplane.Options{Dir: c.Dir}); err != nil {
		return err
	}
	c.Cluster, err = fakenode.Install(ctx, c.plane, c.Dir, c.Dir)
	return err
}

// Close stops the control plane, and removes Dir. The caller must have closed its nodes.
func (c *Cluster) Close() error {
	if c.plane != nil {
		c.plane.Stop()
	}
	return os.RemoveAll(c.Dir)
}
