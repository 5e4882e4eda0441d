package allocatable

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

// Pool is the size that one hugepage pool of one NUMA node should have.
type Pool struct {
	NUMANode int           `json:"numaNode"`
	Size     hugepage.Size `json:"size"`
	Pages    int64         `json:"pages"`
}

// Pools returns the pools that the configuration provisions, by NUMA node and
// with the largest pages first, since those are the hardest to find. An error
// means that the configuration does not suit this machine, and names the field.
func Pools(m *topology.Machine, cfg v1alpha1.NodeConfig) ([]Pool, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	var pools []Pool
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
			return nil, fmt.Errorf("%s: an earlier entry sets the %s pool of NUMA node %s too; give the entries different numaNodes", field, size, again)
		}
		taken[size] = taken[size].Union(nodes)
		for id := range nodes.All() {
			pools = append(pools, Pool{NUMANode: id, Size: size, Pages: entry.Pages})
		}
	}
	slices.SortFunc(pools, func(a, b Pool) int { return cmp.Or(a.NUMANode-b.NUMANode, cmp.Compare(b.Size, a.Size)) })
	if err := checkRoom(withPools(m, pools), pools); err != nil {
		return nil, err
	}
	return pools, nil
}

// Provisioned returns the machine as it will be once it has its [Pools]. It does
// not change m.
func Provisioned(m *topology.Machine, cfg v1alpha1.NodeConfig) (*topology.Machine, error) {
	pools, err := Pools(m, cfg)
	if err != nil {
		return nil, err
	}
	return withPools(m, pools), nil
}

func withPools(m *topology.Machine, pools []Pool) *topology.Machine {
	after := *m
	after.NUMANodes = slices.Clone(m.NUMANodes)
	for _, pool := range pools {
		node := &after.NUMANodes[slices.IndexFunc(m.NUMANodes, func(n topology.NUMANode) bool { return n.ID == pool.NUMANode })]
		node.Hugepages = node.Hugepages.Plus(hugepage.Amounts{pool.Size: pool.Pages*int64(pool.Size) - node.Hugepages[pool.Size]})
		maps.DeleteFunc(node.Hugepages, func(_ hugepage.Size, bytes int64) bool { return bytes == 0 })
	}
	return &after
}

func checkRoom(provisioned *topology.Machine, pools []Pool) error {
	for _, pool := range pools {
		if node, _ := provisioned.NUMANode(pool.NUMANode); total(node.Hugepages) > node.Memory {
			return fmt.Errorf("hugepages: the pools of NUMA node %d would take %s, but it has %s of memory; ask for fewer pages",
				node.ID, topology.FormatBytes(total(node.Hugepages)), topology.FormatBytes(node.Memory))
		}
	}
	return nil
}

func poolNodes(m *topology.Machine, field, list string) (mask.Set, error) {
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
