// Package testbed runs a whole cluster on one machine: a real control plane,
// and a virtual node with two NUMA nodes on which the chart installs the driver.
package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/guest"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// DirEnv names the environment variable that points tests and tools at the
// directory of a running cluster.
const DirEnv = "DRANUMA_TESTBED"

// Options configures a cluster. The zero value is a usual one.
type Options struct {
	// FeatureGates applies to the control plane, and to the kubelet unless
	// Guest has gates of its own.
	FeatureGates map[string]bool
	// Guest configures the node. The control plane is of its kubelet's release.
	Guest guest.Options
}

// Cluster is a running cluster with one node.
type Cluster struct {
	*controlplane.Admin
	Guest *guest.Guest
	// Dir holds the cluster's state and logs.
	Dir string

	plane    *controlplane.ControlPlane
	borrowed bool // another process started the cluster, and will end it
}

// Start boots a cluster and returns once it can run pods of WorkloadImage. The
// driver is not installed yet. Progress goes to standard error. ctx bounds only
// the start; call Close to end the cluster.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if err := Step("Preparing Kubernetes, containerd and Debian", func() error { return build(ctx, options.Guest) }); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "dranuma-testbed-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	if err := c.start(ctx, options); err != nil {
		c.Close(ctx.Err() == nil)
		return nil, err
	}
	return c, nil
}

// Connect returns the cluster that another process keeps running in dir.
func Connect(ctx context.Context, dir string) (*Cluster, error) {
	admin, adminErr := controlplane.Connect(filepath.Join(dir, controlplane.KubeconfigFile))
	node, nodeErr := guest.Connect(dir)
	err := cmp.Or(adminErr, nodeErr)
	if err == nil {
		_, err = admin.Client.CoreV1().Nodes().Get(ctx, guest.NodeName, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("no cluster runs in %q (start one with \"make testbed\", and set %s): %w", dir, DirEnv, err)
	}
	return &Cluster{Admin: admin, Guest: node, Dir: dir, borrowed: true}, nil
}

// Close ends the cluster and removes its directory. After a failure it keeps
// the logs, and says where. A cluster that came from Connect keeps running.
func (c *Cluster) Close(failed bool) {
	if failed {
		c.keepLogs()
	}
	if c.borrowed {
		return
	}
	if c.Guest != nil {
		c.Guest.Stop()
	}
	if c.plane != nil {
		c.plane.Stop()
	}
	if err := os.RemoveAll(c.Dir); err != nil {
		fmt.Fprintln(os.Stderr, "clean up:", err)
	}
}

// Reboot restarts the node with its disk kept, and returns once it is Ready.
func (c *Cluster) Reboot(ctx context.Context) error {
	bootID, err := c.Guest.Reboot(ctx)
	if err != nil {
		return err
	}
	return c.awaitNode(ctx, func(node *corev1.Node) bool { return node.Status.NodeInfo.BootID == bootID && nodeReady(node) })
}

// Step runs one stage of a long job, and shows it on standard error.
func Step(title string, run func() error) error {
	fmt.Fprintf(os.Stderr, "==> %s\n", title)
	start := time.Now()
	if err := run(); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "    done in %s\n", time.Since(start).Round(time.Second))
	return nil
}

func build(ctx context.Context, node guest.Options) error {
	// Build the guest first, because sudo may ask for a password, and the user is still
	// watching.
	if err := guest.Build(ctx, node); err != nil {
		return err
	}
	for _, name := range []string{"kubectl", "helm"} {
		if _, err := programs.Path(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) start(ctx context.Context, options Options) error {
	if options.Guest.FeatureGates == nil {
		options.Guest.FeatureGates = options.FeatureGates
	}
	route, err := guest.APIServerArgs(c.Dir)
	if err != nil {
		return err
	}
	err = Step("Starting the control plane", func() (err error) {
		c.plane, err = controlplane.Start(ctx, controlplane.Options{
			Dir: c.Dir, Release: options.Guest.Kubelet, FeatureGates: options.FeatureGates, APIServerArgs: route,
		})
		return err
	})
	if err != nil {
		return err
	}
	c.Admin = c.plane.Admin
	return Step("Booting a node with two NUMA nodes", func() (err error) {
		if c.Guest, err = guest.Start(ctx, c.Dir, c.plane, options.Guest); err != nil {
			return err
		}
		if err := c.importBaseImages(ctx); err != nil {
			return err
		}
		return c.awaitNode(ctx, nodeReady)
	})
}

func (c *Cluster) awaitNode(ctx context.Context, done func(*corev1.Node) bool) error {
	return Eventually(ctx, func(ctx context.Context) error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, guest.NodeName, metav1.GetOptions{})
		if err == nil && !done(node) {
			return errors.New("the node is not Ready")
		}
		return err
	})
}

func nodeReady(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
