package testbed

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const (
	// DriverNamespace holds the chart's release.
	DriverNamespace = "dranuma"

	release = "dranuma"
	chart   = "deployments/helm/dranuma"

	daemonPods  = "app.kubernetes.io/component=node"
	releasePods = "app.kubernetes.io/instance=" + release
)

// InstallDriver builds the image from the checkout, installs the chart, and
// returns once the driver is ready. It replaces a driver that is already
// there. helmArgs, such as "--set", are passed on.
func (c *Cluster) InstallDriver(ctx context.Context, helmArgs ...string) error {
	err := Step("Building and loading the driver's image", func() error {
		driver, err := image.Driver(ctx, programs.Root(), image.DefaultReference, guestArch)
		if err != nil {
			return err
		}
		return c.ImportImage(ctx, driver)
	})
	if err != nil {
		return err
	}
	return Step("Installing the chart", func() error {
		command := []string{"install", release, chart, "-n", DriverNamespace, "--create-namespace"}
		if _, err := c.Helm(ctx, "status", release, "-n", DriverNamespace); err == nil {
			// Helm must take the node selector back from StopDriver.
			command = []string{"upgrade", release, chart, "-n", DriverNamespace, "--reset-values", "--force-conflicts"}
			// The tag is unchanged, so only a new pod runs the new image.
			if err := c.StopDriver(ctx); err != nil {
				return err
			}
		}
		if _, err := c.Helm(ctx, append(command, helmArgs...)...); err != nil {
			return err
		}
		return c.StartDriver(ctx)
	})
}

// UpgradeDriver runs "helm upgrade" with the release's values and helmArgs, and
// returns once the DaemonSet has rolled out. It undoes StopDriver too.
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

// setStopSelector sets, to a JSON value, a node selector that no node matches.
func (c *Cluster) setStopSelector(ctx context.Context, value string) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"nodeSelector":{"testbed/stopped":%s}}}}}`, value)
	_, err := c.Client.AppsV1().DaemonSets(DriverNamespace).Patch(ctx, release, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("patch the driver's DaemonSet: %w", err)
	}
	return nil
}
