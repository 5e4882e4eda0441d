package fakenode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/dranuma/dranuma/test/testbed/process"
)

// Daemon is a node's "dranuma node" process.
type Daemon struct {
	// Process is the latest run, or nil before the first.
	*process.Process

	// Args are added to the flags of later runs, and Env is their environment.
	Args, Env []string

	program string
	// nodeFlags point a command at the made-up node's files and sockets, and so away from
	// the real machine's.
	nodeFlags []string
	log       string
	address   string
}

func newDaemon(program, nodeName string, paths Paths, extraArgs []string) *Daemon {
	nodeFlags := []string{
		"--node-name=" + nodeName,
		"--kubeconfig=" + paths.Kubeconfig,
		"--config=" + paths.Config,
		"--node-groups=" + paths.Groups,
		"--host-root=" + paths.Root,
		"--cdi-root=" + paths.CDI,
		"--kubelet-root=" + paths.Kubelet,
		"--kubelet-registrar-directory-path=" + paths.Registrar,
		"--kubelet-plugins-directory-path=" + paths.Plugins,
		"--run-dir=" + paths.Run,
		"--nri-socket=" + paths.NRISocket,
	}
	return &Daemon{Args: append([]string{"-v=4"}, extraArgs...), program: program, nodeFlags: nodeFlags, log: paths.Log}
}

// Twin returns a second daemon for the same node, with a log of its own. The
// caller launches it, and ends it.
func (d *Daemon) Twin() *Daemon {
	return &Daemon{Args: slices.Clone(d.Args), Env: slices.Clone(d.Env), program: d.program, nodeFlags: d.nodeFlags, log: d.log + ".twin"}
}

// Doctor runs "dranuma doctor" as in the daemon's pod, and returns its standard
// output, even with an error.
func (d *Daemon) Doctor(args ...string) (string, error) {
	return process.Output(d.command("doctor", d.nodeFlags, args))
}

// Inspect is like [Daemon.Doctor], for "dranuma inspect".
func (d *Daemon) Inspect(args ...string) (string, error) {
	ofHost := slices.DeleteFunc(slices.Clone(d.nodeFlags), func(flag string) bool {
		return !strings.HasPrefix(flag, "--host-root=") && !strings.HasPrefix(flag, "--run-dir=")
	})
	return process.Output(d.command("inspect", ofHost, args))
}

func (d *Daemon) command(name string, flags, args []string) *exec.Cmd {
	cmd := exec.Command(d.program, slices.Concat([]string{name}, flags, args)...)
	cmd.Env = process.Env(d.Env...)
	return cmd
}

// Launch starts the process and waits for nothing. Node.StartDaemon also
// registers it and waits until it is ready.
func (d *Daemon) Launch() error {
	ports, err := process.FreePorts(1)
	if err != nil {
		return err
	}
	d.address = fmt.Sprintf("127.0.0.1:%d", ports[0])
	cmd := d.command("node", d.nodeFlags, d.Args)
	cmd.Args = append(cmd.Args, "--http-address="+d.address)
	d.Process, err = process.Start(cmd, d.log)
	return err
}

// Freeze suspends the process, which keeps its connections and answers on none.
func (d *Daemon) Freeze() error { return syscall.Kill(d.PID(), syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (d *Daemon) Thaw() error { return syscall.Kill(d.PID(), syscall.SIGCONT) }

// Get returns the body of one of the daemon's HTTP pages, such as "/metrics".
// Any status but 200 is an error that holds the body.
func (d *Daemon) Get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+d.address+path, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("get %s: %s: %s", path, response.Status, body)
	}
	return string(body), nil
}

// Ready returns nil if the readiness probe would pass.
func (d *Daemon) Ready(ctx context.Context) error {
	_, err := d.Get(ctx, "/readyz")
	return err
}
