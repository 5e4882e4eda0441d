package machine

import (
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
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
	return r.resolveCPUConflicts()
}

// readAsOneNode describes the whole machine as NUMA node 0, for a kernel that was built without
// NUMA support.
func (r *reader) readAsOneNode() error {
	r.warn("the kernel shows no NUMA nodes; treating the machine as one, node 0")
	memory, err := parseFile(r.root, "proc/meminfo", parseMemTotal)
	if err != nil {
		return err
	}
	pools, err := r.readHugepages(r.root.sub(machinePoolsPath))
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
	if err := r.readMemory(&node); err != nil {
		return NUMANode{}, err
	}
	row, err := parseFile(d, "distance", parseDistances)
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

func parseDistances(text string) ([]int, error) {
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

// readMemory fills in the Memory and Hugepages of a NUMA node whose ID is set.
func (r *reader) readMemory(node *NUMANode) (err error) {
	d := r.nodeDir.sub("node%d", node.ID)
	if node.Memory, err = parseFile(d, "meminfo", parseMemTotal); missing(err) {
		r.warn("NUMA node %d has no meminfo; assuming that it has no memory", node.ID)
	} else if err != nil {
		return err
	}
	node.Hugepages, err = r.readHugepages(d.sub("hugepages"))
	return err
}

// resolveCPUConflicts leaves each CPU in at most one NUMA node. It warns about CPUs that the
// firmware put in several NUMA nodes, or in none.
func (r *reader) resolveCPUConflicts() error {
	nodes := r.machine.NUMANodes
	var seen, disputed mask.Set
	for i := range nodes {
		disputed = disputed.Union(seen.Intersect(nodes[i].CPUs))
		seen = seen.Union(nodes[i].CPUs)
	}
	if orphans := r.machine.CPUs.Minus(seen); !orphans.IsZero() {
		r.warn("CPUs %s are in no online NUMA node, so claims cannot have them", orphans)
	}
	if !disputed.IsZero() {
		r.warn("the firmware puts CPUs %s in several NUMA nodes; "+
			"keeping each in the one that it links to, else the lowest", disputed)
	}
	for cpu := range disputed.All() {
		linked, err := r.cpuDir.sub("cpu%d", cpu).ids("node")
		if err != nil {
			return err
		}
		keepInOneNode(nodes, cpu, linked)
	}
	return nil
}

// keepInOneNode removes the CPU from all NUMA nodes but one. The CPU stays in the first NUMA node that lists it and
// whose id is in the set "preferred". If there is no such NUMA node, the CPU stays in the first NUMA node that lists
// it.
func keepInOneNode(nodes []NUMANode, cpu int, preferred mask.Set) {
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
