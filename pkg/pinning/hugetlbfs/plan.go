package hugetlbfs

import (
	"path"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// Type is the name of the file system's type.
const Type = "hugetlbfs"

// Options returns the mount options of a container's private hugetlbfs. There is no size option, because the limit is
// set on the container's cgroup, where it can cover all of the container's requests.
func Options(size hugepage.Size) []string {
	return []string{"nosuid", "nodev", modeOption, PageSizeOption(size)}
}

const modeOption = "mode=1777"

// PageSizeOption returns the mount option that selects a page size.
func PageSizeOption(size hugepage.Size) string { return "pagesize=" + size.MountOption() }

// Destination returns a clean, absolute path as it must be spelled in a CDI spec, which is with a second leading slash.
// CDI drops a container's own mount if a device has one whose destination is the same string, and the hook could not
// bring that volume back.
func Destination(dir string) string { return "/" + dir }

// Mount is one mount in a container's OCI spec.
type Mount struct {
	Destination string `json:"destination"`
	Type        string `json:"type"`
	Source      string `json:"source"`
}

func (m Mount) path() string { return clean(m.Destination) }

func (m Mount) isPrivateHugetlbfs() bool {
	return m.Type == Type && m.Destination == Destination(m.path())
}

// Change is a correction of the private hugetlbfs at one path of a container. Either Volume or Shared is set.
type Change struct {
	Path string
	// Volume is the host's path of the volume to uncover.
	Volume string
	// Shared is the page size of the pod's hugetlbfs that is to cover the private one.
	Shared hugepage.Size
}

// Plan returns the changes that a container with the given mounts and grants needs. Most containers need none.
func Plan(mounts []Mount, grants grant.Set) []Change {
	var others []string
	for _, mount := range mounts {
		if !mount.isPrivateHugetlbfs() {
			others = append(others, mount.Destination)
		}
	}
	var changes []Change
	for i, mount := range mounts {
		if !mount.isPrivateHugetlbfs() {
			continue
		}
		dir := mount.path()
		if !volumeWins(dir, others) {
			if size := SharedAt(dir, grants); size != 0 {
				changes = append(changes, Change{Path: dir, Shared: size})
			}
			continue
		}
		// A volume that comes later in the list is on top already.
		if at := slices.IndexFunc(mounts[:i], func(m Mount) bool { return m.path() == dir }); at >= 0 {
			changes = append(changes, Change{Path: dir, Volume: mounts[at].Source})
		}
	}
	return changes
}

// SharedAt returns the page size of the pod's shared hugetlbfs that the grants put at a path, or 0 if there is none.
func SharedAt(dir string, grants grant.Set) hugepage.Size {
	for i := range grants {
		for size, shared := range grants[i].SharedMounts {
			if shared == dir {
				return size
			}
		}
	}
	return 0
}

// Hides reports whether the driver's hugetlbfs at dir hides the volume at a path, once the changes of [Plan] are made.
// The list has the paths of all the container's volumes, and shared says whether the hugetlbfs is the pod's shared one.
func Hides(dir string, shared bool, volume string, all []string) bool {
	if isBelow(volume, dir) {
		return shared
	}
	return clean(volume) == dir && !volumeWins(dir, all)
}

// volumeWins reports whether one of the volumes takes the place of the driver's hugetlbfs at dir. It cannot if another
// volume lies below dir, because the runtime mounts that one inside the hugetlbfs, and it would be unmounted too.
func volumeWins(dir string, volumes []string) bool {
	return slices.ContainsFunc(volumes, func(volume string) bool { return clean(volume) == dir }) &&
		!slices.ContainsFunc(volumes, func(volume string) bool { return isBelow(volume, dir) })
}

func isBelow(volume, dir string) bool { return strings.HasPrefix(clean(volume), dir+"/") }

// clean returns the usual spelling of a path in a container. A volume's mountPath need be neither clean nor absolute.
func clean(dir string) string { return path.Join("/", dir) }
