package fakenode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Container is one run of one of a pod's containers.
type Container struct {
	Name string
	// Cgroup is the container's cgroup in its pod's. Leaf is the cgroup of its process, which is the same one unless
	// crun has made another inside it.
	Cgroup, Leaf Cgroup
	// Spec is the OCI spec, after CDI injection and NRI's adjustments.
	Spec *oci.Spec
	// FirstCPUs and FirstMems are the effective CPUs and NUMA nodes at the moment when the
	// workload would have started, after all hooks.
	FirstCPUs, FirstMems mask.Set
	// HookTime is how long the hooks ran, and HookCPUTime is the CPU time that they used.
	HookTime, HookCPUTime time.Duration

	id      string
	pid     int
	pod     *Pod
	started time.Time
}

// startContainer creates and starts a container, and leaves nothing behind if it fails.
func (r *Runtime) startContainer(ctx context.Context, pod *Pod, name string, spec *oci.Spec, cdiIDs []string) (*Container, error) {
	c := &Container{Name: name, Spec: spec, id: newID(), pid: pidLimit + int(r.lastPID.Add(1)), pod: pod}
	c.Cgroup, spec.Linux.CgroupsPath = r.containerCgroup(pod.Cgroup, c.id)
	c.Leaf = r.processCgroup(c.Cgroup)
	spec.Annotations = r.annotations(c)
	if r.kind == Containerd {
		spec.Linux.Resources.HugepageLimits = nil
	}
	if err := r.inject(spec, cdiIDs); err != nil {
		return nil, err
	}
	if err := r.operate(func(nri *adaptation.Adaptation) error { return r.create(ctx, nri, c) }); err != nil {
		return nil, fmt.Errorf("create container %s: %w", name, err)
	}
	if err := r.operate(func(nri *adaptation.Adaptation) error { return r.start(ctx, nri, c) }); err != nil {
		return nil, errors.Join(fmt.Errorf("start container %s: %w", name, err), r.stopContainer(ctx, c))
	}
	return c, nil
}

func (r *Runtime) inject(spec *oci.Spec, cdiIDs []string) error {
	if len(cdiIDs) == 0 || r.skipCDI {
		return nil
	}
	// A bad spec file matters only to the containers that need it.
	refreshErr := r.devices.Refresh()
	if _, err := r.devices.InjectDevices(spec, cdiIDs...); err != nil {
		return fmt.Errorf("inject CDI devices: %w", errors.Join(err, refreshErr))
	}
	return nil
}

func (r *Runtime) create(ctx context.Context, nri *adaptation.Adaptation, c *Container) error {
	response, err := nri.CreateContainer(ctx, &api.CreateContainerRequest{
		Pod: c.pod.sandbox, Container: c.describe(api.ContainerState_CONTAINER_UNKNOWN),
	})
	if err != nil {
		return err
	}
	maps.Copy(c.Spec.Annotations, response.GetAdjust().GetAnnotations())
	for _, limit := range response.GetAdjust().GetRlimits() {
		c.Spec.Process.Rlimits = append(c.Spec.Process.Rlimits, oci.POSIXRlimit{Type: limit.GetType(), Hard: limit.GetHard(), Soft: limit.GetSoft()})
	}
	adjustEnv(c.Spec.Process, response.GetAdjust().GetEnv())
	adjustResources(c.Spec.Linux.Resources, response.GetAdjust().GetLinux().GetResources())
	if r.kind == Containerd {
		c.Spec.Linux.MemoryPolicy = response.GetAdjust().GetLinux().GetMemoryPolicy().ToOCI()
	}
	return r.updateAll(response.GetUpdate())
}

// start does all that follows NRI's CreateContainer. CRI-O calls the OCI runtime while it creates a container, and
// containerd only when it starts one.
func (r *Runtime) start(ctx context.Context, nri *adaptation.Adaptation, c *Container) error {
	steps := []func() error{
		func() error {
			return nri.PostCreateContainer(ctx, &api.PostCreateContainerRequest{
				Pod: c.pod.sandbox, Container: c.describe(api.ContainerState_CONTAINER_CREATED),
			})
		},
		func() error { return r.spawn(ctx, c) },
	}
	if r.kind == CRIO {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	err := nri.StartContainer(ctx, &api.StartContainerRequest{
		Pod: c.pod.sandbox, Container: c.describe(api.ContainerState_CONTAINER_CREATED),
	})
	if err != nil {
		return err
	}
	if c.FirstCPUs, err = c.CPUs(); err != nil {
		return err
	}
	if c.FirstMems, err = c.Mems(); err != nil {
		return err
	}
	c.started = time.Now()
	running := c.describe(api.ContainerState_CONTAINER_RUNNING)
	r.withRunning(func() { r.containers[c.id] = c })
	return nri.PostStartContainer(ctx, &api.PostStartContainerRequest{Pod: c.pod.sandbox, Container: running})
}

func (r *Runtime) stopContainer(ctx context.Context, c *Container) error {
	return r.operate(func(nri *adaptation.Adaptation) error {
		r.withRunning(func() { delete(r.containers, c.id) })
		if err := r.reap(c); err != nil {
			return err
		}
		stopped := c.describe(api.ContainerState_CONTAINER_STOPPED)
		response, err := nri.StopContainer(ctx, &api.StopContainerRequest{Pod: c.pod.sandbox, Container: stopped})
		return errors.Join(err, r.updateAll(response.GetUpdate()),
			nri.RemoveContainer(ctx, &api.RemoveContainerRequest{Pod: c.pod.sandbox, Container: stopped}))
	})
}

// describe returns the container as NRI plugins see it.
func (c *Container) describe(state api.ContainerState) *api.Container {
	return &api.Container{
		Id:           c.id,
		PodSandboxId: c.pod.sandbox.Id,
		Name:         c.Name,
		State:        state,
		Annotations:  maps.Clone(c.Spec.Annotations),
		Env:          slices.Clone(c.Spec.Process.Env),
		Mounts:       api.FromOCIMounts(c.Spec.Mounts),
		Hooks:        api.FromOCIHooks(c.Spec.Hooks),
		Linux: &api.LinuxContainer{
			Resources:   api.FromOCILinuxResources(c.Spec.Linux.Resources, nil),
			CgroupsPath: c.Spec.Linux.CgroupsPath,
		},
	}
}
