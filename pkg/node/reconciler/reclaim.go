package reconciler

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// protectAbovePods gives kubepods and the cgroups of the QoS classes a memory.low that covers the memory claimed below
// them. The kernel protects a holder from reclaim only as far as all its ancestors are protected. A higher memory.low
// is lowered only if the reconciler has set it, because an administrator or the kubelet's MemoryQoS may set that file
// too.
func (r *Reconciler) protectAbovePods(ctx context.Context) error {
	protects := r.State.Placer().Offer.ProtectMemory
	before, _ := r.Host.Roster.MemoryLows() // none, if no daemon has set any
	if !protects && len(before) == 0 {
		return nil
	}
	ours := map[string]int64{}
	paths, errs := r.Host.Cgroups.AbovePods()
	for _, path := range paths {
		var want int64
		for _, pod := range r.pods {
			if entry := pod.outcome.Entry; protects && entry != nil && strings.HasPrefix(entry.Path, path+"/") {
				want += entry.Grants.Total().Memory
			}
		}
		have, err := r.Host.Cgroups.Limit(path, cgroup.FileLow)
		if err == nil && (have < want || have > want && have == before[path]) {
			// systemd comes first, because it would otherwise undo the write whenever the kubelet changes the unit. One
			// byte stands for none: a zero would leave the property as it is, and the kernel rounds down to whole pages.
			r.tellSystemd(ctx, path, desired.Values{MemoryLow: max(want, 1)})
			r.calm.end()
			have, err = want, r.Host.Cgroups.SetMemoryLow(path, want)
		}
		if err != nil && !cgroup.IsGone(err) {
			errs = errors.Join(errs, err)
		} else if have == want && want > 0 {
			ours[path] = want
		}
	}
	if !maps.Equal(ours, before) {
		errs = errors.Join(errs, r.Host.Roster.SetMemoryLows(ours))
	}
	return errs
}

// ResetMemoryLow takes back what the reconciler has given the cgroups above the pods. Call it when the driver leaves
// the node, once [Reconciler.Run] has returned.
func (r *Reconciler) ResetMemoryLow(ctx context.Context) error {
	clear(r.pods)
	return r.protectAbovePods(ctx)
}
