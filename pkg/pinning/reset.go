package pin

import (
	"context"
	"errors"

	"github.com/dranuma/dranuma/pkg/mask"
)

// Reset gives every pod all CPUs and memory, as on a node without the driver. No
// claim may be prepared.
func (n Node) Reset(ctx context.Context, all mask.Set) error {
	pods, err := n.Cgroups.Pods()
	for _, pod := range pods {
		if resetErr := errors.Join(n.Cgroups.ResetCPUs(pod.Path, all), n.Cgroups.ResetMems(pod.Path)); !n.Cgroups.Vacant(pod.Path, resetErr) {
			err = errors.Join(err, resetErr)
		}
	}
	return errors.Join(err, n.Tidy(ctx))
}
