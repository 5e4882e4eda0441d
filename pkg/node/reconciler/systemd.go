package reconciler

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// systemdPause is how long systemd is not called after a call has failed. A systemd that hangs
// would otherwise hold up the sync of every pod in turn.
const systemdPause = time.Minute

// updateSystemd tells systemd the cgroup values of a pod with grants, so that a daemon-reload keeps those values. It
// does so only for the cgroups whose values are missing or wrong in systemd, and reports whether it told systemd
// anything. The "drifted" and "outdated" parameters come from [podState.update]. The inSystemd set has the paths of the
// cgroups that systemd has been told about, and updateSystemd keeps that set up to date.
//
// systemd is never told the cpuset of the pod-level cgroup. That cpuset changes with every claim on the node, and the
// hook changes it without telling systemd. If systemd had been told, a daemon-reload could restore an old cpuset that
// lacks the pod's own CPUs. That would be worse than the empty, unrestricted cpuset that systemd writes when it has not
// been told.
func (r *Reconciler) updateSystemd(
	ctx context.Context, outcome pinning.Outcome, drifted []cgroup.Change, outdated, inSystemd sets.Set[string],
) (updated bool) {
	for _, applied := range outcome.Cgroups {
		path, values := applied.Path, applied.Values
		lacks, stale := systemdLacks(outcome.Entry, path, drifted, outdated)
		if stale {
			inSystemd.Delete(path)
		}
		needed := stale || lacks && !inSystemd.Has(path)
		if !needed || time.Since(r.systemdFailed) < systemdPause {
			continue
		}
		if path == outcome.Entry.Path {
			values = desired.Values{Unthrottled: values.Unthrottled, Priority: values.Priority}
		} else if limit, _ := r.Host.Cgroups.Limit(path, cgroup.FileMemory); limit != values.Memory.Apply(desired.Unlimited) {
			values.Memory = desired.Bound{} // the limit comes from the pod's spec, so systemd has it already
		}
		done, err := r.Systemd.Set(ctx, path, values)
		if err != nil && ctx.Err() == nil {
			r.systemdFailed = time.Now()
			r.Metrics.ReconcileErrors.Inc()
			klog.FromContext(ctx).Error(err, "A daemon-reload will undo a value until it is repaired")
		}
		if done {
			inSystemd.Insert(path)
			updated = true
		}
	}
	return updated
}

// systemdLacks reports whether systemd needs to be told the cgroup values of the cgroup at path, which belongs to the
// pod that the roster entry describes. The first result, "lacks", means that the runtime did not pass the values to
// systemd when it made the cgroup. The second result, "stale", means that the last sync has shown systemd's values to
// be wrong.
func systemdLacks(entry *roster.PodEntry, path string, drifted []cgroup.Change, outdated sets.Set[string]) (
	lacks, stale bool,
) {
	if path == entry.Path {
		return true, slices.ContainsFunc(drifted, func(c cgroup.Change) bool {
			return c.Path == path && (c.File == cgroup.FileQuota || c.File == cgroup.FileWeight || c.File == cgroup.FileIdle)
		})
	}
	i := slices.IndexFunc(entry.Holders, func(h roster.Holder) bool { return entry.Container(h.Cgroup) == path })
	if i < 0 {
		// The roster lists no holder with this cgroup. But a new cgroup may belong to a holder whose hook has yet to run. Its
		// desired values are then those of a container without grants, and systemd must not be told those. So systemd is told
		// only if the desired values have changed since the last sync, which shows that the cgroup is not new.
		return false, outdated.Has(path)
	}
	// systemd learns a holder's values from the holder's OCI spec, so report them as lacking if that spec is incomplete.
	// It is incomplete if the NRI plugin missed the holder, if the holder shares CPUs with an earlier container of its
	// pod, or if it needs cpu.idle for reclaimed time.
	held := entry.Holders[i].Grants.Total()
	overlaps := func(earlier roster.Holder) bool { return earlier.Grants.Total().CPUs.Overlaps(held.CPUs) }
	lacks = entry.Holders[i].Unadjusted || slices.ContainsFunc(entry.Holders[:i], overlaps) || held.OnlyReclaimed()
	return lacks, slices.ContainsFunc(drifted, func(c cgroup.Change) bool { return c.Path == path })
}
