// Package guest runs a Linux machine in QEMU, with cgroup v2 and systemd. [Start] boots a
// Kubernetes node, and [StartLaptop] a machine on which to run kind.
//
// A guest's operating system is cached and never written to; what differs between runs is
// on a second disk.
package guest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/dranuma/dranuma/test/testbed/guest/shell"
	"github.com/dranuma/dranuma/test/testbed/process"
)

const (
	shellFile   = "shell.json"
	printBootID = `read -r id </proc/sys/kernel/random/boot_id; printf %s "$id"`
	// Sandboxes ignore SIGTERM, and systemd would wait 90 seconds for them.
	rebootScript = "systemctl stop kubelet containerd; echo 1 | tee /sys/fs/cgroup/kubepods*/cgroup.kill; systemctl reboot --force"

	bootTimeout = 10 * time.Minute
	pingTimeout = 3 * time.Second
)

// Guest is a booted virtual machine.
type Guest struct {
	shell shell.Client
	// qemu and egress are nil if another process started the guest.
	qemu   *process.Process
	egress *http.Server
}

// boot starts the machine, and returns once scripts can be run. After an error nothing of
// the guest is left running.
func (g *Guest) boot(ctx context.Context, m machine) (err error) {
	defer func() {
		if err != nil {
			g.Stop()
		}
	}()
	if err := g.save(m.dir); err != nil {
		return err
	}
	if g.qemu, err = process.Start(m.command(ctx), filepath.Join(m.dir, "console.log")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	if err := g.qemu.Await(ctx, func(ctx context.Context) error { _, err := g.bootID(ctx); return err }); err != nil {
		return fmt.Errorf("boot the guest: %w", err)
	}
	return nil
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
