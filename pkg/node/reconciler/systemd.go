package reconciler

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/roster"
)

// systemdPause is how long systemd is left alone after a failure, so that one
// that hangs does not hold up every pod in turn.
const systemdPause = time.Minute

// tellSystemd passes on the values of a tenant that systemd does not have. It
// reports whether it passed on any.
//
// A pod's cpuset is not among them. It changes with every claim on the node, and
// the hook changes it without systemd, which would then restore a list that
// lacks the pod's own CPUs. An empty list in systemd does less harm.
func (r *Reconciler) tellSystemd(ctx context.Context, outcome pin.Outcome, drifted []cgroup.Change, outdated sets.Set[string], state *podState) bool {
	var told bool
	for _, applied := range outcome.Cgroups {
		lacks, stale := systemdLacks(outcome.Tenant, applied.Path, drifted, outdated)
		if stale {
			state.told.Delete(applied.Path)
		}
		if !lacks && !stale || state.told.Has(applied.Path) || time.Since(r.systemdFailed) < systemdPause {
			continue
		}
		values := applied.Values
		if applied.Path == outcome.Tenant.Path {
			values = enforce.Values{Unthrottled: values.Unthrottled, Priority: values.Priority}
		} else if limit, _ := r.opts.Node.Cgroups.Limit(applied.Path, cgroup.FileMemory); limit != values.Memory.Over(enforce.Unlimited) {
			values.Memory = enforce.Bound{} // the limit is the user's
		}
		done, err := r.opts.Systemd.Set(ctx, applied.Path, values)
		if err != nil && ctx.Err() == nil {
			r.systemdFailed = time.Now()
			r.opts.Metrics.ReconcileErrors.Inc()
			klog.FromContext(ctx).Error(err, "A daemon-reload will undo a value until it is repaired")
		}
		if done {
			state.told.Insert(applied.Path)
			told = true
		}
	}
	return told
}

// systemdLacks reports whether systemd was never given the values of one of a
// tenant's cgroups, and whether it has just been found to have other ones.
func systemdLacks(tenant *roster.Tenant, path string, drifted []cgroup.Change, outdated sets.Set[string]) (lacks, stale bool) {
	if path == tenant.Path {
		return true, slices.ContainsFunc(drifted, func(c cgroup.Change) bool {
			return c.Path == path && (c.File == cgroup.FileQuota || c.File == cgroup.FileWeight || c.File == cgroup.FileIdle)
		})
	}
	i := slices.IndexFunc(tenant.Holders, func(h roster.Holder) bool { return tenant.Container(h.Cgroup) == path })
	if i < 0 {
		// A new cgroup may be a holder's whose hook is yet to run, and must not be
		// given a sidecar's values for good. One that has seen a change is older.
		return false, outdated.Has(path)
	}
	// The NRI plugin leaves out CPUs that an earlier container has too.
	cpus := tenant.Holders[i].Grants.Total().CPUs
	shares := slices.ContainsFunc(tenant.Holders[:i], func(h roster.Holder) bool { return h.Grants.Total().CPUs.Overlaps(cpus) })
	// Nor does it pass on idleness.
	return tenant.Holders[i].Unadjusted || shares || tenant.Holders[i].Grants.Total().OnlyReclaimed(), slices.ContainsFunc(drifted, func(c cgroup.Change) bool { return c.Path == path })
}
