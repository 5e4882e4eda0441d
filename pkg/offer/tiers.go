package offer

import (
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// newDevice returns a device of the given tier on a NUMA node, with no CPUs or memory yet. Its
// HomeNode, Socket and ThreadsPerCore are those of the NUMA node. Its name is "numa<id>" followed by
// suffix, as in "numa0-isolated".
func (b *builder) newDevice(node machine.NUMANode, tier v1alpha1.Tier, suffix string) Device {
	m := b.machine
	return Device{
		Name: MemoryDeviceName(node.ID) + suffix, Tier: tier, NUMANode: node.ID,
		HomeNode: m.HomeNode(node), Socket: m.SocketOf(node.CPUs), ThreadsPerCore: m.ThreadsPerCore(node.CPUs),
	}
}

// devicesOf returns a NUMA node's devices with exclusive CPUs, or its far-memory device. The memory device comes first.
// Together the devices have all of the NUMA node's CPUs, and no memory yet. Their names and attributes are decided
// here, before the reserved CPUs are taken out, so that a change of the reserved CPUs changes no name or attribute.
func (b *builder) devicesOf(node machine.NUMANode) []Device {
	m := b.machine
	if b.far.Has(node.ID) {
		device := b.newDevice(node, v1alpha1.TierFarMemory, "")
		home, _ := m.NUMANode(device.HomeNode)
		device.Socket = m.SocketOf(home.CPUs)
		return []Device{device}
	}
	if node.CPUs.IsZero() {
		return nil
	}
	dedicated := b.newDevice(node, v1alpha1.TierDedicated, "")
	dedicated.CPUs, dedicated.WholeCores = node.CPUs.Minus(m.Isolated).Minus(m.Efficiency), b.config.WholeCores
	dedicated.ThreadsPerCore = m.ThreadsPerCore(node.CPUs.Minus(m.Efficiency))
	devices := []Device{dedicated}
	if b.config.L3Devices {
		devices = b.splitByCache(dedicated)
	}
	add := func(tier v1alpha1.Tier, cpus mask.Set) {
		if !cpus.IsZero() {
			device := b.newDevice(node, tier, "-"+string(tier))
			device.CPUs, device.ThreadsPerCore, device.WholeCores = cpus, m.ThreadsPerCore(cpus), b.config.WholeCores
			devices = append(devices, device)
		}
	}
	add(v1alpha1.TierEfficiency, node.CPUs.Intersect(m.Efficiency).Minus(m.Isolated))
	add(v1alpha1.TierIsolated, node.CPUs.Intersect(m.Isolated))
	return devices
}

// splitByCache moves the CPUs of a dedicated device into one l3 device for each cache. It returns
// the dedicated device, which keeps the CPUs without an L3 cache, followed by the l3 devices in the
// order of their cache ids.
func (b *builder) splitByCache(dedicated Device) []Device {
	var devices []Device
	for i := range b.machine.L3Caches {
		cpus := b.machine.L3Caches[i].Intersect(dedicated.CPUs)
		if cpus.IsZero() {
			continue
		}
		device := dedicated
		device.Tier, device.CPUs, device.L3Cache = v1alpha1.TierL3, cpus, b.machine.L3CacheIDs[i]
		device.Name, device.Socket = fmt.Sprintf("%s-l3-%d", dedicated.Name, device.L3Cache), b.machine.SocketOf(cpus)
		devices = append(devices, device)
		dedicated.CPUs = dedicated.CPUs.Minus(cpus)
	}
	if !dedicated.CPUs.IsZero() {
		b.warn("l3Devices: CPUs %s have no L3 cache, so they stay in device %s", dedicated.CPUs, dedicated.Name)
	}
	slices.SortFunc(devices, func(x, y Device) int { return x.L3Cache - y.L3Cache })
	return append([]Device{dedicated}, devices...)
}
