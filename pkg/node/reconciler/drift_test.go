package reconciler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

func TestWhatHappensAsContainersStartAndStopIsNotDrift(t *testing.T) {
	pod := cgroup.Pod{Path: "/p"}
	entry := &roster.PodEntry{Pod: pod, Holders: []roster.Holder{{Cgroup: "app"}}}
	for _, tc := range []struct {
		name string
		// before has the pod's children at the last sync, and populated the cgroups that have a process now.
		before, populated, path string
		after                   time.Duration
		want                    bool
	}{
		{"a running pod", "sandbox app", "/p/sandbox /p/app", "/p", 0, true},
		{"a pod that starts", "", "/p/sandbox /p/app", "/p", 0, false},
		{"a pod that has ended", "sandbox app", "", "/p", 0, false},
		{"a pod of CRI-O that has gone on to its next container", "sandbox init", "/p/app", "/p", 0, false},
		{"a running holder", "app", "/p/app", "/p/app", 0, true},
		{"crun's cgroup in a running holder", "app", "/p/app/container", "/p/app/container", 0, true},
		{"a holder that has ended", "app", "", "/p/app", time.Hour, false},
		{"a cgroup that the runtime may still be setting up", "new", "/p/new", "/p/new", time.Second, false},
		{"a sidecar that has run for a while", "new", "/p/new", "/p/new", time.Minute, true},
	} {
		start := time.Now()
		l := lifecycle{}.next(strings.Fields(tc.before), start).next(strings.Fields(tc.before), start.Add(tc.after))
		isPopulated := func(path string) bool { return slices.Contains(strings.Fields(tc.populated), path) }
		if got := l.ranThroughout(tc.path, pod, entry, isPopulated, start.Add(tc.after)); got != tc.want {
			t.Errorf("%s: got %t", tc.name, got)
		}
	}
}
