package fakenode

import (
	"fmt"
	"slices"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// podFiles returns what the kubelet writes to a new pod cgroup. That includes a
// hugetlb limit of 0 for every page size that the pod's spec does not name.
func podFiles(pod *corev1.Pod, tree *cgroupTree) cgroupFiles {
	limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
	files := tree.hugetlb(func(size hugepage.Size) string {
		return fmt.Sprint(limits.Name(hugepagesResource(size), resource.BinarySI).Value())
	})
	if limited(pod, corev1.ResourceCPU) {
		files["cpu.max"] = cpuMax(quota(*limits.Cpu()))
	}
	if limited(pod, corev1.ResourceMemory) {
		files["memory.max"] = orMax(limits.Memory().Value())
	}
	return files
}

// limited tells whether every container of the pod is under a limit for name.
func limited(pod *corev1.Pod, name corev1.ResourceName) bool {
	return !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		_, ok := containerLimit(pod, &c, name)
		return !ok
	})
}

// containerLimit returns a container's own limit, or else the pod-level one.
func containerLimit(pod *corev1.Pod, container *corev1.Container, name corev1.ResourceName) (resource.Quantity, bool) {
	limit, ok := container.Resources.Limits[name]
	if !ok && pod.Spec.Resources != nil {
		limit, ok = pod.Spec.Resources.Limits[name]
	}
	return limit, ok
}

// containerSpec returns the OCI spec that the kubelet's request leads to, before CDI and NRI.
func (k *Kubelet) containerSpec(pod *corev1.Pod, container *corev1.Container) *oci.Spec {
	resources := noResources()
	for _, size := range k.cgroups.machine.PageSizes {
		limit, _ := containerLimit(pod, container, hugepagesResource(size))
		resources.HugepageLimits = append(resources.HugepageLimits, oci.LinuxHugepageLimit{Pagesize: size.CgroupName(), Limit: uint64(limit.Value())})
	}
	if limit, ok := containerLimit(pod, container, corev1.ResourceCPU); ok {
		resources.CPU.Quota = new(quota(limit))
	}
	if limit, ok := containerLimit(pod, container, corev1.ResourceMemory); ok {
		resources.Memory.Limit = new(limit.Value())
	}
	process := &oci.Process{}
	for _, variable := range container.Env {
		process.Env = append(process.Env, variable.Name+"="+variable.Value)
	}
	return &oci.Spec{Version: oci.Version, Process: process, Linux: &oci.Linux{Resources: resources}}
}

func quota(cpus resource.Quantity) int64 { return cpus.MilliValue() * cfsPeriod / 1000 }
