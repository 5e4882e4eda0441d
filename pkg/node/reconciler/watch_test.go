package reconciler

import (
	"os"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// The test does not remove the container's directory. Removing a plain directory ends its watch,
// but removing a cgroup does not.
func TestWatchEndsWithItsContainer(t *testing.T) {
	tree := cgroup.At(t.TempDir())
	entry := &roster.PodEntry{Path: "/kubepods/poda", Holders: []roster.Holder{{Cgroup: "app"}}}
	if err := os.MkdirAll(tree.Dir(entry.Container("app")), 0o755); err != nil {
		t.Fatal(err)
	}
	w, watched := startWatcher(t.Context(), pinning.Host{Cgroups: tree, Roster: roster.At(t.TempDir())}, func(cgroup.Pod) {}, func() {}), sets.New[string]()
	if !w.watch(watched, entry) || len(w.notify.WatchList()) != 2 {
		t.Fatalf("watching %q", w.notify.WatchList())
	}
	w.unwatch(watched, map[string]*desired.Fingerprint{entry.Path: {}})
	if got := w.notify.WatchList(); !slices.Equal(got, []string{tree.Dir(entry.Path)}) {
		t.Errorf("still watching %q", got)
	}
}
