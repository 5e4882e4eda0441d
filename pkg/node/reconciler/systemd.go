package reconciler

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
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
// The cpuset of the pod-level cgroup is left to [Reconciler.updatePodCPUset].
func (r *Reconciler) updateSystemd(
	ctx context.Context, outcome pinning.Outcome, drifted []cgroup.Change, outdated, inSystemd sets.Set[string],
) (updated bool) {
	for _, applied := range outcome.Cgroups {
		path, values := applied.Path, applied.Values
		lacks, stale := systemdLacks(outcome.Entry, path, drifted, outdated)
		// crun may have given systemd a wrong quota in place of none.
		lacks = lacks || values.Unthrottled && r.Host.Cgroups.HasInner(path)
		if stale = stale || slices.ContainsFunc(applied.Changes, isOfMemoryLow); stale {
			inSystemd.Delete(path)
		}
		if needed := stale || lacks && !inSystemd.Has(path); !needed {
			continue
		}
		if low, err := r.Host.Cgroups.Limit(path, cgroup.FileLow); values.MemoryLow > 0 && err == nil {
			values.MemoryLow = max(values.MemoryLow, low) // The kubelet may have set a higher one.
		}
		if path == outcome.Entry.Path {
			values = desired.Values{Unthrottled: values.Unthrottled, Priority: values.Priority, MemoryLow: values.MemoryLow}
		} else if limit, _ := r.Host.Cgroups.Limit(path, cgroup.FileMemory); limit != values.Memory.Apply(desired.Unlimited) {
			values.Memory = desired.Bound{} // the limit comes from the pod's spec, so systemd has it already
		}
		if r.tellSystemd(ctx, path, values) {
			inSystemd.Insert(path)
			updated = true
		}
	}
	return updated
}

func isOfMemoryLow(change cgroup.Change) bool { return change.File == cgroup.FileLow }

// updatePodCPUset tells systemd the cpuset of a pod's own cgroup, if [Options.PodCPUsetsInSystemd] is set and the
// cpuset has changed. It reports whether it told systemd.
//
// At a daemon-reload systemd writes an empty, unrestricted cpuset unless it has been told another. Up to Linux 6.19 the
// kernel refuses that write while the pod has a process, and it is then better not to tell systemd. Telling costs a
// call for every pod whenever a claim comes or goes. And the hook changes the cpuset without telling systemd, so while
// the daemon is down, a reload could restore a cpuset that lacks the pod's own CPUs.
func (r *Reconciler) updatePodCPUset(
	ctx context.Context, pod cgroup.Pod, outcome pinning.Outcome, last *podState,
) bool {
	i := slices.IndexFunc(outcome.Cgroups, func(a pinning.Applied) bool { return a.Path == pod.Path })
	if !r.PodCPUsetsInSystemd || i < 0 {
		return false
	}
	cpuset := desired.Values{CPUs: outcome.Cgroups[i].Values.CPUs, Mems: outcome.Cgroups[i].Values.Mems}
	if last.cpusetInSystemd.Equal(cpuset.Fingerprint()) || !r.tellSystemd(ctx, pod.Path, cpuset) {
		return false
	}
	last.cpusetInSystemd = cpuset.Fingerprint()
	return true
}

// ResetSystemd replaces the cpusets of pods that systemd has been told with the given one, which must restrict nothing.
// Call it when the driver leaves the node, once [Reconciler.Run] has returned.
func (r *Reconciler) ResetSystemd(ctx context.Context, all desired.Cpuset) error {
	if !r.PodCPUsetsInSystemd {
		return nil
	}
	pods, errs := r.Host.Cgroups.Pods()
	for _, pod := range pods {
		if _, err := r.Systemd.Set(ctx, pod.Path, desired.Values{CPUs: all.CPUs, Mems: all.Mems}); !isDenied(err) {
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

// tellSystemd gives systemd the values of the cgroup at path, and reports whether systemd has them now.
func (r *Reconciler) tellSystemd(ctx context.Context, path string, values desired.Values) bool {
	if time.Since(r.systemdFailed) < systemdPause {
		return false
	}
	done, err := r.Systemd.Set(ctx, path, values)
	switch {
	case done:
		r.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonSystemdRefused, "")
	case isDenied(err):
		// This is the host's policy, and lasts. It is a warning, once, and not an error at every attempt.
		r.systemdFailed = time.Now()
		r.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonSystemdRefused, "the host does not let the daemon set the "+
			"properties of systemd's units, so a daemon-reload undoes cgroup values until the daemon has repaired them; "+
			"give the daemon an SELinux type or AppArmor profile that may manage units")
	case err != nil && ctx.Err() == nil:
		r.systemdFailed = time.Now()
		r.Metrics.ReconcileErrors.Inc()
		klog.FromContext(ctx).Error(err, "A daemon-reload will undo a value until it is repaired")
	}
	return done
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
