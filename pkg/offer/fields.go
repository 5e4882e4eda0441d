package offer

import (
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// numaNodesOf parses the value of a NodeConfig field that lists NUMA nodes, and checks that the
// machine has them. Errors start with the field's name.
func numaNodesOf(m *machine.Machine, field, list string) (mask.Set, error) {
	nodes, err := mask.Parse(list)
	if err != nil {
		return mask.Set{}, fmt.Errorf("%s: %w", field, err)
	}
	if unknown := nodes.Minus(m.NUMANodeIDs()); !unknown.IsZero() {
		return mask.Set{}, errNoNUMANode(m, field, unknown.String())
	}
	return nodes, nil
}

func errNoNUMANode(m *machine.Machine, field, ids string) error {
	return fmt.Errorf("%s: this machine has no NUMA node %s; choose from %s", field, ids, m.NUMANodeIDs())
}

// pageSizeOf parses the value of a NodeConfig field that names a page size, and checks that the
// machine supports the size. Errors start with the field's name.
func pageSizeOf(m *machine.Machine, field, text string) (hugepage.Size, error) {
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
