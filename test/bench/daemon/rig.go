package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// bigMachine has 768 CPUs, for 250 claims of a core each and more that come and go.
var bigMachine = synthetic.Spec{Sockets: 2, Cores: 192, Threads: 2, CoresPerL3: 8, Memory: 1 << 40}

// chartConfig is the NodeConfig that the chart installs by default.
const chartConfig = "{apiVersion: dra.numa/v1alpha1, kind: NodeConfig, protectMemory: true}"

// rateLimits are out of reach. Two plugins that waited for the same limiter
// would look alike, however slow one was.
var rateLimits = []string{"--kube-api-qps=10000", "--kube-api-burst=10000"}

// rig is the cluster. As on a real node, a plugin's own directory is on a disk,
// and the CDI specs, the run directory and the cgroups are in memory.
type rig struct {
	*fakenode.Cluster
	diskDir, memoryDir string
	cleanups           []func() error
}

// start may leave work for close even if it fails.
func (r *rig) start(ctx context.Context, disk string) (err error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(disk, &fs); err == nil && fs.Type == unix.TMPFS_MAGIC {
		return fmt.Errorf("%s is a tmpfs, where a sync costs nothing; give another -disk", disk)
	}
	if r.diskDir, err = r.tempDir(disk); err != nil {
		return err
	}
	if r.memoryDir, err = r.tempDir("/dev/shm"); err != nil {
		return err
	}
	if err := r.build(ctx); err != nil {
		return err
	}
	unix.Sync() // or the first syncs would wait for the binaries
	plane, err := controlplane.Start(ctx, controlplane.Options{Dir: r.memoryDir})
	if err != nil {
		return err
	}
	r.onClose(func() error { plane.Stop(); return nil })
	if r.Cluster, err = fakenode.Install(ctx, plane, r.diskDir, r.memoryDir); err != nil {
		return err
	}
	return workload.CreateTemplate(ctx, r.Client, workload.Size(holderCPUs))
}

// build compiles the programs as for the image.
func (r *rig) build(ctx context.Context) error {
	for _, pkg := range []string{"./cmd/dranuma", "./cmd/dranuma-hook", "./test/bench/floor"} {
		binary, err := image.Compile(ctx, programs.Root(), pkg, runtime.GOARCH)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.diskDir, filepath.Base(pkg)), binary, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) onClose(cleanup func() error) { r.cleanups = append(r.cleanups, cleanup) }

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		if err := cleanup(); err != nil {
			fmt.Fprintln(os.Stderr, "clean up:", err)
		}
	}
}

func (r *rig) tempDir(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "dranuma")
	if err != nil {
		return "", err
	}
	r.onClose(func() error { return os.RemoveAll(dir) })
	return filepath.Abs(dir)
}

// bareNode returns a node on which no plugin runs yet.
func (r *rig) bareNode(ctx context.Context, daemonArgs ...string) (*fakenode.Node, error) {
	n, err := r.NewNode(ctx, fakenode.Options{
		Machine: &bigMachine, Config: chartConfig, PartitionFiles: true, DaemonArgs: slices.Concat(rateLimits, daemonArgs),
	})
	if err != nil {
		return nil, err
	}
	r.onClose(n.Close)
	onDisk := filepath.Join(r.diskDir, n.Name)
	return n, errors.Join(os.Mkdir(onDisk, 0o755), os.Remove(n.Paths.Plugin()), os.Symlink(onDisk, n.Paths.Plugin()))
}

// floorSide starts the floor on a node of its own. It has the credentials of the daemon on the given node, because only
// those may write the status of that node's claims.
func (r *rig) floorSide(ctx context.Context, of *node, name string, writesStatus bool) (*side, error) {
	n, err := r.bareNode(ctx)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(filepath.Join(r.diskDir, "floor"), "--kubeconfig="+of.Paths.Kubeconfig,
		"--registrar-dir="+n.Paths.Registrar, "--data-dir="+n.Paths.Plugin(), fmt.Sprint("--status=", writesStatus))
	cmd.Args, cmd.Env = append(cmd.Args, rateLimits...), []string{}
	floor, err := process.Start(cmd, n.Paths.Log)
	if err != nil {
		return nil, err
	}
	r.onClose(func() error { floor.Kill(); return nil })
	return &side{name: name, kubelet: n.Kubelet, pid: floor.PID(), writesStatus: writesStatus}, floor.Await(ctx, n.Kubelet.Register)
}
