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

// runSandbox makes a pod's sandbox, in the cgroup that the kubelet made. containerd runs a pause process in it, and
// CRI-O leaves it empty.
func (r *Runtime) runSandbox(ctx context.Context, pod *Pod) (*api.PodSandbox, error) {
	sandbox := &api.PodSandbox{
		Id:          newID(),
		Name:        pod.Object.Name,
		Namespace:   pod.Object.Namespace,
		Uid:         string(pod.Object.UID),
		Labels:      pod.Object.Labels,
		Annotations: pod.Object.Annotations,
	}
	cgroup, cgroupsPath := r.sandboxCgroup(pod.Cgroup, sandbox.Id)
	sandbox.Linux = &api.LinuxPodSandbox{CgroupParent: r.cgroupParent(pod.Cgroup), CgroupsPath: cgroupsPath}
	return sandbox, r.operate(func(nri *adaptation.Adaptation) error {
		var err error
		if r.kind == Containerd {
			err = errors.Join(r.driver.setPopulated(pod.Cgroup, true), cgroup.createPopulated(nil))
		} else {
			err = cgroup.create(nil)
		}
		if err != nil {
			return err
		}
		r.withRunning(func() { r.sandboxes[sandbox.Id] = sandbox })
		return nri.RunPodSandbox(ctx, &api.RunPodSandboxRequest{Pod: sandbox})
	})
}

// stopSandbox stops the sandbox of a pod whose containers have exited. CRI-O keeps the sandbox's cgroup.
func (r *Runtime) stopSandbox(ctx context.Context, pod *Pod) error {
	return r.operate(func(nri *adaptation.Adaptation) error {
		var err error
		if r.kind == Containerd {
			pause, _ := r.sandboxCgroup(pod.Cgroup, pod.sandbox.Id)
			err = errors.Join(pause.remove(), r.driver.setPopulated(pod.Cgroup, false))
		}
		return errors.Join(err, nri.StopPodSandbox(ctx, &api.StopPodSandboxRequest{Pod: pod.sandbox}))
	})
}

// removeSandbox forgets a stopped sandbox.
func (r *Runtime) removeSandbox(ctx context.Context, pod *Pod) error {
	return r.operate(func(nri *adaptation.Adaptation) error {
		r.withRunning(func() { delete(r.sandboxes, pod.sandbox.Id) })
		return nri.RemovePodSandbox(ctx, &api.RemovePodSandboxRequest{Pod: pod.sandbox})
	})
}

// newID returns an id for a sandbox or container, in containerd's format.
func newID() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text()))) }
