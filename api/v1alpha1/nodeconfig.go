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

// maxBytes is the largest amount of memory that a config may name. It is more than any machine
// has, and small enough that sums do not overflow.
const maxBytes = 1 << 50

// NodeConfig is the administrator's configuration of one node. Every field is
// optional, and the zero value means the defaults.
type NodeConfig struct {
	metav1.TypeMeta `json:",inline"`

	// Reserved is what the node never offers to claims.
	Reserved Reserved `json:"reserved,omitzero"`

	// StrictReservation keeps ordinary pods off the reserved CPUs. So that those pods always have
	// somewhere to run, the driver then withholds one more core from claims.
	StrictReservation bool `json:"strictReservation,omitempty"`

	// WholeCores makes the driver hand out exclusive CPUs only as whole cores. The scheduler rounds a
	// request up to a multiple of the threads in a core.
	WholeCores bool `json:"wholeCores,omitempty"`

	// L3Devices offers the CPUs of each L3 cache as a separate device. The scheduler then
	// guarantees that a request for such a device gets CPUs within one cache.
	L3Devices bool `json:"l3Devices,omitempty"`

	// NodeAllocatableMapping makes the scheduler charge claims to the Node's allocatable resources, as it
	// does a pod's resource requests (KEP-5517). A pod must then not repeat its claimed amounts in its
	// resource requests, or they count twice.
	NodeAllocatableMapping bool `json:"nodeAllocatableMapping,omitempty"`

	// FarMemory lists the NUMA nodes without CPUs whose memory is offered to claims.
	FarMemory FarMemory `json:"farMemory,omitzero"`

	// Hugepages are the hugepage pools that the driver provisions. The driver does not resize hugepage
	// pools that are not listed.
	Hugepages []HugepagePool `json:"hugepages,omitempty"`

	// Pools are sets of CPUs that claims share in fractions.
	Pools []CPUPool `json:"pools,omitempty"`

	// Reclaimed offers the idle time of the CPUs that no claim holds exclusively, as devices of
	// [TierReclaimed].
	Reclaimed bool `json:"reclaimed,omitempty"`

	// Roles give names to sets of NUMA nodes. Claims can ask for a role by DeviceClass, which keeps
	// different kinds of work on different NUMA nodes.
	Roles []Role `json:"roles,omitempty"`

	// ProtectMemory keeps ordinary pods off the memory of a NUMA node when they could otherwise
	// use memory that claims were promised, as far as other NUMA nodes have room for those pods. It
	// also protects claimed memory from reclaim. The Helm chart sets it unless it is set to false.
	ProtectMemory bool `json:"protectMemory,omitempty"`

	// NodeAgents select the pods that run only on the reserved CPUs.
	NodeAgents []NodeAgent `json:"nodeAgents,omitempty"`

	// NUMAPreference says which NUMA node a claim gets if it fits on several. The default is [NUMAPreferencePack].
	NUMAPreference NUMAPreference `json:"numaPreference,omitempty"`

	// UnaccountedClaims says what happens to a pod whose own resource requests do not cover its claims. The default is
	// [UnaccountedClaimsWarn].
	UnaccountedClaims UnaccountedClaims `json:"unaccountedClaims,omitempty"`
}

// NUMAPreference is the order in which the scheduler tries the NUMA nodes of a machine.
type NUMAPreference string

const (
	// NUMAPreferencePack tries the NUMA nodes in the order of their ids, which keeps the last ones free for large claims.
	NUMAPreferencePack NUMAPreference = "Pack"
	// NUMAPreferenceSpread first tries the NUMA node on which prepared claims hold the least.
	NUMAPreferenceSpread NUMAPreference = "Spread"
)

// UnaccountedClaims is how a node treats claims that neither a ResourceQuota nor the scheduler's sums would count.
type UnaccountedClaims string

const (
	// UnaccountedClaimsWarn starts the pod, with the warning [ReasonUnaccounted].
	UnaccountedClaimsWarn UnaccountedClaims = "Warn"
	// UnaccountedClaimsRefuse keeps the pod from starting, and tells it what to request.
	UnaccountedClaimsRefuse UnaccountedClaims = "Refuse"
)

// Reserved is the CPUs and memory that claims never get. They are left to system daemons, ordinary pods and other
// resource managers. If the rest of the machine exceeds the Node's allocatable resources, the driver reserves the
// excess too.
type Reserved struct {
	// CPUs lists the ids of the CPUs to reserve, such as "0,16". The default is the kubelet's reservedSystemCPUs. If that
	// is not set either, the driver reserves whole cores, starting at the lowest-numbered core. It takes enough cores for
	// the amount of CPU in the kubelet's kubeReserved and systemReserved, and at least one core.
	CPUs string `json:"cpus,omitempty"`

	// Memory is the amount to reserve on the whole machine. The amounts in MemoryPerNUMANode count toward this total. The
	// rest is taken from the NUMA nodes that MemoryPerNUMANode does not list, in proportion to their size. The default is
	// the kubelet's reservations plus its eviction threshold.
	Memory *resource.Quantity `json:"memory,omitempty"`

	// MemoryPerNUMANode maps the id of a NUMA node to the amount to reserve on that NUMA node.
	MemoryPerNUMANode map[int]resource.Quantity `json:"memoryPerNUMANode,omitempty"`

	// Hugepages are the amounts to reserve on the whole machine. They are divided among the NUMA
	// nodes in the same way as Memory. The default is none.
	Hugepages HugepageAmounts `json:"hugepages,omitempty"`

	// HugepagesPerNUMANode maps the id of a NUMA node to the amounts to reserve on that NUMA
	// node.
	HugepagesPerNUMANode map[int]HugepageAmounts `json:"hugepagesPerNUMANode,omitempty"`
}

// FarMemory is memory in NUMA nodes without CPUs, such as CXL expanders. The driver offers only the NUMA nodes that are
// listed, because a GPU's memory also appears as a NUMA node without CPUs, and must not be handed out.
type FarMemory struct {
	// NUMANodes lists the NUMA nodes whose memory is offered, such as "4-5". Each becomes a device.
	NUMANodes string `json:"numaNodes,omitempty"`
}

// DefaultNodeConfig returns the configuration of a node that was given none.
func DefaultNodeConfig() NodeConfig {
	return NodeConfig{APIVersion: APIVersion, Kind: NodeConfigKind}
}

// Validate checks what can be checked without knowing the machine, and returns an error that names every invalid field.
// It does not check lists of CPUs and NUMA nodes; the driver checks those when it applies the config to a machine.
func (c NodeConfig) Validate() error {
	errs := []error{
		c.Reserved.validate(),
		validateList("pools", c.Pools, CPUPool.validate),
		validateList("roles", c.Roles, Role.validate),
		validateList("nodeAgents", c.NodeAgents, NodeAgent.validate),
		validateChoice("numaPreference", c.NUMAPreference, NUMAPreferencePack, NUMAPreferenceSpread),
		validateChoice("unaccountedClaims", c.UnaccountedClaims, UnaccountedClaimsWarn, UnaccountedClaimsRefuse),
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

// validateChoice checks an optional field that has two possible values.
func validateChoice[T ~string](field string, value, one, other T) error {
	if value != "" && value != one && value != other {
		return fmt.Errorf("%s: found %.40q; write %s or %s", field, value, one, other)
	}
	return nil
}

func validateMemory(field string, amount resource.Quantity) error {
	switch {
	case amount.Sign() < 0:
		return fmt.Errorf("%s: %s is negative; write 0 or an amount such as 2Gi", field, &amount)
	case amount.Sign() > 0 && amount.CmpInt64(1e6) < 0:
		return fmt.Errorf("%s: %s is less than a megabyte; write 0 or an amount with a unit, such as 512Mi or 2Gi",
			field, &amount)
	case amount.CmpInt64(maxBytes) > 0:
		return fmt.Errorf("%s: %s is more than 1Pi; write an amount such as 2Gi", field, &amount)
	}
	return nil
}
