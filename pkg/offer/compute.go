package offer

import (
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Compute returns what a machine offers under a NodeConfig. The devices together never offer more
// than the kubelet's allocatable amounts. An error means that the NodeConfig is invalid or does not
// suit this machine, and names the field.
//
// Compute offers the hugepages that the machine has now. To offer those that the NodeConfig would
// provision, pass the result of [Provisioned].
func Compute(m *machine.Machine, cfg v1alpha1.NodeConfig, kubelet Kubelet) (*Offer, error) {
	offer, _, err := Explain(m, cfg, kubelet)
	return offer, err
}

// Explain is like [Compute], and also returns an [Account] for each resource of each NUMA node, which
// shows how much is not offered and why.
func Explain(m *machine.Machine, cfg v1alpha1.NodeConfig, kubelet Kubelet) (*Offer, Accounts, error) {
	if _, err := HugepagePools(m, cfg); err != nil {
		return nil, nil, err
	}
	b := &builder{machine: m, config: cfg, kubelet: kubelet, cpuAccounts: map[int]*Account{}, offer: &Offer{
		NodeAllocatableMapping: cfg.NodeAllocatableMapping, Reclaimed: cfg.Reclaimed,
		ProtectMemory: cfg.ProtectMemory, NodeAgents: cfg.NodeAgents, CPUMaps: cpuMapsOf(m),
		Spread:            cfg.NUMAPreference == v1alpha1.NUMAPreferenceSpread,
		RefuseUnaccounted: cfg.UnaccountedClaims == v1alpha1.UnaccountedClaimsRefuse,
	}}
	for _, step := range []func() error{
		b.findFarMemory, b.offerCPUs, b.offerMemory, b.offerHugepages, b.offerFractions, b.assignRoles,
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	b.attachNICs()
	b.attachResources()
	b.offer.Devices = slices.DeleteFunc(b.offer.Devices, Device.IsEmpty)
	slices.SortStableFunc(b.offer.Devices, func(x, y Device) int { return x.NUMANode - y.NUMANode })
	if len(b.offer.Devices) == 0 {
		b.warn("nothing is left to offer after the reservations")
	}
	return b.offer, b.sortedAccounts(), nil
}

// builder is the working state of one call of [Explain]: the inputs, and the [Offer] and [Account]
// values that are built up step by step.
type builder struct {
	machine *machine.Machine
	config  v1alpha1.NodeConfig
	kubelet Kubelet

	// far holds the NUMA nodes that are offered as far memory.
	far      mask.Set
	offer    *Offer
	accounts []*Account
	// cpuAccounts has, by NUMA node id, the [Account] for the resource "cpu".
	cpuAccounts map[int]*Account
}

func (b *builder) warn(format string, args ...any) {
	b.offer.Warnings = append(b.offer.Warnings, fmt.Sprintf(format, args...))
}

// findFarMemory classifies the NUMA nodes that have no CPUs. Those in the NodeConfig's farMemory go
// into b.far, and the others that have memory into [Offer.AlwaysMems].
func (b *builder) findFarMemory() (err error) {
	const field = "farMemory.numaNodes"
	if b.far, err = numaNodesOf(b.machine, field, b.config.FarMemory.NUMANodes); err != nil {
		return err
	}
	for _, node := range b.machine.NUMANodes {
		switch listed := b.far.Has(node.ID); {
		case listed && !node.CPUs.IsZero():
			return fmt.Errorf("%s: NUMA node %d has CPUs %s; list only nodes without CPUs", field, node.ID, node.CPUs)
		case listed && node.Memory == 0:
			b.warn("%s lists NUMA node %d, which has no memory online", field, node.ID)
		case !listed && node.CPUs.IsZero() && node.Memory > 0:
			b.offer.AlwaysMems.Add(node.ID)
		}
	}
	return nil
}
