package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// DriverNamespace holds the chart's release.
	DriverNamespace = "dranuma"

	release = "dranuma"
	chart   = "deployments/helm/dranuma"

	daemonPods  = "app.kubernetes.io/component=node"
	releasePods = "app.kubernetes.io/instance=" + release
)

// InstallDriver builds the checkout and installs it, as [Cluster.Install] does.
func (c *Cluster) InstallDriver(ctx context.Context, helmArgs ...string) error {
	var build Build
	err := Step("Building the driver's image", func() (err error) {
		build, err = BuildCheckout(ctx, "")
		return err
	})
	if err != nil {
		return err
	}
	return c.Install(ctx, build, helmArgs...)
}

// Install loads a build's image, installs its chart, and returns once the driver
// is ready. It replaces a driver that is already there, and that driver's values.
// helmArgs, such as "--set", are passed on.
func (c *Cluster) Install(ctx context.Context, build Build, helmArgs ...string) error {
	return Step("Loading the image and installing the chart", func() error {
		verb, flags := "install", []string{"--create-namespace"}
		if _, err := c.Helm(ctx, "status", release, "-n", DriverNamespace); err == nil {
			// If the tag is unchanged, only a new pod runs the new image.
			if err := c.StopDriver(ctx); err != nil {
				return err
			}
			// StopDriver now owns the DaemonSet's node selector, and helm must take it back.
			verb, flags = "upgrade", []string{"--reset-values", "--force-conflicts"}
		}
		if err := c.deploy(ctx, verb, build, append(flags, helmArgs...)); err != nil {
			return err
		}
		return c.StartDriver(ctx)
	})
}

// UpgradeTo moves the release to another build with the command that the manual
// gives to users, and returns once the DaemonSet has rolled out.
func (c *Cluster) UpgradeTo(ctx context.Context, build Build) error {
	if err := c.deploy(ctx, "upgrade", build, []string{"--reset-then-reuse-values"}); err != nil {
		return err
	}
	return c.AwaitRollout(ctx)
}

// deploy loads a build's image, and runs "helm install" or "helm upgrade" on its chart.
func (c *Cluster) deploy(ctx context.Context, verb string, build Build, helmArgs []string) error {
	if err := c.Guest.ImportImage(ctx, bytes.NewReader(build.archive)); err != nil {
		return err
	}
	command := []string{verb, release, build.chart, "-n", DriverNamespace}
	_, err := c.Helm(ctx, slices.Concat(command, build.values, helmArgs)...)
	return err
}

// UpgradeDriver changes the release's values: it runs "helm upgrade" on the checkout's
// chart with helmArgs, and returns once the DaemonSet has rolled out. It undoes
// StopDriver too.
func (c *Cluster) UpgradeDriver(ctx context.Context, helmArgs ...string) error {
	if err := c.BeginUpgrade(ctx, helmArgs...); err != nil {
		return err
	}
	return c.AwaitRollout(ctx)
}

// BeginUpgrade is UpgradeDriver without the wait.
func (c *Cluster) BeginUpgrade(ctx context.Context, helmArgs ...string) error {
	command := []string{"upgrade", release, chart, "-n", DriverNamespace, "--reuse-values", "--force-conflicts"}
	_, err := c.Helm(ctx, append(command, helmArgs...)...)
	return err
}

// AwaitRollout returns once the daemon is of the latest revision, and ready.
func (c *Cluster) AwaitRollout(ctx context.Context) error {
	_, err := c.Kubectl(ctx, "rollout", "status", "daemonset/"+release, "-n", DriverNamespace, "--timeout", Patience.String())
	return err
}

// UninstallDriver removes the release, and returns once its pods are gone.
func (c *Cluster) UninstallDriver(ctx context.Context) error {
	if _, err := c.Helm(ctx, "uninstall", release, "-n", DriverNamespace); err != nil {
		return err
	}
	return c.awaitNoPods(ctx, releasePods)
}

// StopDriver takes the daemon off the node, and returns once its pod is gone.
func (c *Cluster) StopDriver(ctx context.Context) error {
	if err := c.setStopSelector(ctx, `"true"`); err != nil {
		return err
	}
	return c.awaitNoPods(ctx, daemonPods)
}

func (c *Cluster) awaitNoPods(ctx context.Context, selector string) error {
	return Eventually(ctx, func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(DriverNamespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err == nil && len(pods.Items) > 0 {
			return fmt.Errorf("pod %s is still there", pods.Items[0].Name)
		}
		return err
	})
}

// StartDriver undoes StopDriver, and returns once the daemon is ready and the
// node has a ResourceSlice. It is harmless when the daemon is running.
func (c *Cluster) StartDriver(ctx context.Context) error {
	if err := c.setStopSelector(ctx, "null"); err != nil {
		return err
	}
	return Eventually(ctx, func(ctx context.Context) error {
		if _, err := c.DriverPod(ctx); err != nil {
			return err
		}
		published, err := c.Client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{})
		if err == nil && len(published.Items) == 0 {
			return errors.New("the driver has published no ResourceSlice")
		}
		return err
	})
}

// DriverPod returns the daemon's pod, or an error if none is ready.
func (c *Cluster) DriverPod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := c.Client.CoreV1().Pods(DriverNamespace).List(ctx, metav1.ListOptions{LabelSelector: daemonPods})
	if err != nil {
		return nil, err
	}
	if len(pods.Items) != 1 {
		return nil, fmt.Errorf("the daemon has %d pods, want 1", len(pods.Items))
	}
	return &pods.Items[0], checkReady(&pods.Items[0])
}

// setStopSelector sets the DaemonSet's node selector for a label that no node has. value
// is JSON: a string adds the selector, and null removes it.
func (c *Cluster) setStopSelector(ctx context.Context, value string) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"nodeSelector":{"testbed/stopped":%s}}}}}`, value)
	_, err := c.Client.AppsV1().DaemonSets(DriverNamespace).Patch(ctx, release, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("patch the driver's DaemonSet: %w", err)
	}
	return nil
}
