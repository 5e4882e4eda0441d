package hugetlbfs

import (
	"slices"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

func TestPlanAndWhatItLeavesHidden(t *testing.T) {
	private := Mount{Destination: Destination("/pages"), Type: Type, Source: Type}
	volume := func(dir string) Mount { return Mount{Destination: dir, Type: "bind", Source: "/host"} }
	disk := Mount{Destination: "/pages", Type: "bind", Source: "/disk"}
	isHugetlbfs := func(source string) bool { return source == "/host" }
	sharing := grant.Set{
		{Request: "a", SharedMounts: map[hugepage.Size]string{hugepage.Size1Gi: "/other"}},
		{Request: "b", SharedMounts: map[hugepage.Size]string{hugepage.Size1Gi: "/pages"}},
	}
	share, uncover := []Change{{Path: "/pages", Shared: hugepage.Size1Gi}}, []Change{{Path: "/pages", Volume: "/host"}}
	for _, tc := range []struct {
		name   string
		mounts []Mount
		grants grant.Set
		want   []Change
		hidden []string
	}{
		{name: "a private hugetlbfs stays", mounts: []Mount{volume("/data"), private}, grants: sharing[:1]},
		{name: "any request can share the path", mounts: []Mount{private}, grants: sharing, want: share},
		{name: "a volume at the path is uncovered", mounts: []Mount{volume("/pages"), private}, want: uncover},
		{name: "its path need not be clean", mounts: []Mount{volume("pages/"), private}, want: uncover},
		{name: "it wins over sharing", mounts: []Mount{volume("/pages"), private}, grants: sharing, want: uncover},
		{name: "a volume without hugepages does not", mounts: []Mount{disk, private}, grants: sharing, want: share, hidden: []string{"/pages"}},
		{name: "of two volumes, the upper is uncovered", mounts: []Mount{disk, volume("/pages/"), private}, want: uncover},
		{name: "a volume on top is left alone", mounts: []Mount{private, volume("/pages")}, grants: sharing},
		{name: "a volume below a private hugetlbfs is visible", mounts: []Mount{private, volume("/pages/x")}},
		{name: "a longer name is not below", mounts: []Mount{private, volume("/pages2")}, grants: sharing, want: share},
		{
			name: "a shared hugetlbfs hides a volume below it", mounts: []Mount{private, volume("/pages/x")},
			grants: sharing, want: share, hidden: []string{"/pages/x"},
		},
		{
			name:   "a volume stays covered for the sake of one below it",
			mounts: []Mount{volume("/pages"), private, volume("/pages/x")}, hidden: []string{"/pages"},
		},
		{name: "another driver's hugetlbfs is left alone", mounts: []Mount{volume("/x"), {Destination: "/x", Type: Type}}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := Plan(tc.mounts, tc.grants, isHugetlbfs); !slices.Equal(got, tc.want) {
				t.Errorf("got the changes %+v, want %+v", got, tc.want)
			}
			var paths []string
			var volumes []Volume
			for _, mount := range tc.mounts {
				if mount.Type != Type {
					paths, volumes = append(paths, mount.Destination), append(volumes, Volume{mount.Destination, isHugetlbfs(mount.Source)})
				}
			}
			hidden := slices.DeleteFunc(paths, func(volume string) bool {
				return !Hides("/pages", SharedAt("/pages", tc.grants) != 0, volume, volumes)
			})
			if !slices.Equal(hidden, tc.hidden) {
				t.Errorf("got the hidden volumes %q, want %q", hidden, tc.hidden)
			}
		})
	}
}
