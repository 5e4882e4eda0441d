package fakenode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"syscall"

	"github.com/dranuma/dranuma/test/testbed/process"
)

// Daemon is a node's "dranuma node" process.
type Daemon struct {
	// Process is the latest run, or nil before the first.
	*process.Process

	program string
	args    []string
	log     string
	address string
}

func newDaemon(program, nodeName string, paths Paths, extraArgs []string) *Daemon {
	args := []string{
		"node",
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
		"-v=4",
	}
	return &Daemon{program: program, args: append(args, extraArgs...), log: paths.Log}
}

// Launch starts the process and waits for nothing. Node.StartDaemon also
// registers it and waits until it is ready.
func (d *Daemon) Launch() error {
	ports, err := process.FreePorts(1)
	if err != nil {
		return err
	}
	d.address = fmt.Sprintf("127.0.0.1:%d", ports[0])
	cmd := exec.Command(d.program, d.args...)
	cmd.Args = append(cmd.Args, "--http-address="+d.address)
	// Every flag can also come from the environment, so the caller's stays out.
	cmd.Env = []string{}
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
