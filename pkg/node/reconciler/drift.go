package reconciler

import (
	"slices"
	"strings"
	"time"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// startupTime is the longest that a runtime is expected to take from creating a container's cgroup until it has set
// the cgroup's values and run the hook.
const startupTime = 30 * time.Second

// lifecycle is what the reconciler knows about the comings and goings of a pod's containers. The runtime and systemd
// rewrite cgroups as containers start and stop. That harms no workload, and is not drift.
type lifecycle struct {
	// children has the names of the pod's child cgroups just before the last sync.
	children []string
	// grewAt is when a new child was last seen.
	grewAt time.Time
}

// next returns the lifecycle of a pod that has the given child cgroups now.
func (l lifecycle) next(children []string, now time.Time) lifecycle {
	if slices.ContainsFunc(children, func(name string) bool { return !slices.Contains(l.children, name) }) {
		l.grewAt = now
	}
	return lifecycle{children: children, grewAt: l.grewAt}
}

// ranThroughout reports whether the pod's cgroup at path has been in ordinary use since before the last sync, so that a
// change to it is drift. The entry is nil for an ordinary pod. isPopulated reports whether a cgroup has a process now.
func (l lifecycle) ranThroughout(
	path string, pod cgroup.Pod, entry *roster.PodEntry, isPopulated func(path string) bool, now time.Time,
) bool {
	if path == pod.Path {
		// systemd clears the cpuset of a slice that has no process, as at a pod's start and at its end.
		return slices.ContainsFunc(l.children, func(name string) bool { return isPopulated(pod.Container(name)) })
	}
	// A holder is in the roster only once the runtime has set it up. Any other cgroup may still be half made.
	name, _, _ := strings.Cut(strings.TrimPrefix(path, pod.Path+"/"), "/")
	isSetUp := entry != nil && entry.Holder(name) != nil || now.Sub(l.grewAt) > startupTime
	return isSetUp && isPopulated(path)
}
