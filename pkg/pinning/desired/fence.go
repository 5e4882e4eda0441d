package enforce

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/mask"
)

// Partition is a kind of cpuset partition, as the kernel spells it. A partition
// takes its CPUs from every other cgroup, those of host daemons too, and holds
// with no daemon running.
type Partition string

const (
	// PartitionRoot balances load among its CPUs.
	PartitionRoot Partition = "root"
	// PartitionIsolated does not, and is the only kind that isolcpus allows.
	PartitionIsolated Partition = "isolated"
)

// Fence is how a container's exclusive CPUs are to be closed to others, beyond
// the cpusets of pods. The zero Fence is that of a container that runs on none.
type Fence struct {
	CPUs mask.Set
	// Partition is empty if there can be none, and then Obstacle says why.
	Partition Partition
	Obstacle  string
}

func fenceOf(node Node, pod Pod, index int) Fence {
	container := pod.Containers[index]
	fence := Fence{CPUs: container.Grants.Total().CPUs}
	if fence.CPUs.IsZero() || container.Stopped {
		return Fence{}
	}
	for i, other := range pod.Containers {
		if i != index && !other.Stopped && other.Grants.Total().CPUs.Overlaps(fence.CPUs) {
			first, second := min(container.Name, other.Name), max(container.Name, other.Name)
			fence.Obstacle = fmt.Sprintf("containers %q and %q share CPUs, and a partition can hold only one", first, second)
			return fence
		}
	}
	switch {
	case node.NoPartitions:
		fence.Obstacle = "partitions are turned off on this node"
	case len(container.Grants.Total().Fractions) > 0:
		fence.Obstacle = fmt.Sprintf("container %q also runs on shared CPUs, which a partition would keep it off", container.Name)
	case node.Isolated.Contains(fence.CPUs):
		fence.Partition = PartitionIsolated
	case node.Isolated.Overlaps(fence.CPUs):
		fence.Obstacle = fmt.Sprintf("container %q has both isolated and other CPUs, and a partition can hold only one kind", container.Name)
	default:
		fence.Partition = PartitionRoot
	}
	return fence
}
