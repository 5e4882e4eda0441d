// Package process runs child processes that log to a file and never outlive
// their parent.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

const (
	stopGracePeriod = 10 * time.Second
	pollPeriod      = 100 * time.Millisecond
	tailLines       = 15
)

// Process is a started child. Its methods are safe for concurrent use.
type Process struct {
	// Log is the file that receives standard output and standard error.
	Log string

	cmd  *exec.Cmd
	done chan struct{}
	err  error // set before done is closed
}

// Start runs cmd with its output appended to the file log. The child has a
// process group of its own, so Ctrl-C reaches only the parent, which can then
// stop its children in order. The kernel kills the child if the parent dies.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", cmd.Path, err)
	}
	defer func() { _ = file.Close() }() // the child has its own descriptor
	cmd.Stdout, cmd.Stderr = file, file
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	p := &Process{Log: log, cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the forking thread ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait blocks until the process has ended, and returns what exec.Cmd.Wait did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop sends SIGTERM, kills the process if it lingers, and waits for its end.
// It does nothing to a process that has ended.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	select {
	case <-p.done:
	case <-time.After(stopGracePeriod):
		p.Kill()
	}
}

// Kill ends the process at once, as a crash would, and waits for its end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.done
}

// Discard ends a process that a test has finished with. It is [Process.Kill], which
// is quickest, unless coverage is collected: a killed process writes no counters.
func (p *Process) Discard() {
	if programs.CoverDir() != "" {
		p.Stop()
	} else {
		p.Kill()
	}
}

// Await polls ready until it returns nil. It fails, with the end of the log,
// as soon as the process or ctx ends.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	name := filepath.Base(p.cmd.Path)
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s ended (%s); %s ends with:\n%s", name, p.cmd.ProcessState, p.Log, p.Tail())
		case <-ctx.Done():
			return fmt.Errorf("wait for %s (log: %s): %w", name, p.Log, errors.Join(ctx.Err(), err))
		case <-time.After(pollPeriod):
		}
	}
}

// Tail returns the last lines of the log.
func (p *Process) Tail() string {
	data, err := os.ReadFile(p.Log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}

// Output runs cmd to its end and returns its standard output. An error holds
// the command line and standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}
