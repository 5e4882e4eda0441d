package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
	"github.com/dranuma/dranuma/pkg/placement"
)

// hiddenVolumes returns the message of a VolumeHidden warning, or "" if no hugetlbfs of the claim hides a volume. It
// goes by the pod's spec alone, so it does not matter whether the daemon was running when a container started.
func (p *podGrants) hiddenVolumes(record *placement.Record) string {
	var hidden []string
	for _, c := range p.containers {
		var volumes []hugetlbfs.Volume
		for _, mount := range c.VolumeMounts {
			// The spec does not say what a hostPath is. At the path of the hugetlbfs, it can only be meant to be one too.
			source := sourceOf(p.pod, mount)
			volumes = append(volumes, hugetlbfs.Volume{
				Path: mount.MountPath, IsHugetlbfs: isOfHugepages(source) || source.HostPath != nil,
			})
		}
		for _, dir := range hugetlbfsPaths(c, record) {
			for _, mount := range c.VolumeMounts {
				if hugetlbfs.Hides(dir, hugetlbfs.SharedAt(dir, c.Grants) != 0, mount.MountPath, volumes) {
					hidden = append(hidden, fmt.Sprintf("in container %q of pod %s, the hugetlbfs at %s hides volume %q at %s",
						c.Name, p.pod.Name, dir, mount.Name, mount.MountPath))
				}
			}
		}
	}
	if len(hidden) == 0 {
		return ""
	}
	// The fix comes second, because the claim's status has only the start of a long message.
	const fix = "mount the volume elsewhere, or give the hugetlbfs another path in the ClaimConfig's hugepagesMounts"
	return strings.Join(slices.Insert(hidden, 1, fix), "; ")
}

// hugetlbfsPaths returns the paths at which a claim gives a container a hugetlbfs, sorted.
func hugetlbfsPaths(c Container, record *placement.Record) []string {
	var paths []string
	for _, g := range c.Grants.Of(record.UID) {
		paths = slices.AppendSeq(paths, maps.Values(record.HugepagesMounts(g.Request)))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// MountsHugepages reports whether a container of a pod mounts an emptyDir of hugepages.
func MountsHugepages(pod *corev1.Pod, container *corev1.Container) bool {
	return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return isOfHugepages(sourceOf(pod, mount))
	})
}

func sourceOf(pod *corev1.Pod, mount corev1.VolumeMount) corev1.VolumeSource {
	if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); i >= 0 {
		return pod.Spec.Volumes[i].VolumeSource
	}
	return corev1.VolumeSource{}
}

func isOfHugepages(source corev1.VolumeSource) bool {
	dir := source.EmptyDir
	return dir != nil && strings.HasPrefix(string(dir.Medium), string(corev1.StorageMediumHugePages))
}
