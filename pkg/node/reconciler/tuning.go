package reconciler

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// whyBalanced says why the kernel balances load on CPUs for which a claim's grants ask that it does not. It returns ""
// if every running container has such CPUs in an isolated partition.
func whyBalanced(grants grant.Set, fences []pinning.ContainerFence) string {
	unbalanced := grants.Unbalanced()
	for _, fence := range fences {
		switch {
		case !fence.CPUs.Overlaps(unbalanced) || fence.Partition == desired.PartitionIsolated:
		case fence.Partition == desired.PartitionRoot:
			return "the container also has CPUs that keep load balancing, and a partition can hold only one kind; " +
				"give all its requests the same class"
		default:
			return "it takes a cpuset partition, but " + fence.Obstacle
		}
	}
	return ""
}

// whyNotRealtime says why a holder lacks the real-time priority that a claim grants it, or returns "".
func whyNotRealtime(entry *roster.PodEntry, claimUID string) string {
	for _, holder := range entry.Holders {
		switch {
		case holder.Grants.Of(claimUID).Total().Tuning.RealtimePriority == 0:
		case holder.Grants.Total().RealtimeLimit() == 0:
			return fmt.Sprintf("container %q also runs on shared CPUs, where a real-time thread would starve other pods",
				holder.Name)
		case holder.NoRealtime:
			return fmt.Sprintf("container %q did not get its %s; restart it while the driver is running",
				holder.Name, pinning.RlimitRealtime)
		}
	}
	return ""
}
