package fakenode

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// Resize applies the resources of a pod that was resized in place. Like the
// kubelet, it zeroes the pod's hugetlb limits.
func (p *Pod) Resize(ctx context.Context, resized *corev1.Pod) error {
	before := slices.Concat(p.Object.Spec.InitContainers, p.Object.Spec.Containers)
	var errs []error
	for i, container := range slices.Concat(resized.Spec.InitContainers, resized.Spec.Containers) {
		resources := containerSpec(resized, &container).Linux.Resources
		if c := p.running[container.Name]; c != nil && !reflect.DeepEqual(resources, containerSpec(p.Object, &before[i]).Linux.Resources) {
			errs = append(errs, p.kubelet.runtime.resize(ctx, c, api.FromOCILinuxResources(resources, nil)))
		}
	}
	p.Object = resized
	files := podFiles(resized, p.kubelet.cgroups)
	for name, value := range p.kubelet.cgroups.hugetlb(func(hugepage.Size) string { return "0" }) {
		files[name] = value
	}
	for name, value := range files {
		errs = append(errs, p.Cgroup.Write(name, value))
	}
	return errors.Join(errs...)
}

func (r *Runtime) resize(ctx context.Context, c *Container, resources *api.LinuxResources) error {
	return r.operate(func(nri *adaptation.Adaptation) error {
		running := c.describe(api.ContainerState_CONTAINER_RUNNING)
		response, err := nri.UpdateContainer(ctx, &api.UpdateContainerRequest{Pod: c.pod.sandbox, Container: running, LinuxResources: resources})
		if err != nil {
			return err
		}
		// A plugin's update of this container has the kubelet's values merged in.
		if i := slices.IndexFunc(response.GetUpdate(), func(u *api.ContainerUpdate) bool { return u.GetContainerId() == c.id }); i >= 0 {
			resources = response.GetUpdate()[i].GetLinux().GetResources()
		}
		return errors.Join(c.update(resources), nri.PostUpdateContainer(ctx, &api.PostUpdateContainerRequest{Pod: c.pod.sandbox, Container: running}))
	})
}
