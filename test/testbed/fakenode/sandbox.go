package fakenode

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
)

// runSandbox starts a pod's pause container, in the cgroup that the kubelet made.
func (r *Runtime) runSandbox(ctx context.Context, pod *Pod) (*api.PodSandbox, error) {
	sandbox := &api.PodSandbox{
		Id:          newID(),
		Name:        pod.Object.Name,
		Namespace:   pod.Object.Namespace,
		Uid:         string(pod.Object.UID),
		Labels:      pod.Object.Labels,
		Annotations: pod.Object.Annotations,
	}
	pause, cgroupsPath := r.driver.container(pod.Cgroup, sandbox.Id)
	sandbox.Linux = &api.LinuxPodSandbox{CgroupParent: pod.Cgroup.Path, CgroupsPath: cgroupsPath}
	return sandbox, r.operate(func(nri *adaptation.Adaptation) error {
		if err := errors.Join(pause.create(cgroupFiles{"cgroup.events": events(true)}), pod.Cgroup.setPopulated(true)); err != nil {
			return err
		}
		r.withRunning(func() { r.sandboxes[sandbox.Id] = sandbox })
		return nri.RunPodSandbox(ctx, &api.RunPodSandboxRequest{Pod: sandbox})
	})
}

// stopSandbox ends the pause container of a pod whose other containers have exited.
func (r *Runtime) stopSandbox(ctx context.Context, pod *Pod) error {
	pause, _ := r.driver.container(pod.Cgroup, pod.sandbox.Id)
	return r.operate(func(nri *adaptation.Adaptation) error {
		r.withRunning(func() { delete(r.sandboxes, pod.sandbox.Id) })
		return errors.Join(
			pause.remove(),
			pod.Cgroup.setPopulated(false),
			nri.StopPodSandbox(ctx, &api.StopPodSandboxRequest{Pod: pod.sandbox}),
			nri.RemovePodSandbox(ctx, &api.RemovePodSandboxRequest{Pod: pod.sandbox}),
		)
	})
}

// newID returns an id for a sandbox or container, in containerd's format.
func newID() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text()))) }
