package offer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// HugepagePool is the number of pages that one hugepage pool of one NUMA node should have.
type HugepagePool struct {
	NUMANode int           `json:"numaNode"`
	Size     hugepage.Size `json:"size"`
	Pages    int64         `json:"pages"`
}

// HugepagePools returns the hugepage pools that the NodeConfig asks for, sorted by NUMA node. Within a
// NUMA node the largest page size comes first, because large pages need the most contiguous memory and
// are best allocated first. An error means that the NodeConfig is invalid or does not suit this
// machine, and names the field.
func HugepagePools(m *machine.Machine, cfg v1alpha1.NodeConfig) ([]HugepagePool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	var pools []HugepagePool
	taken := map[hugepage.Size]mask.Set{}
	for i, entry := range cfg.Hugepages {
		field := fmt.Sprintf("hugepages[%d]", i)
		size, err := pageSizeOf(m, field+".size", entry.Size)
		if err != nil {
			return nil, err
		}
		nodes, err := poolNodes(m, field+".numaNodes", entry.NUMANodes)
		if err != nil {
			return nil, err
		}
		if again := nodes.Intersect(taken[size]); !again.IsZero() {
			return nil, fmt.Errorf("%s: an earlier entry sets the %s pool of NUMA node %s too; "+
				"give the entries different numaNodes", field, size, again)
		}
		taken[size] = taken[size].Union(nodes)
		for id := range nodes.All() {
			pools = append(pools, HugepagePool{NUMANode: id, Size: size, Pages: entry.Pages})
		}
	}
	slices.SortFunc(pools, func(a, b HugepagePool) int {
		return cmp.Or(a.NUMANode-b.NUMANode, cmp.Compare(b.Size, a.Size))
	})
	provisioned := withPools(m, pools)
	for _, pool := range pools {
		if node, _ := provisioned.NUMANode(pool.NUMANode); node.Hugepages.Total() > node.Memory {
			return nil, fmt.Errorf("hugepages: the pools of NUMA node %d would take %s, but it has %s of memory; "+
				"ask for fewer pages",
				node.ID, machine.FormatBytes(node.Hugepages.Total()), machine.FormatBytes(node.Memory))
		}
	}
	return pools, nil
}

// Provisioned returns a copy of the machine as it will be once its hugepage pools have the sizes that
// the NodeConfig asks for. It returns the same errors as [HugepagePools].
func Provisioned(m *machine.Machine, cfg v1alpha1.NodeConfig) (*machine.Machine, error) {
	pools, err := HugepagePools(m, cfg)
	if err != nil {
		return nil, err
	}
	return withPools(m, pools), nil
}

// withPools returns a copy of the machine in which each of the given hugepage pools has the number of
// pages in its Pages field.
func withPools(m *machine.Machine, pools []HugepagePool) *machine.Machine {
	after := *m
	after.NUMANodes = slices.Clone(m.NUMANodes)
	for _, pool := range pools {
		i := slices.IndexFunc(m.NUMANodes, func(n machine.NUMANode) bool { return n.ID == pool.NUMANode })
		node, bytes := &after.NUMANodes[i], pool.Pages*int64(pool.Size)
		node.Hugepages = node.Hugepages.Plus(hugepage.Amounts{pool.Size: bytes - node.Hugepages[pool.Size]})
		maps.DeleteFunc(node.Hugepages, func(_ hugepage.Size, bytes int64) bool { return bytes == 0 })
	}
	return &after
}

// poolNodes parses the numaNodes list of an entry in the NodeConfig's hugepages. An empty list means every NUMA
// node that has both CPUs and memory.
func poolNodes(m *machine.Machine, field, list string) (mask.Set, error) {
	nodes, err := numaNodesOf(m, field, list)
	if err != nil || !nodes.IsZero() {
		return nodes, err
	}
	for _, node := range m.NUMANodes {
		if node.Memory > 0 && !node.CPUs.IsZero() {
			nodes.Add(node.ID)
		}
	}
	return nodes, nil
}
