package pinning

import (
	"context"
	"errors"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// Reset lets every pod use all CPUs and NUMA nodes, and gives BestEffort pods the kubelet's weight back, as on a node
// without the driver. The given set must hold every CPU of the machine. Call Reset only when no claim is prepared. If
// one pod fails, it still resets the others.
func (h Host) Reset(ctx context.Context, all mask.Set) error {
	last, _ := h.Roster.NodeState() // There is none if no daemon has set any cgroup.
	node := desired.NodeState{BestEffortWeight: desired.NextBestEffortWeight(last.BestEffortWeight, false)}
	pods, errs := h.Cgroups.Pods()
	for _, pod := range pods {
		priority := desired.For(node, desired.Pod{BestEffort: pod.IsBestEffort()}).Pod.Priority
		_, err := h.Cgroups.Apply(pod.Path, desired.Values{Priority: priority})
		err = errors.Join(err, h.Cgroups.ResetCPUs(pod.Path, all), h.Cgroups.ResetMems(pod.Path))
		if !h.Cgroups.CanIgnore(pod.Path, err) {
			errs = errors.Join(errs, err)
		}
	}
	return errors.Join(errs, h.Tidy(ctx))
}
