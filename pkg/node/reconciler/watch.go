package reconciler

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/roster"
)

// watcher hears of writes to the cgroups of tenants, as from an in-place resize,
// which no NRI event follows. Without inotify it does nothing, and leaves those
// to the periodic pass.
type watcher struct {
	cgroups cgroup.Tree
	notify  *fsnotify.Watcher
}

// startWatcher calls kick for each pod that may need a repair, until ctx ends.
func startWatcher(ctx context.Context, cgroups cgroup.Tree, kick func(cgroup.Pod), lost func()) watcher {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		klog.FromContext(ctx).Error(err, "Repairs will wait for the periodic pass; raise fs.inotify.max_user_instances")
		return watcher{}
	}
	go func() {
		defer notify.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case err := <-notify.Errors:
				klog.FromContext(ctx).V(2).Info("Missed events of cgroups; checking all", "err", err)
				lost()
			case event := <-notify.Events:
				if pod, ok := affected(cgroups, event); ok {
					kick(pod)
				}
			}
		}
	}()
	return watcher{cgroups: cgroups, notify: notify}
}

// watch adds a tenant's cgroups that are not watched yet, and reports whether
// there were any.
func (w watcher) watch(tenant *roster.Tenant, state *podState) (added bool) {
	paths := []string{tenant.Path}
	for _, holder := range tenant.Holders {
		paths = append(paths, tenant.Container(holder.Cgroup))
	}
	for _, path := range paths {
		if w.notify != nil && !state.watched.Has(path) && w.notify.Add(w.cgroups.Dir(path)) == nil {
			state.watched.Insert(path)
			added = true
		}
	}
	return added
}

// unwatch ends the watches of the cgroups that a pod no longer has. The kernel
// does not end one when it removes a cgroup, as it would for another directory.
func (w watcher) unwatch(state *podState) {
	for path := range state.watched {
		if state.values[path] == "" {
			_ = w.notify.Remove(w.cgroups.Dir(path)) // fails only if it has ended
			state.watched.Delete(path)
		}
	}
}

// affected returns the pod of an event that can mean drift, or the end of a
// container. Those of a pod's cpuset are left out: most are the driver's own.
func affected(cgroups cgroup.Tree, event fsnotify.Event) (cgroup.Pod, bool) {
	pod, child, ok := cgroup.PodOf(strings.TrimPrefix(event.Name, cgroups.Dir("/")))
	if !ok || event.Has(fsnotify.Remove) {
		return pod, ok
	}
	switch file := filepath.Base(event.Name); file {
	case cgroup.FileCPUs, cgroup.FileMems:
		return pod, child != file
	case cgroup.FileQuota, cgroup.FileWeight, cgroup.FileIdle, cgroup.FileMemory:
		return pod, true
	default:
		return pod, strings.HasPrefix(file, "hugetlb.") && strings.HasSuffix(file, ".max")
	}
}
