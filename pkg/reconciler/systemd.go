package reconciler

import (
	"context"
	"slices"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/pin"
)

// tellSystemd passes on the values of a tenant that systemd does not have, or has
// just shown that it does not. It reports whether it passed on any.
//
// A pod's cpuset is not among them. It changes with every claim on the node, and
// the hook changes it without systemd, which would then restore a list that
// lacks the pod's own CPUs. An empty list in systemd does less harm.
func (r *Reconciler) tellSystemd(ctx context.Context, outcome pin.Outcome, drifted []cgroup.Change, state *podState) bool {
	tenant := outcome.Tenant
	lacking := map[string]bool{tenant.Path: true}
	for _, holder := range tenant.Holders {
		lacking[tenant.Container(holder.Cgroup)] = holder.Unadjusted
	}
	var told bool
	for _, applied := range outcome.Cgroups {
		lacks, known := lacking[applied.Path]
		overwritten := slices.ContainsFunc(drifted, func(c cgroup.Change) bool {
			return c.Path == applied.Path && (c.File == cgroup.FileQuota || c.Path != tenant.Path)
		})
		if overwritten {
			state.told.Delete(applied.Path)
		}
		if !known || !lacks && !overwritten || state.told.Has(applied.Path) {
			continue
		}
		values := applied.Values
		if applied.Path == tenant.Path {
			values = enforce.Values{Unthrottled: values.Unthrottled}
		} else if limit, _ := r.opts.Node.Cgroups.Limit(applied.Path, cgroup.FileMemory); limit != values.DefaultMemory {
			values.DefaultMemory = 0 // the limit is the user's
		}
		// A failure is not tried again until the next drift, which is repaired anyway.
		done, err := r.opts.Systemd.Set(ctx, applied.Path, values)
		if err != nil && ctx.Err() == nil {
			r.opts.Metrics.ReconcileErrors.Inc()
			klog.FromContext(ctx).Error(err, "A daemon-reload will undo a value until it is repaired")
		}
		if done || err != nil {
			state.told.Insert(applied.Path)
		}
		told = told || done
	}
	return told
}
