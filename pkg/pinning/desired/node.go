package enforce

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/mask"
)

// Node is what the decision needs to know about the machine and its claims.
type Node struct {
	// Online holds every CPU.
	Online mask.Set `json:"online"`
	// Unclaimed holds the CPUs of ordinary pods. It is never empty.
	Unclaimed mask.Set `json:"unclaimed"`
	// AlwaysMems holds the NUMA nodes of accelerator memory, which stay
	// reachable whatever a container claims.
	AlwaysMems mask.Set `json:"alwaysMems,omitzero"`
	// Isolated holds the CPUs of the kernel's isolcpus.
	Isolated mask.Set `json:"isolated,omitzero"`
	// NoPartitions leaves the cpusets of pods as the only fence.
	NoPartitions bool `json:"noPartitions,omitempty"`
	// Pools are the named pools, by device.
	Pools map[string]Pool `json:"pools,omitempty"`
	// Rations has the NUMA nodes whose reclaimed time is squeezed. Each value is the
	// thousandths of its claimed amount that a container may use, 0 or more.
	Rations map[int]int64 `json:"rations,omitempty"`
	// OrdinaryMems holds the NUMA nodes for memory that no claim covers. If it is
	// empty, the cpuset.mems of such pods and containers is left alone.
	OrdinaryMems mask.Set `json:"ordinaryMems,omitzero"`
	// AllMems holds every NUMA node with memory, if OrdinaryMems holds any.
	AllMems mask.Set `json:"allMems,omitzero"`
	// Agents holds the UIDs of the pods that run on AgentCPUs instead of Unclaimed,
	// in order.
	Agents    []string `json:"agents,omitempty"`
	AgentCPUs mask.Set `json:"agentCPUs,omitzero"`
}

// Equal reports whether two states are the same.
func (n Node) Equal(o Node) bool {
	return n.Online == o.Online && n.Unclaimed == o.Unclaimed && n.AlwaysMems == o.AlwaysMems && n.Isolated == o.Isolated &&
		n.NoPartitions == o.NoPartitions && n.OrdinaryMems == o.OrdinaryMems && n.AllMems == o.AllMems && n.AgentCPUs == o.AgentCPUs &&
		maps.Equal(n.Pools, o.Pools) && maps.Equal(n.Rations, o.Rations) && slices.Equal(n.Agents, o.Agents)
}

// ordinaryCPUs returns the CPUs of a pod's containers that claim none.
func (n Node) ordinaryCPUs(podUID string) mask.Set {
	if _, agent := slices.BinarySearch(n.Agents, podUID); agent && !n.AgentCPUs.IsZero() {
		return n.AgentCPUs
	}
	return n.Unclaimed
}
