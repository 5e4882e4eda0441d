package reconciler

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/pin"
)

// podState is what the reconciler remembers of a pod.
type podState struct {
	// outcome has no Cgroups. What was desired of each is in values, as text, which
	// takes a twentieth of the memory.
	outcome pin.Outcome
	values  map[string]string
	// told and watched hold the cgroups whose values systemd has been given, and
	// those that the watcher has.
	told, watched sets.Set[string]
	// failed leaves the pod to the next pass. A write that the kernel refuses is
	// an event too, and would otherwise be tried again without end.
	failed bool
}

// syncPod applies a pod's values, and reports what that brought to light.
func (r *Reconciler) syncPod(ctx context.Context, pod cgroup.Pod) {
	logger := klog.FromContext(ctx)
	outcome, err := r.opts.Node.Sync(ctx, pod)
	if ctx.Err() != nil {
		return
	}
	state := r.pods[pod.UID]
	if state == nil {
		state = &podState{told: sets.New[string](), watched: sets.New[string]()}
		r.pods[pod.UID] = state
	}
	drifted, outdated := state.drift(outcome), state.outdated(outcome)
	// systemd can make a new pod's cpuset afresh as its sandbox starts.
	drifted = slices.DeleteFunc(drifted, func(c cgroup.Change) bool {
		return c.Path == pod.Path && c.File == cgroup.FileCPUs && !r.hasContainers(pod)
	})
	if before := state.outcome; before.Tenant != nil && outcome.Tenant != nil && before.Size != outcome.Size {
		r.opts.Reporter.Review(outcome.Tenant.Grants.Claims())
	}
	state.remember(outcome)
	state.failed = err != nil
	r.watcher.unwatch(state)

	if err != nil {
		r.opts.Metrics.ReconcileErrors.Inc()
		logger.Error(err, "Failed to set a pod's cgroups", "podUID", pod.UID)
	}
	for _, change := range drifted {
		r.opts.Metrics.DriftRepairs.WithLabelValues(change.File).Inc()
		logger.Info("Repaired drift", "cgroup", change.Path, "file", change.File, "found", change.From, "restored", change.To)
	}
	r.reportIntrusion(pod, outcome)
	delete(r.unconfined, pod.UID)
	if outcome.Tenant == nil {
		if err != nil {
			r.unconfined[pod.UID] = err
		}
		return
	}
	r.reportTenant(outcome, drifted, err)
	if r.tellSystemd(ctx, outcome, drifted, outdated, state) {
		// systemd has written all of the unit's files, which is no drift.
		state.values = nil
		r.KickPod(pod)
	}
	if r.watcher.watch(outcome.Tenant, state) {
		// A write may have come between the sync and the watch.
		r.KickPod(pod)
	}
}

// remember keeps an outcome, and forgets the cgroups that it no longer has.
func (s *podState) remember(outcome pin.Outcome) {
	s.outcome, s.values = outcome, map[string]string{}
	s.outcome.Cgroups = nil
	for _, applied := range outcome.Cgroups {
		s.values[applied.Path] = fmt.Sprint(applied.Values)
	}
	maps.DeleteFunc(s.told, func(path string, _ sets.Empty) bool { return s.values[path] == "" })
}

// outdated returns the cgroups whose desired values have changed since the last
// time.
func (s *podState) outdated(now pin.Outcome) sets.Set[string] {
	paths := sets.New[string]()
	for _, applied := range now.Cgroups {
		if before := s.values[applied.Path]; before != "" && before != fmt.Sprint(applied.Values) {
			paths.Insert(applied.Path)
		}
	}
	return paths
}

// drift returns the changes that were needed although the desired values were
// the same as the time before.
func (s *podState) drift(now pin.Outcome) []cgroup.Change {
	var drifted []cgroup.Change
	for _, applied := range now.Cgroups {
		if len(applied.Changes) > 0 && s.values[applied.Path] == fmt.Sprint(applied.Values) {
			drifted = append(drifted, applied.Changes...)
		}
		if applied.Values.Quota.AtMost == 0 && !applied.Values.Unthrottled {
			// systemd takes the default quota from the sandbox at every reload.
			drifted = slices.DeleteFunc(drifted, func(c cgroup.Change) bool { return c.Path == applied.Path && c.File == cgroup.FileQuota })
		}
	}
	for _, fence := range now.Fences {
		if fence.Made && slices.ContainsFunc(s.outcome.Fences, func(b pin.Fenced) bool { return b.Path == fence.Path && b.Fence == fence.Fence }) {
			drifted = append(drifted, fence.Change())
		}
	}
	return drifted
}
