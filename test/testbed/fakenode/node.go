package fakenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// startTimeout is how long a daemon may take to become ready.
const startTimeout = time.Minute

// Options configures a node. Every field is optional.
type Options struct {
	// Machine defaults to two NUMA nodes, each with four cores of two threads
	// and 8Gi of memory, of which 256Mi are 2Mi pages.
	Machine *synthetic.Spec
	// Runtime defaults to Containerd.
	Runtime RuntimeKind
	// DisableCDI is containerd's enable_cdi = false: the runtime skips CDI devices in silence.
	DisableCDI bool
	// SkipHooks makes the OCI runtime ignore the hooks in a container's spec.
	SkipHooks bool
	// CgroupDriver defaults to Systemd.
	CgroupDriver CgroupDriver
	// PartitionFiles gives cgroups the files of cpuset partitions, as Linux 6.7 does. The
	// files only keep what is written to them: no other cgroup loses CPUs.
	PartitionFiles bool
	// Config is the content of the NodeConfig file, and defaults to the chart's.
	Config string
	// KubeReserved is what the kubelet takes off the Node's allocatable, beside
	// its eviction threshold.
	KubeReserved corev1.ResourceList
	// DaemonArgs are added to the daemon's flags.
	DaemonArgs []string
}

var defaultMachine = synthetic.Spec{
	Sockets: 2, Cores: 4, Threads: 2, Memory: 16 << 30,
	Hugepages: hugepage.Amounts{hugepage.Size2Mi: 256 << 20},
}

// Node is a made-up node of a Cluster.
type Node struct {
	Name    string
	Paths   Paths
	Machine *machine.Machine
	Kubelet *Kubelet
	Runtime *Runtime
	Daemon  *Daemon

	cluster  *Cluster
	api      atomic.Pointer[APILog]
	cgroups  *cgroupTree
	spec     synthetic.Spec
	reserved corev1.ResourceList
}

// NewNode adds a node whose kubelet and runtime are up, and whose daemon is
// yet to be started. ctx bounds only this call; Close removes the node.
func (c *Cluster) NewNode(ctx context.Context, options Options) (*Node, error) {
	name := fmt.Sprintf("node-%d", c.nodes.Add(1))
	paths := pathsUnder(filepath.Join(c.dir, name))
	spec := cmp.Or(options.Machine, &defaultMachine)
	if err := fakesysfs.Write(*spec, paths.Root); err != nil {
		return nil, fmt.Errorf("write the sysfs of %s: %w", name, err)
	}
	driver := cmp.Or(options.CgroupDriver, Systemd)
	runtime, err := newRuntime(paths, stack{
		kind: cmp.Or(options.Runtime, Containerd), driver: driver, skipCDI: options.DisableCDI, skipHooks: options.SkipHooks,
	})
	if err != nil {
		return nil, err
	}
	cgroups := &cgroupTree{paths: paths, machine: spec.Machine(), partitions: options.PartitionFiles}
	n := &Node{
		Name:     name,
		Paths:    paths,
		Machine:  cgroups.machine,
		Kubelet:  &Kubelet{client: c.Client, paths: paths, driver: driver, cgroups: cgroups, runtime: runtime},
		Runtime:  runtime,
		Daemon:   newDaemon(filepath.Join(c.bin, "dranuma"), name, paths, options.DaemonArgs),
		cluster:  c,
		cgroups:  cgroups,
		spec:     *spec,
		reserved: options.KubeReserved,
	}
	if err := n.join(ctx, options.Config); err != nil {
		return nil, err
	}
	return n, n.boot()
}

// join creates the Node object, and the files that the chart's pod would mount.
func (n *Node) join(ctx context.Context, config string) error {
	object, err := n.cluster.createNode(ctx, n.Name, nodeStatus(n.Machine, n.reserved))
	if err != nil {
		return err
	}
	files, err := n.cluster.chartFiles(ctx)
	if err != nil {
		return err
	}
	if config != "" {
		files[filepath.Base(n.Paths.Config)] = config
	}
	return errors.Join(n.Mount(files), n.cluster.writeKubeconfig(ctx, object, n.Paths.Kubeconfig))
}

func (n *Node) boot() error {
	if err := errors.Join(n.Paths.create(), n.cgroups.mount(), n.Kubelet.boot()); err != nil {
		return fmt.Errorf("boot %s: %w", n.Name, err)
	}
	return n.Runtime.Start()
}

func (n *Node) powerOff() error {
	if n.Daemon.Process != nil {
		n.Daemon.Kill()
	}
	n.Runtime.Stop()
	n.Runtime.forgetAll()
	return errors.Join(n.cgroups.unmount(), n.Kubelet.replacePlugin(nil))
}

// StartDaemon launches the daemon, registers it with the kubelet, and returns
// once it is ready. It may be called again after the daemon has ended.
func (n *Node) StartDaemon(ctx context.Context) error {
	if err := n.Daemon.Launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := n.Daemon.Await(ctx, n.Kubelet.Register); err != nil {
		return err
	}
	return n.Daemon.Await(ctx, n.Daemon.Ready)
}

// Reboot cuts the power and boots again. Afterwards the kubelet and the runtime are up,
// and the daemon is not. Every Pod is gone, and so are the cgroups, the CDI specs and the
// run directory.
func (n *Node) Reboot() error {
	err := n.powerOff()
	for _, volatile := range []string{n.Paths.Cgroup, n.Paths.CDI, n.Paths.Run} {
		err = errors.Join(err, os.RemoveAll(volatile))
	}
	if err != nil {
		return err
	}
	return n.boot()
}

// Close ends the node's processes and deletes its Node object. The files stay.
func (n *Node) Close() error {
	if n.Daemon.Process != nil {
		n.Daemon.Discard()
	}
	return errors.Join(n.powerOff(), n.cluster.Client.CoreV1().Nodes().Delete(context.Background(), n.Name, metav1.DeleteOptions{}))
}
