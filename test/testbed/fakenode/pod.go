package fakenode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/containerd/nri/pkg/api"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

// Pod is a pod whose sandbox runs on a node.
type Pod struct {
	Object *corev1.Pod
	// Claims holds the pod's claims as they were at admission, by the names
	// that the pod gives them.
	Claims map[string]*resourceapi.ResourceClaim
	Cgroup Cgroup

	kubelet *Kubelet
	sandbox *api.PodSandbox
	running map[string]*Container
	// stopped is true once the sandbox is.
	stopped bool
}

// Admit makes a scheduled pod's cgroup, prepares its claims and runs its
// sandbox. It starts no container. If a claim fails, Admit may be called again.
func (k *Kubelet) Admit(ctx context.Context, object *corev1.Pod) (*Pod, error) {
	claims, err := k.claimsOf(ctx, object)
	if err != nil {
		return nil, err
	}
	pod := &Pod{
		Object:  object,
		Claims:  claims,
		Cgroup:  k.driver.pod(k.cgroups.root(), object),
		kubelet: k,
		running: map[string]*Container{},
	}
	if err := pod.Cgroup.create(podFiles(object, k.cgroups)); err != nil {
		return nil, err
	}
	if err := k.acquire(ctx, pod); err != nil {
		return nil, errors.Join(err, pod.Cgroup.remove())
	}
	if pod.sandbox, err = k.runtime.runSandbox(ctx, pod); err != nil {
		return nil, fmt.Errorf("run the sandbox of pod %s: %w", object.Name, err)
	}
	return pod, nil
}

// Start starts one of the pod's containers or init containers. After a failure
// or an exit it may be called again, and, like the kubelet, does not prepare again.
func (p *Pod) Start(ctx context.Context, name string) (*Container, error) {
	all := slices.Concat(p.Object.Spec.InitContainers, p.Object.Spec.Containers)
	i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 || p.running[name] != nil {
		return nil, fmt.Errorf("pod %s has no stopped container %s", p.Object.Name, name)
	}
	container, err := p.kubelet.runtime.startContainer(ctx, p, name, p.kubelet.containerSpec(p.Object, &all[i]), p.kubelet.cdiIDs(p, &all[i]))
	if err != nil {
		return nil, err
	}
	p.running[name] = container
	return container, nil
}

// Exit ends a running container.
func (p *Pod) Exit(ctx context.Context, name string) error {
	container, ok := p.running[name]
	if !ok {
		return fmt.Errorf("pod %s has no running container %s", p.Object.Name, name)
	}
	delete(p.running, name)
	return p.kubelet.runtime.stopContainer(ctx, container)
}

// Stop ends the pod's containers and its sandbox.
func (p *Pod) Stop(ctx context.Context) error {
	for name := range p.running {
		if err := p.Exit(ctx, name); err != nil {
			return err
		}
	}
	if !p.stopped {
		if err := p.kubelet.runtime.stopSandbox(ctx, p); err != nil {
			return err
		}
		p.stopped = true
	}
	return nil
}

// Terminate stops the pod, unprepares the claims that no other pod uses, and
// removes the pod's cgroup and sandbox. It leaves the API object alone. If
// unpreparing fails, Terminate may be called again.
func (p *Pod) Terminate(ctx context.Context) error {
	if err := p.Stop(ctx); err != nil {
		return err
	}
	if err := p.kubelet.release(ctx, p); err != nil {
		return err
	}
	return errors.Join(p.Cgroup.remove(), p.kubelet.runtime.removeSandbox(ctx, p))
}
