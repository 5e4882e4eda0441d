package v1alpha1

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeConfigKind is the kind of a [NodeConfig].
const NodeConfigKind = "NodeConfig"

// maxBytes is more memory than any machine has, and keeps sums from overflow.
const maxBytes = 1 << 50

// NodeConfig is the administrator's configuration of one node. Every field is
// optional, and the zero value means the defaults.
type NodeConfig struct {
	metav1.TypeMeta `json:",inline"`

	// Reserved is what the node never offers to claims.
	Reserved Reserved `json:"reserved,omitzero"`

	// StrictReservation keeps ordinary pods off the reserved CPUs, and holds back
	// one more core for them.
	StrictReservation bool `json:"strictReservation,omitempty"`

	// WholeCores hands out whole cores only. The scheduler rounds requests up.
	WholeCores bool `json:"wholeCores,omitempty"`

	// L3Devices offers the CPUs of each L3 cache as a device, which makes "within
	// one cache" a rule that the scheduler enforces.
	L3Devices bool `json:"l3Devices,omitempty"`

	// NodeAllocatableMapping has the scheduler count claims and ordinary requests
	// against one budget (KEP-5517). Pods then must not repeat claimed amounts.
	NodeAllocatableMapping bool `json:"nodeAllocatableMapping,omitempty"`

	// FarMemory names memory without CPUs that claims may have.
	FarMemory FarMemory `json:"farMemory,omitzero"`

	// Hugepages are the pools that the driver provisions. It leaves others alone.
	Hugepages []HugepagePool `json:"hugepages,omitempty"`

	// Pools are CPUs that claims share.
	Pools []CPUPool `json:"pools,omitempty"`

	// Reclaimed offers the time that unheld CPUs spend idle.
	Reclaimed bool `json:"reclaimed,omitempty"`

	// Roles keep kinds of work on different NUMA nodes.
	Roles []Role `json:"roles,omitempty"`

	// ProtectMemory keeps ordinary pods off the memory of a NUMA node when they would
	// take what claims were promised, so long as other NUMA nodes have room.
	ProtectMemory bool `json:"protectMemory,omitempty"`

	// NodeAgents are the pods that run on the reserved CPUs only.
	NodeAgents []NodeAgent `json:"nodeAgents,omitempty"`
}

// Reserved is kept for system daemons, ordinary pods and other resource
// managers. The driver keeps back more if it would otherwise offer more than
// the Node's allocatable resources.
type Reserved struct {
	// CPUs is a list such as "0,16". The default is the kubelet's
	// reservedSystemCPUs, else as many whole cores, from the lowest, as cover the
	// kubelet's reservation, and one at least.
	CPUs string `json:"cpus,omitempty"`

	// Memory is the amount for the whole machine. What MemoryPerNUMANode leaves
	// of it is taken from the other NUMA nodes, in proportion to their size.
	// The default is the kubelet's reservations and eviction threshold.
	Memory *resource.Quantity `json:"memory,omitempty"`

	// MemoryPerNUMANode is the amount on single NUMA nodes, by their id.
	MemoryPerNUMANode map[int]resource.Quantity `json:"memoryPerNUMANode,omitempty"`

	// Hugepages are the amounts for the whole machine, which are shared out as
	// Memory is. The default is none.
	Hugepages HugepageAmounts `json:"hugepages,omitempty"`

	// HugepagesPerNUMANode are the amounts on single NUMA nodes, by their id.
	HugepagesPerNUMANode map[int]HugepageAmounts `json:"hugepagesPerNUMANode,omitempty"`
}

// FarMemory is memory in NUMA nodes without CPUs, such as CXL expanders. It must
// be listed, because an accelerator's memory looks the same to the kernel.
type FarMemory struct {
	// NUMANodes is a list such as "4-5". Each becomes a device.
	NUMANodes string `json:"numaNodes,omitempty"`
}

// DefaultNodeConfig returns the configuration of a node that was given none.
func DefaultNodeConfig() NodeConfig {
	return NodeConfig{TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: NodeConfigKind}}
}

// Validate reports every amount that is wrong on any machine. CPUs and NUMA
// nodes are checked when the configuration meets a machine.
func (c NodeConfig) Validate() error {
	errs := []error{
		c.Reserved.validate(),
		validateList("pools", c.Pools, CPUPool.validate),
		validateList("roles", c.Roles, Role.validate),
		validateList("nodeAgents", c.NodeAgents, NodeAgent.validate),
	}
	for i, pool := range c.Hugepages {
		errs = append(errs, pool.validate(fmt.Sprintf("hugepages[%d]", i)))
	}
	return errors.Join(errs...)
}

func (r Reserved) validate() error {
	var errs []error
	if r.Memory != nil {
		errs = append(errs, validateMemory("reserved.memory", *r.Memory))
	}
	for _, id := range slices.Sorted(maps.Keys(r.MemoryPerNUMANode)) {
		errs = append(errs, validateMemory(fmt.Sprintf("reserved.memoryPerNUMANode.%d", id), r.MemoryPerNUMANode[id]))
	}
	errs = append(errs, r.Hugepages.validate("reserved.hugepages"))
	for _, id := range slices.Sorted(maps.Keys(r.HugepagesPerNUMANode)) {
		errs = append(errs, r.HugepagesPerNUMANode[id].validate(fmt.Sprintf("reserved.hugepagesPerNUMANode.%d", id)))
	}
	return errors.Join(errs...)
}

func validateMemory(field string, amount resource.Quantity) error {
	switch {
	case amount.Sign() < 0:
		return fmt.Errorf("%s: %s is negative; write 0 or an amount such as 2Gi", field, &amount)
	case amount.Sign() > 0 && amount.CmpInt64(1e6) < 0:
		return fmt.Errorf("%s: %s is less than a megabyte; write 0 or an amount with a unit, such as 512Mi or 2Gi", field, &amount)
	case amount.CmpInt64(maxBytes) > 0:
		return fmt.Errorf("%s: %s is more than 1Pi; write an amount such as 2Gi", field, &amount)
	}
	return nil
}
