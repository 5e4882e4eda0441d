package reconciler

import (
	"os"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/roster"
)

// The directory stays, because the kernel keeps the watch of a removed cgroup too.
func TestWatchEndsWithItsContainer(t *testing.T) {
	tree := cgroup.At(t.TempDir())
	tenant := &roster.Tenant{Pod: cgroup.Pod{Path: "/kubepods/poda"}, Holders: []roster.Holder{{Cgroup: "app"}}}
	if err := os.MkdirAll(tree.Dir(tenant.Container("app")), 0o755); err != nil {
		t.Fatal(err)
	}
	w, state := startWatcher(t.Context(), tree, func(cgroup.Pod) {}, func() {}), &podState{watched: sets.New[string]()}
	if !w.watch(tenant, state) || len(w.notify.WatchList()) != 2 {
		t.Fatalf("watching %q", w.notify.WatchList())
	}
	state.remember(pin.Outcome{Cgroups: []pin.Applied{{Path: tenant.Path}}})
	w.unwatch(state)
	if got := w.notify.WatchList(); !slices.Equal(got, []string{tree.Dir(tenant.Path)}) {
		t.Errorf("still watching %q", got)
	}
}
