package fakenode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Container is one run of one of a pod's containers.
type Container struct {
	Name   string
	Cgroup Cgroup
	// Spec is the OCI spec, after CDI injection and NRI's adjustments.
	Spec *oci.Spec
	// FirstCPUs and FirstMems are the effective CPUs and NUMA nodes at the moment when the
	// workload would have started, after all hooks.
	FirstCPUs, FirstMems mask.Set

	id  string
	pid int
	pod *Pod
}

// Env returns a variable as the workload would see it: the last setting wins.
func (c *Container) Env(name string) string {
	for _, variable := range slices.Backward(c.Spec.Process.Env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// startContainer creates and starts a container, and leaves nothing behind if it fails.
func (r *Runtime) startContainer(ctx context.Context, pod *Pod, name string, spec *oci.Spec, cdiIDs []string) (*Container, error) {
	c := &Container{Name: name, Spec: spec, id: newID(), pid: 1000 + int(r.lastPID.Add(1)), pod: pod}
	c.Cgroup, spec.Linux.CgroupsPath = r.driver.container(pod.Cgroup, c.id)
	spec.Annotations = map[string]string{
		"io.kubernetes.cri.container-type":    "container",
		"io.kubernetes.cri.container-name":    name,
		"io.kubernetes.cri.sandbox-id":        pod.sandbox.Id,
		"io.kubernetes.cri.sandbox-name":      pod.sandbox.Name,
		"io.kubernetes.cri.sandbox-namespace": pod.sandbox.Namespace,
		"io.kubernetes.cri.sandbox-uid":       pod.sandbox.Uid,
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
	if len(cdiIDs) == 0 {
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
	adjustEnv(c.Spec.Process, response.GetAdjust().GetEnv())
	adjustResources(c.Spec.Linux.Resources, response.GetAdjust().GetLinux().GetResources())
	c.Spec.Linux.MemoryPolicy = response.GetAdjust().GetLinux().GetMemoryPolicy().ToOCI()
	return errors.Join(r.update(response.GetUpdate()), nri.PostCreateContainer(ctx, &api.PostCreateContainerRequest{
		Pod: c.pod.sandbox, Container: c.describe(api.ContainerState_CONTAINER_CREATED),
	}))
}

func (r *Runtime) start(ctx context.Context, nri *adaptation.Adaptation, c *Container) error {
	if err := r.spawn(ctx, c); err != nil {
		return err
	}
	err := nri.StartContainer(ctx, &api.StartContainerRequest{
		Pod: c.pod.sandbox, Container: c.describe(api.ContainerState_CONTAINER_CREATED),
	})
	if err != nil {
		return err
	}
	if c.FirstCPUs, err = c.Cgroup.EffectiveCPUs(); err != nil {
		return err
	}
	if c.FirstMems, err = c.Cgroup.EffectiveMems(); err != nil {
		return err
	}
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
		return errors.Join(err, r.update(response.GetUpdate()),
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

// update changes the resources of a running container.
func (c *Container) update(resources *api.LinuxResources) error {
	adjustResources(c.Spec.Linux.Resources, resources)
	var errs []error
	for name, value := range resourceFiles(c.Spec.Linux.Resources) {
		errs = append(errs, c.Cgroup.Write(name, value))
	}
	return errors.Join(errs...)
}
