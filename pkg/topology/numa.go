package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

func (r *reader) readNUMANodes() error {
	ids, err := r.nodeDir.ids("node")
	if err != nil {
		return err
	}
	if ids.IsZero() {
		return r.readAsOneNode()
	}
	for id := range ids.All() {
		node, err := r.readNUMANode(id, ids)
		if err != nil {
			return err
		}
		r.machine.NUMANodes = append(r.machine.NUMANodes, node)
	}
	return r.settleCPUs()
}

// readAsOneNode serves kernels that were built without NUMA.
func (r *reader) readAsOneNode() error {
	r.warn("the kernel shows no NUMA nodes; treating the machine as one, node 0")
	memory, err := parseFile(r.root, "proc/meminfo", parseMemTotal)
	if err != nil {
		return err
	}
	pools, err := readHugepages(r.root.sub("sys/kernel/mm/hugepages"))
	r.machine.NUMANodes = []NUMANode{{CPUs: r.machine.CPUs, Memory: memory, Hugepages: pools}}
	return err
}

func (r *reader) readNUMANode(id int, all mask.Set) (NUMANode, error) {
	d := r.nodeDir.sub("node%d", id)
	cpus, err := d.cpus("cpulist", "cpumap")
	if optional(err) != nil {
		return NUMANode{}, err
	}
	node := NUMANode{ID: id, CPUs: cpus.Intersect(r.machine.CPUs)}
	if node.Memory, err = parseFile(d, "meminfo", parseMemTotal); missing(err) {
		r.warn("NUMA node %d has no meminfo; assuming that it has no memory", id)
	} else if err != nil {
		return NUMANode{}, err
	}
	if node.Hugepages, err = readHugepages(d.sub("hugepages")); err != nil {
		return NUMANode{}, err
	}
	row, err := parseFile(d, "distance", parseRow)
	if err != nil {
		return node, optional(err)
	}
	if len(row) != all.Len() {
		r.warn("NUMA node %d lists %d distances, but the nodes are %s; ignoring its distances", id, len(row), all)
		return node, nil
	}
	node.Distances = make(map[int]int, len(row))
	for i, other := range slices.Collect(all.All()) {
		node.Distances[other] = row[i]
	}
	return node, nil
}

func parseRow(text string) ([]int, error) {
	var row []int
	for field := range strings.FieldsSeq(text) {
		n, err := parseNumber(field)
		if err != nil {
			return nil, err
		}
		row = append(row, n)
	}
	return row, nil
}

// readHugepages returns the persistent pools. Surplus pages do not count: the
// kernel gives them back as soon as they are free.
func readHugepages(d dir) (hugepage.Amounts, error) {
	sizes, err := d.numbered("hugepages-", "kB")
	if err != nil {
		return nil, err
	}
	var pools hugepage.Amounts
	for _, kB := range sizes {
		pool := d.sub("hugepages-%dkB", kB)
		total, err := pool.number("nr_hugepages")
		if optional(err) != nil {
			return nil, err
		}
		surplus, err := pool.number("surplus_hugepages")
		if optional(err) != nil {
			return nil, err
		}
		if total <= surplus {
			continue
		}
		if kB == 0 || kB&(kB-1) != 0 {
			return nil, fmt.Errorf("%s: the page size is not a power of two", pool)
		}
		size := hugepage.Size(kB) << 10
		pools = pools.Plus(hugepage.Amounts{size: int64(total-surplus) * int64(size)})
	}
	return pools, nil
}

// settleCPUs leaves each CPU in one NUMA node at most.
func (r *reader) settleCPUs() error {
	nodes := r.machine.NUMANodes
	var seen, disputed mask.Set
	for i := range nodes {
		disputed = disputed.Union(seen.Intersect(nodes[i].CPUs))
		seen = seen.Union(nodes[i].CPUs)
	}
	if strays := r.machine.CPUs.Minus(seen); !strays.IsZero() {
		r.warn("CPUs %s are in no online NUMA node, so claims cannot have them", strays)
	}
	if !disputed.IsZero() {
		r.warn("the firmware puts CPUs %s in several NUMA nodes; keeping each in the one that it links to, else the lowest", disputed)
	}
	for cpu := range disputed.All() {
		linked, err := r.cpuDir.sub("cpu%d", cpu).ids("node")
		if err != nil {
			return err
		}
		keepInOne(nodes, cpu, linked)
	}
	return nil
}

func keepInOne(nodes []NUMANode, cpu int, preferred mask.Set) {
	owner := slices.IndexFunc(nodes, func(n NUMANode) bool { return n.CPUs.Has(cpu) && preferred.Has(n.ID) })
	if owner < 0 {
		owner = slices.IndexFunc(nodes, func(n NUMANode) bool { return n.CPUs.Has(cpu) })
	}
	for i := range nodes {
		if i != owner {
			nodes[i].CPUs.Remove(cpu)
		}
	}
}
