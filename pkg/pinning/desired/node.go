package desired

import (
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// NodeState is what [For] needs to know about the machine and all claims on it. The daemon
// computes it, and stores a copy in the roster for the hook.
type NodeState struct {
	// Online holds every CPU that is online.
	Online mask.Set `json:"online"`
	// Unclaimed holds the CPUs on which ordinary pods run. It is never empty.
	Unclaimed mask.Set `json:"unclaimed"`
	// AlwaysMems holds the NUMA nodes that have memory but no CPUs, such as a GPU's, and are not
	// offered as far memory. They are added to the cpuset.mems of every container that claims memory.
	AlwaysMems mask.Set `json:"alwaysMems,omitzero"`
	// Isolated holds the CPUs that the kernel's isolcpus parameter names.
	Isolated mask.Set `json:"isolated,omitzero"`
	// NoPartitions turns cpuset partitions off. Only the cpusets of other pods then keep
	// those pods off exclusive CPUs.
	NoPartitions bool `json:"noPartitions,omitempty"`
	// Pools holds the current CPUs of each pool, by the name of the pool's device.
	Pools map[string]CPUPool `json:"pools,omitempty"`
	// Headroom has the idle CPU time that each NUMA node offers as reclaimed time, in milli-CPUs. No
	// cgroup value depends on it. It is stored here so that a restarted daemon goes on offering that time.
	Headroom map[int]int64 `json:"headroom,omitempty"`
	// Rations has a key for each NUMA node on which reclaimed containers are rationed. The value is
	// how much of its claimed CPU time such a container may use, in thousandths: 250 means a quarter.
	Rations map[int]int64 `json:"rations,omitempty"`
	// OrdinaryMems holds the NUMA nodes that are not closed. It is the cpuset.mems of pods and containers that claim no
	// memory. The set is empty until protectMemory first closes a NUMA node, and while it is empty the driver leaves
	// cpuset.mems alone in those cgroups. Once filled, the set stays so until a reboot, even if all NUMA nodes reopen.
	OrdinaryMems mask.Set `json:"ordinaryMems,omitzero"`
	// AllMems holds every NUMA node with memory. It is set only if OrdinaryMems is.
	AllMems mask.Set `json:"allMems,omitzero"`
	// Agents holds the sorted UIDs of the pods that are node agents.
	Agents []string `json:"agents,omitempty"`
	// AgentCPUs holds the CPUs on which node agents run, instead of the unclaimed CPUs.
	AgentCPUs mask.Set `json:"agentCPUs,omitzero"`
}

// Equal reports whether two states are the same.
func (n NodeState) Equal(o NodeState) bool {
	return n.Online == o.Online && n.Unclaimed == o.Unclaimed && n.Isolated == o.Isolated &&
		n.AlwaysMems == o.AlwaysMems && n.OrdinaryMems == o.OrdinaryMems && n.AllMems == o.AllMems &&
		n.NoPartitions == o.NoPartitions && n.AgentCPUs == o.AgentCPUs && maps.Equal(n.Headroom, o.Headroom) &&
		maps.Equal(n.Pools, o.Pools) && maps.Equal(n.Rations, o.Rations) && slices.Equal(n.Agents, o.Agents)
}

// ordinaryCPUs returns the CPUs on which a pod's containers run if they claim no CPUs: AgentCPUs
// for a node agent, and the unclaimed CPUs for any other pod.
func (n NodeState) ordinaryCPUs(podUID string) mask.Set {
	if _, agent := slices.BinarySearch(n.Agents, podUID); agent && !n.AgentCPUs.IsZero() {
		return n.AgentCPUs
	}
	return n.Unclaimed
}
