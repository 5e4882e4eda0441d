package testbed

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// ChangeValues upgrades the release with helmArgs, such as "--values", and has the
// kubelet show the daemon its new config at once. The returned function goes back to
// the values from before, whatever has been changed since.
func (c *Cluster) ChangeValues(ctx context.Context, helmArgs ...string) (undo func(context.Context) error, err error) {
	revision, err := c.Helm(ctx, "get", "all", release, "-n", DriverNamespace, "--template={{.Release.Version}}")
	if err != nil {
		return nil, err
	}
	if err := c.BeginUpgrade(ctx, helmArgs...); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		if _, err := c.Helm(ctx, "rollback", release, strings.TrimSpace(revision), "-n", DriverNamespace, "--force-conflicts"); err != nil {
			return err
		}
		return c.refreshConfig(ctx)
	}, c.refreshConfig(ctx)
}

// refreshConfig annotates the daemon's pod, which makes the kubelet update the pod's
// ConfigMap volume. That would otherwise take up to a minute.
func (c *Cluster) refreshConfig(ctx context.Context) error {
	if err := c.AwaitRollout(ctx); err != nil {
		return err
	}
	_, err := c.Kubectl(ctx, "annotate", "pods", "--selector", daemonPods, "-n", DriverNamespace, "--overwrite",
		fmt.Sprint("testbed/touched=", time.Now().UnixNano()))
	return err
}
