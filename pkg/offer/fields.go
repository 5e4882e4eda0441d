package allocatable

import (
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// numaNodesOf reads a field that lists NUMA nodes of the machine.
func numaNodesOf(m *topology.Machine, field, list string) (mask.Set, error) {
	nodes, err := mask.Parse(list)
	if err != nil {
		return mask.Set{}, fmt.Errorf("%s: %w", field, err)
	}
	if unknown := nodes.Minus(m.NUMANodeIDs()); !unknown.IsZero() {
		return mask.Set{}, fmt.Errorf("%s: this machine has no NUMA node %s; choose from %s", field, unknown, m.NUMANodeIDs())
	}
	return nodes, nil
}

// pageSizeOf reads a field that names a page size of the machine.
func pageSizeOf(m *topology.Machine, field, text string) (hugepage.Size, error) {
	size, err := hugepage.ParseSize(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s: %w", field, err)
	case len(m.PageSizes) == 0:
		return 0, fmt.Errorf("%s: this kernel has no hugepages, of %s or any other size; remove the entry", field, size)
	case !slices.Contains(m.PageSizes, size):
		return 0, fmt.Errorf("%s: this kernel has no %s pages; choose from %v", field, size, m.PageSizes)
	}
	return size, nil
}
