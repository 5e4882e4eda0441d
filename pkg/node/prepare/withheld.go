package prepare

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/placement"
)

// addWithheld stores in allocation.Withheld the CPUs that the host keeps from all pods, and returns a clause for each
// cgroup that has some. The offer follows the host only once in each period of the inventory. A claim that got a
// withheld CPU in between would keep it, and none of its containers could start.
func (p *Plugin) addWithheld(ctx context.Context, allocation *placement.Allocation) (causes []string) {
	if !allocation.HasCPUs() {
		return nil
	}
	found, err := p.Host.Cgroups.Withheld(p.State.Placer().Machine.CPUs)
	if err != nil {
		// The inventory warns about this on the Node, and the hook refuses a container that does not get its CPUs.
		klog.FromContext(ctx).Error(err, "Placing a claim without knowing all CPUs that the host withholds")
	}
	for _, w := range found {
		allocation.Withheld, causes = allocation.Withheld.Union(w.CPUs), append(causes, w.String())
	}
	return causes
}
