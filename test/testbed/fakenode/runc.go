package fakenode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dranuma/dranuma/test/testbed/process"
)

// spawn does what "runc create" does: it puts a process into a new cgroup that
// has the spec's limits, and runs the createRuntime hooks in order.
func (r *Runtime) spawn(ctx context.Context, c *Container) error {
	config, err := json.Marshal(c.Spec)
	if err != nil {
		return err
	}
	files := resourceFiles(c.Spec.Linux.Resources)
	files["cgroup.events"] = events(true)
	err = errors.Join(
		checkBindMounts(c.Spec.Mounts),
		writeFile(filepath.Join(r.bundle(c), "config.json"), string(config)),
		c.Cgroup.create(files),
		writeFile(filepath.Join(r.procDir(c), "cgroup"), "0::"+c.Cgroup.Path+"\n"),
	)
	if err != nil || c.Spec.Hooks == nil {
		return err
	}
	for _, hook := range c.Spec.Hooks.CreateRuntime {
		if err := r.withStatus(c, func() error { return r.runHook(ctx, c, hook) }); err != nil {
			return err
		}
	}
	return nil
}

// reap undoes as much of spawn as was done.
func (r *Runtime) reap(c *Container) error {
	err := c.Cgroup.remove()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, os.RemoveAll(r.procDir(c)), os.RemoveAll(r.bundle(c)))
}

func (r *Runtime) runHook(ctx context.Context, c *Container, hook oci.Hook) error {
	state, err := json.Marshal(oci.State{
		Version:     oci.Version,
		ID:          c.id,
		Status:      oci.StateCreating,
		Pid:         c.pid,
		Bundle:      r.bundle(c),
		Annotations: c.Spec.Annotations,
	})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, hook.Path)
	cmd.Args = hook.Args
	cmd.Dir = r.bundle(c)
	cmd.Stdin = bytes.NewReader(state)
	// The last setting wins, so the hook cannot reach the real machine's cgroups.
	cmd.Env = append(process.Env(hook.Env...), "HOST_ROOT="+r.paths.Root)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("run createRuntime hook: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

func (r *Runtime) bundle(c *Container) string { return filepath.Join(r.paths.Root, "bundles", c.id) }

// checkBindMounts fails, as mounting would, if a source is missing.
func checkBindMounts(mounts []oci.Mount) error {
	for _, mount := range mounts {
		if slices.Contains(mount.Options, "bind") || slices.Contains(mount.Options, "rbind") {
			if _, err := os.Stat(mount.Source); err != nil {
				return fmt.Errorf("mount %s: %w", mount.Destination, err)
			}
		}
	}
	return nil
}

// resourceFiles returns the cgroup files that runc writes for resources.
func resourceFiles(resources *oci.LinuxResources) cgroupFiles {
	files := cgroupFiles{}
	if cpus := resources.CPU.Cpus; cpus != "" {
		files["cpuset.cpus"] = cpus
	}
	if mems := resources.CPU.Mems; mems != "" {
		files["cpuset.mems"] = mems
	}
	if quota := resources.CPU.Quota; quota != nil {
		files["cpu.max"] = cpuMax(*quota)
	}
	if limit := resources.Memory.Limit; limit != nil {
		files["memory.max"] = orMax(*limit)
	}
	maps.Copy(files, resources.Unified)
	return files
}
