// Package guest runs a Kubernetes node in QEMU: two NUMA nodes with four cores
// of two threads each, 2Mi hugepages on both, cgroup v2, systemd, containerd,
// runc and the kubelet.
//
// The guest can reach the API server and nothing else. Its operating system is
// cached and never written to; what differs between runs is on a second disk.
package guest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/guest/shell"
	"github.com/dranuma/dranuma/test/testbed/process"
)

const (
	// NodeName is the name of the guest's Node object.
	NodeName = "numa-node"
	// SandboxImage must be imported before any pod can start.
	SandboxImage = "localhost/pause:testbed"

	shellFile   = "shell.json"
	printBootID = `read -r id </proc/sys/kernel/random/boot_id; printf %s "$id"`
	// Sandboxes ignore SIGTERM, and systemd would wait 90 seconds for them.
	rebootScript = "systemctl stop kubelet containerd; echo 1 | tee /sys/fs/cgroup/kubepods*/cgroup.kill; systemctl reboot --force"

	bootTimeout = 10 * time.Minute
	pingTimeout = 3 * time.Second
)

// CgroupDriver says who creates the cgroups of pods and containers.
type CgroupDriver string

// The kubelet's cgroup drivers.
const (
	Systemd  CgroupDriver = "systemd"
	Cgroupfs CgroupDriver = "cgroupfs"
)

// Runtime is an OCI runtime.
type Runtime string

// The OCI runtimes that containerd can be given.
const (
	Runc Runtime = "runc"
	Crun Runtime = "crun"
)

// Kernel is a minor release of Linux.
type Kernel string

// The kernels that a guest can boot.
const (
	Linux612 Kernel = "6.12"
	Linux61  Kernel = "6.1"
)

// Options configures a guest. The zero value is a usual node.
type Options struct {
	// Kernel defaults to Linux612.
	Kernel Kernel
	// Runtime defaults to Runc.
	Runtime Runtime
	// Kubelet and Containerd name other minor releases that test/tools pins, such as "1.36"
	// and "2.2".
	Kubelet, Containerd string
	// CgroupDriver defaults to Systemd.
	CgroupDriver CgroupDriver
	// KubeletConfig is YAML with KubeletConfiguration fields, which override
	// the testbed's own.
	KubeletConfig string
	// GiganticPages is the number of 1Gi pages on each NUMA node. The machine gets that much
	// more memory, so its ordinary memory stays about the same.
	GiganticPages int
	// KernelArgs are added to the kernel's command line.
	KernelArgs []string
	// FeatureGates are the kubelet's.
	FeatureGates map[string]bool
}

// Guest is a booted virtual machine.
type Guest struct {
	shell shell.Client
	// qemu and egress are nil if another process started the guest.
	qemu   *process.Process
	egress *http.Server
}

// Build fills the cache with everything that Start needs, and installs the
// Debian packages that the host lacks, through sudo unless it runs as root.
func Build(ctx context.Context, options Options) error {
	if runtime.GOARCH != "amd64" {
		return fmt.Errorf("the guest needs an amd64 host, not %s", runtime.GOARCH)
	}
	if _, err := options.buildSystem(ctx); err != nil {
		return err
	}
	_, err := options.nodeFiles(ctx)
	return err
}

// Start boots a guest that joins plane, with its files and console.log in dir.
// It returns once scripts can be run, which is before the Node is Ready. ctx
// bounds only the start; call Stop to end the guest.
func Start(ctx context.Context, dir string, plane *controlplane.ControlPlane, options Options) (*Guest, error) {
	system, err := options.buildSystem(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := process.FreePorts(2)
	if err != nil {
		return nil, err
	}
	m := machine{
		Options:     options,
		dir:         dir,
		system:      system,
		plane:       plane,
		token:       rand.Text(),
		shellPort:   ports[0],
		kubeletPort: ports[1],
	}
	if err := m.writeDisk(ctx); err != nil {
		return nil, fmt.Errorf("make the guest's disk: %w", err)
	}
	if err := m.registerNode(ctx); err != nil {
		return nil, fmt.Errorf("register the Node: %w", err)
	}

	g := &Guest{shell: shell.Client{Address: fmt.Sprintf("127.0.0.1:%d", m.shellPort), Token: m.token}}
	if err := g.save(dir); err != nil {
		return nil, err
	}
	if g.egress, err = m.serveEgress(g.shell.Dialer()); err != nil {
		return nil, fmt.Errorf("open the API server's route to the guest: %w", err)
	}
	if g.qemu, err = process.Start(m.command(ctx), filepath.Join(dir, "console.log")); err != nil {
		g.Stop()
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	if err := g.qemu.Await(ctx, func(ctx context.Context) error { _, err := g.bootID(ctx); return err }); err != nil {
		g.Stop()
		return nil, fmt.Errorf("boot the guest: %w", err)
	}
	return g, nil
}

// Connect returns the guest that another process has started in dir.
func Connect(dir string) (*Guest, error) {
	data, err := os.ReadFile(filepath.Join(dir, shellFile))
	if err != nil {
		return nil, fmt.Errorf("find the guest: %w", err)
	}
	g := &Guest{}
	if err := json.Unmarshal(data, &g.shell); err != nil {
		return nil, fmt.Errorf("decode %s in %s: %w", shellFile, dir, err)
	}
	return g, nil
}

func (g *Guest) save(dir string) error {
	data, err := json.Marshal(g.shell)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, shellFile), data, 0o600)
}

// Stop kills the virtual machine. It does nothing to a guest that came from Connect.
func (g *Guest) Stop() {
	if g.qemu != nil {
		g.qemu.Kill()
	}
	if g.egress != nil {
		_ = g.egress.Close() // nothing is left to reach
	}
}

// Run runs a script as root with "sh -e", and returns its standard output. It
// costs far less than running a command in a container.
func (g *Guest) Run(ctx context.Context, script string) (string, error) {
	return g.shell.Run(ctx, script, nil)
}

// ImportImage loads an image archive into the runtime, where the kubelet finds it.
func (g *Guest) ImportImage(ctx context.Context, archive io.Reader) error {
	_, err := g.shell.Run(ctx, "systemctl start containerd; ctr --namespace k8s.io images import --local -", archive)
	return err
}

// Reboot restarts the guest without draining it, and keeps its disk. It returns the new
// boot id once scripts can be run again.
func (g *Guest) Reboot(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	before, err := g.Run(ctx, printBootID+"; systemd-run --quiet --on-active=2 --timer-property=AccuracySec=1 sh -c '"+rebootScript+"'")
	if err != nil {
		return "", err
	}
	for {
		if after, err := g.bootID(ctx); err == nil && after != before {
			return after, nil
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("wait for the guest to reboot: %w", ctx.Err())
		case <-time.After(time.Second):
		}
	}
}

// bootID returns the guest's boot id. Its timeout is short because QEMU accepts
// connections before the guest listens, and a request would then hang.
func (g *Guest) bootID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return g.Run(ctx, printBootID)
}
