package reconciler

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// podState is what the reconciler remembers of a pod from its last sync.
type podState struct {
	// outcome is the result of the pod's last sync. Its Cgroups and Readings are cleared, to save memory.
	outcome pinning.Outcome
	// values has, by cgroup path, a compact copy of the cgroup values that the last sync wanted. It lets the next sync
	// tell drift from a change in what is wanted.
	values map[string]*desired.Fingerprint
	// compared has the files that the last sync has compared.
	compared []comparedFiles
	// lifecycle tells drift from what happens to a pod's cgroups as its containers start and stop.
	lifecycle lifecycle
	// cpusetInSystemd is the cpuset of the pod's own cgroup that systemd was last told, if it was told any.
	cpusetInSystemd *desired.Fingerprint
	// inSystemd has the paths of the cgroups whose values systemd has been given.
	inSystemd sets.Set[string]
	// watched has the paths of the cgroups that have an inotify watch.
	watched sets.Set[string]
	// failed is true if the pod's last sync failed. Such a pod is not synced again before the next pass. Otherwise the
	// sync would repeat without end, because even a write that the kernel refuses causes an inotify event.
	failed bool
}

// syncPod syncs one pod, and reports its errors and its drift. For a pod with grants it also
// updates the status of the claims, systemd's values and the inotify watches.
func (r *Reconciler) syncPod(ctx context.Context, pod cgroup.Pod) {
	logger := klog.FromContext(ctx)
	children, _ := r.Host.Cgroups.Children(pod.Path) // none, if the pod has ended
	outcome, err := r.Host.Sync(ctx, pod)
	if ctx.Err() != nil {
		return
	}
	last := r.pods[pod.UID]
	if last == nil {
		last = &podState{inSystemd: sets.New[string](), watched: sets.New[string]()}
		r.pods[pod.UID] = last
	}
	if last.outcome.Entry != nil && outcome.Entry != nil && last.outcome.Size != outcome.Size {
		r.Reporter.CheckPodSpecs(outcome.Entry.Grants.Claims())
	}
	compared, wroteNone := comparedIn(outcome)
	if last.compared = compared; !wroteNone || err != nil {
		r.calm.end()
	}
	drifted, outdated := last.update(outcome)
	isPopulated, now := func(path string) bool { return !r.Host.Cgroups.IsEmpty(path) }, time.Now()
	drifted = slices.DeleteFunc(drifted, func(c cgroup.Change) bool {
		return !last.lifecycle.ranThroughout(c.Path, pod, outcome.Entry, isPopulated, now)
	})
	// The cpuset of a starting pod may be open for a while, which is harmless if the NRI plugin closes it in time.
	if !r.isGuarded() || len(drifted) > 0 {
		r.reportIntrusion(pod, outcome)
	}
	last.lifecycle = last.lifecycle.next(children, now)
	last.failed = err != nil
	r.watcher.unwatch(last.watched, last.values)

	delete(r.unconfined, pod.UID)
	if err != nil {
		r.Metrics.ReconcileErrors.Inc()
		logger.Error(err, "Failed to set a pod's cgroups", "podUID", pod.UID)
	}
	for _, c := range drifted {
		r.Metrics.DriftRepairs.WithLabelValues(c.File).Inc()
		logger.Info("Repaired drift", "cgroup", c.Path, "file", c.File, "found", c.From, "restored", c.To)
	}
	// The pod's cpuset comes first, because setting any other property makes systemd write the cpuset that it knows.
	toldCPUset := r.updatePodCPUset(ctx, pod, outcome, last)
	if toldCPUset {
		// Sync again, because a hook may have changed the pod's cpuset since this sync.
		r.RequestSync(pod)
	}
	if outcome.Entry == nil {
		if err != nil {
			r.unconfined[pod.UID] = err
		}
		return
	}
	r.reportClaims(outcome, drifted, err)
	if r.updateSystemd(ctx, outcome, drifted, outdated, last.inSystemd) || toldCPUset {
		// Setting a property makes systemd rewrite all of the unit's cgroup files. Sync again to repair those files. Also
		// forget the desired values of this sync, so that the repair is not reported as drift.
		last.values = nil
		r.RequestSync(pod)
	}
	if r.watcher.watch(last.watched, outcome.Entry) {
		// Sync again, because inotify has missed any write between this sync and the start of the new watch.
		r.RequestSync(pod)
	}
}

// update stores the outcome of a pod's new sync, and compares it with that of the last sync. The first result,
// "drifted", has the cgroup writes that the new sync needed although the desired values were the same. The second
// result, "outdated", has the paths of the cgroups whose desired values have changed. A new cgroup is in neither.
func (s *podState) update(now pinning.Outcome) (drifted []cgroup.Change, outdated sets.Set[string]) {
	values, outdated := map[string]*desired.Fingerprint{}, sets.New[string]()
	for _, applied := range now.Cgroups {
		values[applied.Path] = applied.Values.Fingerprint()
		if before := s.values[applied.Path]; before.Equal(values[applied.Path]) {
			// A changed CFS quota counts as drift only if a claim caps the quota or removes the quota. The driver sets other
			// quotas too, such as a default for the pod's sandbox, but systemd is expected to undo those at every daemon-reload.
			// Nor does memory.low count, which the kubelet's MemoryQoS owns as well, or the weight of an ordinary pod, which
			// systemd is not told.
			quotaCounts := applied.Values.Quota.AtMost != 0 || applied.Values.Unthrottled
			for _, change := range applied.Changes {
				isExpected := change.File == cgroup.FileQuota && !quotaCounts || isOfMemoryLow(change) ||
					change.File == cgroup.FileWeight && now.Entry == nil
				if !isExpected {
					drifted = append(drifted, change)
				}
			}
		} else if before != nil {
			outdated.Insert(applied.Path)
		}
	}
	// The hook of a container that shares CPUs dissolves a partition on purpose. That container may have ended again.
	hookRan := newestHolder(now.Entry) != newestHolder(s.outcome.Entry)
	for _, fence := range now.Fences {
		same := func(old pinning.ContainerFence) bool { return old.Path == fence.Path && old.Fence == fence.Fence }
		if fence.Created && !hookRan && slices.ContainsFunc(s.outcome.Fences, same) {
			drifted = append(drifted, fence.Change())
		}
	}
	now.Cgroups, now.Readings = nil, nil
	s.outcome, s.values = now, values
	maps.DeleteFunc(s.inSystemd, func(path string, _ sets.Empty) bool { return values[path] == nil })
	return drifted, outdated
}

// newestHolder returns the cgroup name of the holder that was last added to a pod's entry, or "" if there is none.
func newestHolder(entry *roster.PodEntry) string {
	if entry == nil || len(entry.Holders) == 0 {
		return ""
	}
	return entry.Holders[len(entry.Holders)-1].Cgroup
}
