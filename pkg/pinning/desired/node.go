package desired

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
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
	// BestEffortWeight is the cpu.weight of BestEffort pods, or 0 to leave that file alone. See [NextBestEffortWeight].
	BestEffortWeight int64 `json:"bestEffortWeight,omitempty"`
	// AllMems holds every NUMA node with memory. The set is empty until the daemon first keeps a pod off a NUMA node, and
	// while it is empty the driver sets cpuset.mems only for holders. Once filled, the set stays so until a reboot.
	AllMems mask.Set `json:"allMems,omitzero"`
	// PodMems has, by pod UID, the NUMA nodes of the containers that claim no memory or hugepages. Those of a pod that is
	// not listed get AllMems.
	PodMems map[string]mask.Set `json:"podMems,omitempty"`
	// OrdinaryMems is stored only for releases that do not know PodMems. It equals AllMems, so that after a rollback every
	// pod gets all NUMA nodes again.
	OrdinaryMems mask.Set `json:"ordinaryMems,omitzero"`
	// UnclaimedHugepages has, by pod UID, the hugepages that are requested by those of a pod's containers that claim no
	// pages of that size. It lists the pods that claim hugepages, once the daemon has seen their specs.
	UnclaimedHugepages map[string]hugepage.Amounts `json:"unclaimedHugepages,omitempty"`
	// ProtectMemory protects claimed memory from reclaim.
	ProtectMemory bool `json:"protectMemory,omitempty"`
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
		maps.Equal(n.Pools, o.Pools) && maps.Equal(n.Rations, o.Rations) && slices.Equal(n.Agents, o.Agents) &&
		n.ProtectMemory == o.ProtectMemory && maps.Equal(n.PodMems, o.PodMems) &&
		n.BestEffortWeight == o.BestEffortWeight && maps.EqualFunc(n.UnclaimedHugepages, o.UnclaimedHugepages, maps.Equal)
}

// UnclaimedMems returns the NUMA nodes from which a pod may take memory and hugepages that it has not claimed. The
// result is empty if the driver leaves that open.
func (n NodeState) UnclaimedMems(podUID string) mask.Set { return cmp.Or(n.PodMems[podUID], n.AllMems) }

// memoryLow returns how many bytes to protect from reclaim in a cgroup whose grants have the given total.
func (n NodeState) memoryLow(held grant.Resources) int64 {
	if !n.ProtectMemory {
		return 0
	}
	return held.Memory
}

// ordinaryCPUs returns the CPUs on which a pod's containers run if they claim no CPUs: AgentCPUs
// for a node agent, and the unclaimed CPUs for any other pod.
func (n NodeState) ordinaryCPUs(podUID string) mask.Set {
	if _, agent := slices.BinarySearch(n.Agents, podUID); agent && !n.AgentCPUs.IsZero() {
		return n.AgentCPUs
	}
	return n.Unclaimed
}
