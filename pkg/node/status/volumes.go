package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
	"github.com/dranuma/dranuma/pkg/placement"
)

// hiddenVolumes returns the message of a VolumeHidden warning, or "" if no hugetlbfs of the claim hides a volume. It
// goes by the pod's spec alone, so it does not matter whether the daemon was running when a container started.
func (p *podGrants) hiddenVolumes(record *placement.Record) string {
	var hidden []string
	for _, c := range p.containers {
		var paths []string
		for _, mount := range c.VolumeMounts {
			paths = append(paths, mount.MountPath)
		}
		for _, dir := range hugetlbfsPaths(c, record) {
			for _, mount := range c.VolumeMounts {
				if hugetlbfs.Hides(dir, hugetlbfs.SharedAt(dir, c.Grants) != 0, mount.MountPath, paths) {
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
