package hugetlbfs

import (
	"path"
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

// Volume is a mount of a container that is not the driver's.
type Volume struct {
	Path string
	// IsHugetlbfs says that the volume can stand in for the driver's hugetlbfs. Any other volume, such as one that the
	// image declares, would leave the container without its hugepages.
	IsHugetlbfs bool
}

// Plan returns the changes that a container with the given mounts and grants needs. Most containers need none. The
// function isHugetlbfs is asked about the sources of mounts that are at the path of one of the driver's.
func Plan(mounts []Mount, grants grant.Set, isHugetlbfs func(source string) bool) []Change {
	var changes []Change
	for i, mount := range mounts {
		if !mount.isPrivateHugetlbfs() {
			continue
		}
		dir, covered := mount.path(), ""
		var volumes []Volume
		for j, other := range mounts {
			if !other.isPrivateHugetlbfs() {
				volumes = append(volumes, Volume{other.Destination, other.path() == dir && isHugetlbfs(other.Source)})
			}
			// A volume that comes later in the list is on top already.
			if j < i && other.path() == dir {
				covered = other.Source
			}
		}
		switch wins, size := volumeWins(dir, volumes), SharedAt(dir, grants); {
		case wins && covered != "":
			changes = append(changes, Change{Path: dir, Volume: covered})
		case !wins && size != 0:
			changes = append(changes, Change{Path: dir, Shared: size})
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
// The list has all the container's volumes, and shared says whether the hugetlbfs is the pod's shared one.
func Hides(dir string, shared bool, volume string, all []Volume) bool {
	if isBelow(volume, dir) {
		return shared
	}
	return clean(volume) == dir && !volumeWins(dir, all)
}

// volumeWins reports whether the last of the volumes at dir takes the place of the driver's hugetlbfs there. It cannot
// if another volume lies below dir, because the runtime mounts that one inside the hugetlbfs, and it would be unmounted
// too.
func volumeWins(dir string, volumes []Volume) (wins bool) {
	for _, volume := range volumes {
		if isBelow(volume.Path, dir) {
			return false
		}
		if clean(volume.Path) == dir {
			wins = volume.IsHugetlbfs
		}
	}
	return wins
}

func isBelow(volume, dir string) bool { return strings.HasPrefix(clean(volume), dir+"/") }

// clean returns the usual spelling of a path in a container. A volume's mountPath need be neither clean nor absolute.
func clean(dir string) string { return path.Join("/", dir) }
