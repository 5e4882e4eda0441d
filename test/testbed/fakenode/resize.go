package fakenode

import (
	"context"
	"errors"
	"maps"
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
		resources := p.kubelet.containerSpec(resized, &container).Linux.Resources
		if c := p.running[container.Name]; c != nil && !reflect.DeepEqual(resources, p.kubelet.containerSpec(p.Object, &before[i]).Linux.Resources) {
			errs = append(errs, p.kubelet.runtime.resize(ctx, c, api.FromOCILinuxResources(resources, nil)))
		}
	}
	p.Object = resized
	files := podFiles(resized, p.kubelet.cgroups)
	maps.Copy(files, p.kubelet.cgroups.hugetlb(func(hugepage.Size) string { return "0" }))
	return errors.Join(append(errs, p.Cgroup.writeAll(files))...)
}

func (r *Runtime) resize(ctx context.Context, c *Container, resources *api.LinuxResources) error {
	return r.operate(func(nri *adaptation.Adaptation) error {
		running := c.describe(api.ContainerState_CONTAINER_RUNNING)
		response, err := nri.UpdateContainer(ctx, &api.UpdateContainerRequest{Pod: c.pod.sandbox, Container: running, LinuxResources: resources})
		if err != nil {
			return err
		}
		// The reply's last update is this container's, and is nil if no plugin sent one. Otherwise it replaces the
		// kubelet's values. NRI has merged those in only if the plugin's update had resources; if not, it is empty.
		last := len(response.GetUpdate()) - 1
		if own := response.GetUpdate()[last].GetLinux().GetResources(); own != nil {
			resources = own
		}
		return errors.Join(r.updateAll(response.GetUpdate()[:last]), r.update(c, resources),
			nri.PostUpdateContainer(ctx, &api.PostUpdateContainerRequest{Pod: c.pod.sandbox, Container: running}))
	})
}
