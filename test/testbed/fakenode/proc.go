package fakenode

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// pidLimit is the highest process id that Linux can have. Those of made-up containers are above it, so that the hook's
// system calls reach no real process.
const pidLimit = 1 << 22

func (r *Runtime) procDir(c *Container) string {
	return filepath.Join(r.paths.Root, "proc", strconv.Itoa(c.pid))
}

// withStatus runs a hook while the container's /proc/PID/status is a FIFO, so that the hook reads the CPUs and NUMA
// nodes that its own writes have led to. The hook may read the file once, or not at all.
func (r *Runtime) withStatus(c *Container, hook func() error) error {
	file := filepath.Join(r.procDir(c), "status")
	if err := syscall.Mkfifo(file, 0o644); err != nil {
		return fmt.Errorf("create %s: %w", file, err)
	}
	served := make(chan error, 1)
	go func() { served <- serveStatus(file, c.Leaf) }()
	hookErr := hook()
	// The server waits for a reader, and the hook may not have been one.
	reader, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return errors.Join(hookErr, err)
	}
	return errors.Join(hookErr, <-served, reader.Close(), os.Remove(file))
}

// serveStatus waits for a reader of the FIFO, and tells it the status of a process in cgroup.
func serveStatus(fifo string, cgroup Cgroup) error {
	writer, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	cpus, cpusErr := cgroup.EffectiveCPUs()
	mems, memsErr := cgroup.EffectiveMems()
	settleErr := cgroup.tree.settle()
	_, err = fmt.Fprintf(writer, "Name:\tinit\nCpus_allowed_list:\t%s\nMems_allowed_list:\t%s\n", cpus, mems)
	return errors.Join(cpusErr, memsErr, settleErr, err, writer.Close())
}
