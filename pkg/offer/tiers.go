package allocatable

import (
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// devicesOf returns a NUMA node's devices, with all of its CPUs and no memory.
// Names and attributes are settled here, so that no reservation changes them.
func (d *division) devicesOf(node topology.NUMANode) []Device {
	m := d.machine
	whole := Device{Name: MemoryDeviceName(node.ID), NUMANode: node.ID, HomeNode: m.HomeNode(node)}
	if d.far.Has(node.ID) {
		home, _ := m.NUMANode(whole.HomeNode)
		whole.Tier, whole.Socket = v1alpha1.TierFarMemory, m.SocketOf(home.CPUs)
		return []Device{whole}
	}
	if node.CPUs.IsZero() {
		return nil
	}
	whole.Socket, whole.WholeCores = m.SocketOf(node.CPUs), d.config.WholeCores

	dedicated := whole
	dedicated.Tier, dedicated.CPUs = v1alpha1.TierDedicated, node.CPUs.Minus(m.Isolated).Minus(m.Efficiency)
	dedicated.ThreadsPerCore = m.ThreadsPerCore(node.CPUs.Minus(m.Efficiency))
	devices := []Device{dedicated}
	if d.config.L3Devices {
		devices = d.splitByCache(dedicated)
	}
	add := func(tier v1alpha1.Tier, cpus mask.Set) {
		if !cpus.IsZero() {
			device := whole
			device.Name, device.Tier = whole.Name+"-"+string(tier), tier
			device.CPUs, device.ThreadsPerCore = cpus, m.ThreadsPerCore(cpus)
			devices = append(devices, device)
		}
	}
	add(v1alpha1.TierEfficiency, node.CPUs.Intersect(m.Efficiency).Minus(m.Isolated))
	add(v1alpha1.TierIsolated, node.CPUs.Intersect(m.Isolated))
	return devices
}

// splitByCache returns the dedicated device, with only the CPUs that have no L3
// cache, and then a device for each cache, in the order of their ids.
func (d *division) splitByCache(dedicated Device) []Device {
	var devices []Device
	for i := range d.machine.L3Caches {
		cpus := d.machine.L3Caches[i].Intersect(dedicated.CPUs)
		if cpus.IsZero() {
			continue
		}
		device := dedicated
		device.Tier, device.CPUs, device.L3Cache = v1alpha1.TierL3, cpus, d.machine.L3CacheID(i)
		device.Name, device.Socket = fmt.Sprintf("%s-l3-%d", dedicated.Name, device.L3Cache), d.machine.SocketOf(cpus)
		devices = append(devices, device)
		dedicated.CPUs = dedicated.CPUs.Minus(cpus)
	}
	if !dedicated.CPUs.IsZero() {
		d.warn("l3Devices: CPUs %s have no L3 cache, so they stay in device %s", dedicated.CPUs, dedicated.Name)
	}
	slices.SortFunc(devices, func(a, b Device) int { return a.L3Cache - b.L3Cache })
	return append([]Device{dedicated}, devices...)
}

// wholeCoresOf returns the cores that are all in cpus and have exactly threads.
func wholeCoresOf(m *topology.Machine, cpus mask.Set, threads int) (whole mask.Set) {
	for i := range m.Cores {
		if core := &m.Cores[i]; cpus.Has(core.First()) && core.Len() == threads && cpus.Contains(*core) {
			whole = whole.Union(*core)
		}
	}
	return whole
}

// MemoryDeviceName returns the name of the device that has a NUMA node's memory
// and hugepages. The names of its other devices start with it.
func MemoryDeviceName(numaNode int) string { return fmt.Sprintf("numa%d", numaNode) }
