package machine

import "github.com/dranuma/dranuma/pkg/machine/mask"

// AvailableMemory returns the bytes of a NUMA node's memory that are free, or are caches that the kernel can drop.
func AvailableMemory(hostRoot string, numaNode int) (int64, error) {
	return parseFile(dir(hostRoot).sub("%s/node%d", nodePath, numaNode), "meminfo", func(text string) (int64, error) {
		available, err := parseMeminfo(text, "MemFree")
		for _, name := range []string{"Active(file)", "Inactive(file)", "SReclaimable"} {
			cache, _ := parseMeminfo(text, name) // 0 if the kernel does not list it
			available += cache
		}
		return available, err
	})
}

// NUMANodesWithMemory returns the ids of the NUMA nodes that have memory.
func (m *Machine) NUMANodesWithMemory() (ids mask.Set) {
	for i := range m.NUMANodes {
		if m.NUMANodes[i].Memory > 0 {
			ids.Add(m.NUMANodes[i].ID)
		}
	}
	return ids
}
