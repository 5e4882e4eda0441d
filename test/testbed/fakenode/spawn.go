package fakenode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dranuma/dranuma/test/testbed/process"
)

// spawn does what "runc create" and "crun create" do: it puts a process into a new cgroup that
// has the spec's limits, and runs the createRuntime hooks in order.
func (r *Runtime) spawn(ctx context.Context, c *Container) error {
	config, err := json.Marshal(c.Spec)
	if err != nil {
		return err
	}
	err = errors.Join(
		checkBindMounts(c.Spec.Mounts),
		writeFile(filepath.Join(r.bundle(c), "config.json"), string(config)),
		r.createCgroups(c),
		writeFile(filepath.Join(r.procDir(c), "cgroup"), "0::"+c.Leaf.Path+"\n"),
	)
	if err != nil || c.Spec.Hooks == nil || r.skipHooks {
		return err
	}
	for _, hook := range c.Spec.Hooks.CreateRuntime {
		if err := r.withStatus(c, func() error { return r.runHook(ctx, c, hook) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runtime) createCgroups(c *Container) error {
	if r.kind == CRIO {
		if err := r.startConmon(c); err != nil {
			return err
		}
	}
	files := resourceFiles(c.Spec.Linux.Resources)
	if c.Leaf != c.Cgroup {
		if err := c.Cgroup.createPopulated(unitFiles(files)); err != nil {
			return err
		}
	}
	return c.Leaf.createPopulated(files)
}

// startConmon starts CRI-O's monitor of a container, which may be the only process of the pod.
func (r *Runtime) startConmon(c *Container) error {
	if len(c.pod.running) == 0 {
		if err := r.driver.setPopulated(c.pod.Cgroup, true); err != nil {
			return err
		}
	}
	return r.conmonCgroup(c).createPopulated(nil)
}

// reap undoes as much of spawn as was done.
func (r *Runtime) reap(c *Container) error {
	err := errors.Join(removeIfThere(c.Cgroup), os.RemoveAll(r.procDir(c)), os.RemoveAll(r.bundle(c)))
	if r.kind != CRIO {
		return err
	}
	if err := errors.Join(err, removeIfThere(r.conmonCgroup(c))); err != nil || len(c.pod.running) > 0 {
		return err
	}
	return r.driver.setPopulated(c.pod.Cgroup, false)
}

func removeIfThere(cgroup Cgroup) error {
	if err := cgroup.remove(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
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
	begin := time.Now()
	output, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		c.HookTime += time.Since(begin)
		c.HookCPUTime += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		return nil
	case r.kind == CRIO: // crun discards what a hook prints.
		return fmt.Errorf("run createRuntime hook: %w", err)
	default:
		return fmt.Errorf("run createRuntime hook: %w: %s", err, bytes.TrimSpace(output))
	}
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
