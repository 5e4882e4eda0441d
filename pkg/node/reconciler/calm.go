package reconciler

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/kernelfile"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

// periodsPerPass is the most periods that pass between two passes, even if no telltale changes.
const periodsPerPass = 12

// calm lets a period go by without a pass. In each period the reconciler reads only its telltales, which are the files
// that the last syncs have compared, and the few in paths. A pass is needless if they are as they were before a pass
// that had nothing to do.
type calm struct {
	telltales kernelfile.Telltales
	// paths show changes outside the known pods: new cgroups, the roster's node state, and memory.low above the pods.
	paths []string
}

// end makes the next period have a pass. It is called after each write and each failure, because a file that gets the
// same wrong value again would look unchanged.
func (c *calm) end() { c.telltales = kernelfile.Telltales{} }

// isPassDue reads the telltales, and reports whether the present period needs a pass.
func (r *Reconciler) isPassDue(now time.Time) bool {
	return r.calm.telltales.Changed(r.telltales) || now.Sub(r.LastPass()) >= periodsPerPass*r.Period
}

// telltales yields the paths of the telltales.
func (r *Reconciler) telltales(yield func(string) bool) {
	for _, path := range r.calm.paths {
		if !yield(path) {
			return
		}
	}
	for _, pod := range r.pods {
		for _, c := range pod.compared {
			dir := r.Host.Cgroups.Dir(c.path)
			for _, name := range c.files {
				if !yield(filepath.Join(dir, name)) {
					return
				}
			}
		}
	}
}

// outerTelltales returns the value for [calm.paths].
func (r *Reconciler) outerTelltales() []string {
	paths := append(r.Host.Cgroups.PodsTelltales(), r.Host.Roster.NodeFile())
	lows, _ := r.Host.Roster.MemoryLows() // none, if the daemon has set none
	for path := range lows {
		paths = append(paths, filepath.Join(r.Host.Cgroups.Dir(path), cgroup.FileLow))
	}
	return paths
}

// comparedFiles names the files of one cgroup that a sync has compared with what they should hold.
type comparedFiles struct {
	path  string
	files []string
}

// comparedIn returns the files that a sync has compared, and whether it wrote none.
func comparedIn(outcome pinning.Outcome) (compared []comparedFiles, wroteNone bool) {
	wroteNone = !slices.ContainsFunc(outcome.Fences, func(f pinning.ContainerFence) bool { return f.Created })
	for _, applied := range outcome.Cgroups {
		compared = append(compared, comparedFiles{path: applied.Path, files: cgroup.FilesOf(applied.Values)})
		wroteNone = wroteNone && len(applied.Changes) == 0
	}
	for i := range outcome.Readings {
		compared = append(compared, comparedFiles{path: outcome.Readings[i].Path, files: cgroup.ReadBackFiles()})
	}
	return compared, wroteNone
}
