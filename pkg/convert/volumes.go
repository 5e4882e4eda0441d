package convert

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// addSharers makes a member of each container that mounts a hugepage volume which a member mounts too. The kernel takes
// a page from the NUMA node of the process that touches it first, so such a container could otherwise put the members'
// pages on another NUMA node.
func (p *plan) addSharers() {
	for {
		var shared []string
		for _, name := range p.members {
			shared = append(shared, hugepageVolumes(p.spec, p.container(name))...)
		}
		all := containersOf(p.spec)
		next := slices.IndexFunc(all, func(c *corev1.Container) bool {
			isShared := func(volume string) bool { return slices.Contains(shared, volume) }
			return !slices.Contains(p.members, c.Name) && slices.ContainsFunc(hugepageVolumes(p.spec, c), isShared)
		})
		if next < 0 {
			return
		}
		p.members, p.sharers = append(p.members, all[next].Name), append(p.sharers, all[next].Name)
	}
}

// hugepageVolumes returns the names of the hugepage emptyDirs that a container mounts.
func hugepageVolumes(spec *corev1.PodSpec, c *corev1.Container) (names []string) {
	for _, volume := range spec.Volumes {
		// The medium is HugePages, or has a page size too, as in HugePages-1Gi.
		huge := volume.EmptyDir != nil &&
			strings.HasPrefix(string(volume.EmptyDir.Medium), string(corev1.StorageMediumHugePages))
		if huge && slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name }) {
			names = append(names, volume.Name)
		}
	}
	return names
}
