package allocatable

import (
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// Compute divides a machine. The sums over the devices never exceed what the
// kubelet calls allocatable. An error means that the configuration does not suit
// this machine, and names the field.
//
// It offers the hugepages that the machine has, not those that the configuration
// would provision: see [Provisioned].
func Compute(m *topology.Machine, cfg v1alpha1.NodeConfig, kubelet Kubelet) (*Offer, error) {
	offer, _, err := Explain(m, cfg, kubelet)
	return offer, err
}

// Explain is [Compute], and also accounts for each resource of each NUMA node.
func Explain(m *topology.Machine, cfg v1alpha1.NodeConfig, kubelet Kubelet) (*Offer, Accounts, error) {
	if _, err := Pools(m, cfg); err != nil {
		return nil, nil, err
	}
	d := &division{machine: m, config: cfg, kubelet: kubelet}
	d.offer = Offer{NodeAllocatableMapping: cfg.NodeAllocatableMapping, Reclaimed: cfg.Reclaimed, ProtectMemory: cfg.ProtectMemory, NodeAgents: cfg.NodeAgents}
	for _, step := range []func() error{d.sortMemory, d.divideCPUs, d.divideMemory, d.divideHugepages, d.carvePools, d.offerIdleTime, d.assignRoles, d.attachNICs, d.mapCPUs} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	d.offer.Devices = slices.DeleteFunc(d.offer.Devices, Device.IsEmpty)
	slices.SortStableFunc(d.offer.Devices, func(a, b Device) int { return a.NUMANode - b.NUMANode })
	if len(d.offer.Devices) == 0 {
		d.warn("nothing is left to offer after the reservations")
	}
	return new(d.offer), d.statement(), nil
}

// division is an offer in the making.
type division struct {
	machine *topology.Machine
	config  v1alpha1.NodeConfig
	kubelet Kubelet

	// far are the NUMA nodes that are offered as far memory.
	far      mask.Set
	offer    Offer
	accounts []*Account
}

func (d *division) warn(format string, args ...any) {
	d.offer.Warnings = append(d.offer.Warnings, fmt.Sprintf(format, args...))
}

// sortMemory tells far memory from the other NUMA nodes without CPUs.
func (d *division) sortMemory() (err error) {
	const field = "farMemory.numaNodes"
	if d.far, err = numaNodesOf(d.machine, field, d.config.FarMemory.NUMANodes); err != nil {
		return err
	}
	for _, node := range d.machine.NUMANodes {
		switch listed := d.far.Has(node.ID); {
		case listed && !node.CPUs.IsZero():
			return fmt.Errorf("%s: NUMA node %d has CPUs %s; list only nodes without CPUs", field, node.ID, node.CPUs)
		case listed && node.Memory == 0:
			d.warn("%s lists NUMA node %d, which has no memory online", field, node.ID)
		case !listed && node.CPUs.IsZero() && node.Memory > 0:
			d.offer.AlwaysMems.Add(node.ID)
		}
	}
	return nil
}
