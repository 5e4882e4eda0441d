package desired

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Partition is a kind of cpuset partition, as the kernel spells it. A partition
// takes its CPUs from every other cgroup, those of the host's services too. The
// kernel enforces that even while the driver's daemon is down.
type Partition string

const (
	// PartitionRoot is a partition in which the kernel balances load among the CPUs.
	PartitionRoot Partition = "root"
	// PartitionIsolated is a partition without load balancing and without unbound work queues. It is the only kind
	// that the kernel allows on the CPUs of isolcpus.
	PartitionIsolated Partition = "isolated"
)

// Fence says whether a container's exclusive CPUs should be a partition. With or without a partition, the cpusets
// of other pods leave those CPUs out. A container that has stopped, or has no exclusive CPUs, has the zero Fence.
type Fence struct {
	CPUs mask.Set
	// Partition is the kind of partition that the container should be, or empty if it cannot be one.
	Partition Partition
	// Obstacle says why the container cannot be a partition. It is empty if Partition is set.
	Obstacle string
}

// fenceOf decides whether pod.Containers[index] should be a partition and of which kind, or why it cannot be one.
func fenceOf(node NodeState, pod Pod, index int) Fence {
	container := pod.Containers[index]
	own := container.Grants.Total()
	fence := Fence{CPUs: own.CPUs}
	if fence.CPUs.IsZero() || container.Stopped {
		return Fence{}
	}
	for i, other := range pod.Containers {
		if i != index && !other.Stopped && other.Grants.Total().CPUs.Overlaps(fence.CPUs) {
			first, second := min(container.Name, other.Name), max(container.Name, other.Name)
			fence.Obstacle = fmt.Sprintf("containers %q and %q share CPUs, and a partition can hold only one",
				first, second)
			return fence
		}
	}
	switch {
	case node.NoPartitions:
		fence.Obstacle = "partitions are turned off on this node"
	case len(own.Fractions) > 0:
		fence.Obstacle = fmt.Sprintf("container %q also runs on shared CPUs, which a partition would keep it off",
			container.Name)
	case node.Isolated.Union(container.Grants.Unbalanced()).Contains(fence.CPUs):
		fence.Partition = PartitionIsolated
	case node.Isolated.Overlaps(fence.CPUs):
		fence.Obstacle = fmt.Sprintf("container %q has both isolated and other CPUs, and a partition can hold only one kind",
			container.Name)
	default:
		fence.Partition = PartitionRoot
	}
	return fence
}
