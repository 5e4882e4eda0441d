package pinning

import (
	"context"
	"errors"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Reset lets every pod use all CPUs and NUMA nodes, as on a node without the driver. The given set must hold every
// CPU of the machine. Call Reset only when no claim is prepared. If one pod fails, it still resets the others.
func (h Host) Reset(ctx context.Context, all mask.Set) error {
	pods, errs := h.Cgroups.Pods()
	for _, pod := range pods {
		err := errors.Join(h.Cgroups.ResetCPUs(pod.Path, all), h.Cgroups.ResetMems(pod.Path))
		if !h.Cgroups.CanIgnore(pod.Path, err) {
			errs = errors.Join(errs, err)
		}
	}
	return errors.Join(errs, h.Tidy(ctx))
}
