package state

import (
	"cmp"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Inputs are everything from which the node state is computed.
type Inputs struct {
	// Placer has the machine and its offer. It is never nil.
	Placer *placement.Placer
	// Held are the exclusive CPUs of all prepared claims.
	Held       mask.Set
	Adjustment Adjustment
	Protection Protection
	// Agents are the sorted UIDs of the pods that the NodeConfig's nodeAgents select.
	Agents []string
	// NoPartitions is set if the admin has turned cpuset partitions off.
	NoPartitions bool
}

// Adjustment is what the QoS policy has decided from the node's load. With the zero
// Adjustment every pool is at its floor, and no idle time is offered or rationed.
// Its maps are never changed once it is in use.
type Adjustment struct {
	// Borrowed has the CPUs that each pool has beyond its floor, by device name. [Inputs.NodeState] ignores a borrowed CPU
	// if a claim holds it, or if it is not among the CPUs from [placement.Placer.Lendable].
	Borrowed map[string]mask.Set
	// Headroom is the reclaimed time on offer, in milli-CPUs, by NUMA node.
	Headroom map[int]int64
	// Rations is the CPU time that a rationed container may use, in thousandths of what it has claimed, by NUMA node.
	Rations map[int]int64
	// BestEffortWeight becomes [desired.NodeState.BestEffortWeight].
	BestEffortWeight int64
}

// adjustmentOf recovers the [Adjustment] from a node state, so that a restarted daemon can continue from the node state
// that the previous daemon left in the roster.
func adjustmentOf(node desired.NodeState) Adjustment {
	borrowed := map[string]mask.Set{}
	for device := range node.Pools {
		borrowed[device] = node.Pools[device].CPUs.Minus(node.Pools[device].Floor)
	}
	return Adjustment{
		Borrowed: borrowed, Headroom: node.Headroom, Rations: node.Rations, BestEffortWeight: node.BestEffortWeight,
	}
}

// NodeState computes the node state from the inputs. It leaves held CPUs out of every pool. So a pool loses a borrowed
// CPU as soon as the ledger gives that CPU to a claim, without waiting for the policy.
func (in Inputs) NodeState() desired.NodeState {
	machine, offer := in.Placer.Machine, in.Placer.Offer
	unheld := offer.Ordinary.Minus(in.Held)
	node := desired.NodeState{
		Online: machine.CPUs, Isolated: machine.Isolated, Unclaimed: unheld, AlwaysMems: offer.AlwaysMems,
		Headroom: in.Adjustment.Headroom, Rations: in.Adjustment.Rations, Pools: map[string]desired.CPUPool{},
		Agents: in.Agents, NoPartitions: in.NoPartitions, ProtectMemory: offer.ProtectMemory,
		BestEffortWeight: in.Adjustment.BestEffortWeight,
	}
	in.Protection.addTo(&node, machine)
	if len(offer.NodeAgents) > 0 {
		node.AgentCPUs = offer.Reserved.Intersect(machine.CPUs).Minus(machine.Isolated).Minus(in.Held)
	}
	for _, device := range in.Placer.Pools() {
		floor, lendable := device.CPUs.Minus(in.Held), in.Placer.Lendable(device.NUMANode).Intersect(node.Unclaimed)
		cpus := floor.Union(in.Adjustment.Borrowed[device.Name].Intersect(lendable))
		node.Pools[device.Name], node.Unclaimed = desired.CPUPool{Floor: floor, CPUs: cpus}, node.Unclaimed.Minus(cpus)
	}
	if node.Unclaimed.IsZero() {
		// The last unclaimed CPU has gone offline. Ordinary pods must run somewhere, so
		// they share the pools' CPUs or, as a last resort, one held CPU.
		node.Unclaimed = cmp.Or(unheld, mask.Of(offer.Ordinary.First()))
	}
	return node
}
