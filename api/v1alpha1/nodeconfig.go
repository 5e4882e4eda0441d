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

// NodeConfig is the administrator's configuration of one node. Every field is
// optional, and the zero value means the defaults.
type NodeConfig struct {
	metav1.TypeMeta `json:",inline"`

	// Reserved is what the node never offers to claims.
	Reserved Reserved `json:"reserved,omitzero"`
}

// Reserved is kept for system daemons, ordinary pods and other resource
// managers. The driver keeps back more if it would otherwise offer more than
// the Node's allocatable resources.
type Reserved struct {
	// CPUs is a list such as "0,16". The default is as many whole cores, from
	// the lowest, as cover the kubelet's reservation, and one at least.
	CPUs string `json:"cpus,omitempty"`

	// Memory is the amount for the whole machine. What MemoryPerNUMANode leaves
	// of it is taken from the other NUMA nodes, in proportion to their size.
	// The default is the kubelet's reservations and eviction threshold.
	Memory *resource.Quantity `json:"memory,omitempty"`

	// MemoryPerNUMANode is the amount on single NUMA nodes, by their id.
	MemoryPerNUMANode map[int]resource.Quantity `json:"memoryPerNUMANode,omitempty"`
}

// DefaultNodeConfig returns the configuration of a node that was given none.
func DefaultNodeConfig() NodeConfig {
	return NodeConfig{TypeMeta: metav1.TypeMeta{APIVersion: APIVersion, Kind: NodeConfigKind}}
}

// Validate reports every amount that is wrong on any machine. CPUs and NUMA
// nodes are checked when the configuration meets a machine.
func (c NodeConfig) Validate() error {
	var errs []error
	if c.Reserved.Memory != nil {
		errs = append(errs, validateMemory("reserved.memory", *c.Reserved.Memory))
	}
	for _, id := range slices.Sorted(maps.Keys(c.Reserved.MemoryPerNUMANode)) {
		field := fmt.Sprintf("reserved.memoryPerNUMANode.%d", id)
		errs = append(errs, validateMemory(field, c.Reserved.MemoryPerNUMANode[id]))
	}
	return errors.Join(errs...)
}

func validateMemory(field string, amount resource.Quantity) error {
	switch {
	case amount.Sign() < 0:
		return fmt.Errorf("%s: %s is negative; write 0 or an amount such as 2Gi", field, &amount)
	case amount.Sign() > 0 && amount.CmpInt64(1e6) < 0:
		return fmt.Errorf("%s: %s is less than a megabyte; write 0 or an amount with a unit, such as 512Mi or 2Gi", field, &amount)
	case amount.CmpInt64(1<<50) > 0:
		return fmt.Errorf("%s: %s is more than 1Pi; write an amount such as 2Gi", field, &amount)
	}
	return nil
}
