package reconciler

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// watcher uses inotify to notice writes to the cgroups of pods with grants. For example, the
// kubelet writes a pod's cgroup in an in-place resize, and no NRI event follows. The zero
// watcher watches nothing, and such writes are then found by the periodic pass.
type watcher struct {
	cgroups cgroup.Tree
	notify  *fsnotify.Watcher
}

// startWatcher returns a watcher that works until ctx ends, or the zero watcher if inotify is not available. The
// watcher calls syncPod for a pod that may need a repair, and calls syncAll when inotify has lost events or the
// roster's refusals have changed.
func startWatcher(ctx context.Context, host pinning.Host, syncPod func(cgroup.Pod), syncAll func()) watcher {
	cgroups, refusals := host.Cgroups, host.Roster.RefusalsDir()
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		klog.FromContext(ctx).Error(err, "Repairs will wait for the periodic pass; raise fs.inotify.max_user_instances")
		return watcher{}
	}
	if err := notify.Add(refusals); err != nil {
		klog.FromContext(ctx).Error(err, "Refusals will be seen up to a minute late; raise fs.inotify.max_user_watches")
	}
	go func() {
		defer notify.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case err := <-notify.Errors:
				klog.FromContext(ctx).V(2).Info("Missed events of cgroups; checking all", "err", err)
				syncAll()
			case event := <-notify.Events:
				if filepath.Dir(event.Name) == refusals {
					syncAll()
				} else if pod, ok := affected(cgroups, event); ok {
					syncPod(pod)
				}
			}
		}
	}()
	return watcher{cgroups: cgroups, notify: notify}
}

// watch adds inotify watches for the cgroups of a pod and of its holders. It skips the cgroup paths that are in the
// given set already, and adds the new paths to that set. It reports whether it added any watch.
func (w watcher) watch(watched sets.Set[string], entry *roster.PodEntry) (added bool) {
	paths := []string{entry.Path}
	for _, holder := range entry.Holders {
		path := entry.Container(holder.Cgroup)
		if paths = append(paths, path); w.cgroups.HasInner(path) {
			paths = append(paths, cgroup.Inner(path))
		}
	}
	for _, path := range paths {
		if w.notify != nil && !watched.Has(path) && w.notify.Add(w.cgroups.Dir(path)) == nil {
			watched.Insert(path)
			added = true
		}
	}
	return added
}

// unwatch ends the inotify watch of each cgroup path that is in the "watched" set but not in the "present" map, and
// removes the path from the set. This is needed because the kernel does not end a watch when a cgroup is removed, as it
// does for a normal directory.
func (w watcher) unwatch(watched sets.Set[string], present map[string]*desired.Fingerprint) {
	for path := range watched {
		if present[path] == nil {
			_ = w.notify.Remove(w.cgroups.Dir(path)) // fails only if the watch has already ended
			watched.Delete(path)
		}
	}
}

// affected returns the pod in whose cgroups an inotify event happened, and reports whether the event can mean drift or
// the end of a container. A write to the cpuset of the pod-level cgroup does not count, because the driver itself
// writes that file in every pod whenever a claim comes or goes.
func affected(cgroups cgroup.Tree, event fsnotify.Event) (cgroup.Pod, bool) {
	pod, child, ok := cgroup.PodOf(strings.TrimPrefix(event.Name, cgroups.Dir("/")))
	if !ok || event.Has(fsnotify.Remove) {
		return pod, ok
	}
	switch file := filepath.Base(event.Name); file {
	case cgroup.FileCPUs, cgroup.FileMems:
		return pod, child != file // child equals file if the file belongs to the pod-level cgroup
	case cgroup.FileQuota, cgroup.FileWeight, cgroup.FileIdle, cgroup.FileMemory, cgroup.FileSwap:
		return pod, true
	default:
		return pod, strings.HasPrefix(file, "hugetlb.") && strings.HasSuffix(file, ".max")
	}
}
