package machine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// pictureWidth is the column at which the rows of cores in [Machine.Picture] wrap.
const pictureWidth = 80

// Picture draws the machine as a text tree of NUMA nodes, L3 caches and cores. The picture does not
// include the machine's Warnings.
func (m *Machine) Picture() string {
	var memory int64
	for i := range m.NUMANodes {
		memory += m.NUMANodes[i].Memory
	}
	lines := []string{fmt.Sprintf("Machine: %s, %s, %s, %s, %s of memory",
		count(len(m.Sockets), "socket"), count(len(m.NUMANodes), "NUMA node"),
		count(len(m.Cores), "core"), count(m.CPUs.Len(), "CPU"), FormatBytes(memory))}
	orphans := m.CPUs
	var sections []string
	for _, node := range m.NUMANodes {
		sections = append(append(sections, ""), m.drawNUMANode(node)...)
		orphans = orphans.Minus(node.CPUs)
	}
	for _, note := range []struct {
		label string
		cpus  mask.Set
	}{
		{"Efficiency CPUs", m.Efficiency}, {"Isolated CPUs", m.Isolated}, {"Offline CPUs", m.Offline},
		{"CPUs in no NUMA node", orphans},
	} {
		if !note.cpus.IsZero() {
			lines = append(lines, fmt.Sprintf("%s: %s", note.label, note.cpus))
		}
	}
	if nics := m.describeNICs(NoNUMANode); nics != "" {
		lines = append(lines, "NICs in no NUMA node: "+nics)
	}
	return strings.Join(append(lines, sections...), "\n") + "\n"
}

func (m *Machine) drawNUMANode(node NUMANode) []string {
	title := fmt.Sprintf("NUMA node %d: no CPUs", node.ID)
	if !node.CPUs.IsZero() {
		title = fmt.Sprintf("NUMA node %d: socket %d, CPUs %s", node.ID, m.SocketOf(node.CPUs), node.CPUs)
	}
	branches := [][]string{{"memory     " + FormatBytes(node.Memory)}}
	for _, size := range node.Hugepages.Sizes() {
		bytes := node.Hugepages[size]
		pool := fmt.Sprintf("hugepages  %s in %d × %s", FormatBytes(bytes), bytes/int64(size), size)
		branches = append(branches, []string{pool})
	}
	if distances := describeDistances(node); distances != "" {
		branches = append(branches, []string{"distances  " + distances})
	}
	if nics := m.describeNICs(node.ID); nics != "" {
		branches = append(branches, []string{"NICs       " + nics})
	}
	uncached := node.CPUs
	for _, cache := range m.L3Caches {
		if !cache.Overlaps(node.CPUs) {
			continue
		}
		label := "L3 cache   CPUs " + cache.String()
		if !node.CPUs.Contains(cache) {
			label += " (not all in this node)"
		}
		branches = append(branches, m.drawCache(label, cache.Intersect(node.CPUs)))
		uncached = uncached.Minus(cache)
	}
	if !uncached.IsZero() {
		branches = append(branches, m.drawCache("no L3      CPUs "+uncached.String(), uncached))
	}
	return append([]string{title}, drawBranches(branches)...)
}

// describeDistances lists the distances from a NUMA node to the others. NUMA nodes at the same
// distance are listed together, which keeps the text short on large machines.
func describeDistances(node NUMANode) string {
	nodesAt := map[int]mask.Set{}
	for id, distance := range node.Distances {
		if id != node.ID {
			nodesAt[distance] = nodesAt[distance].Union(mask.Of(id))
		}
	}
	var parts []string
	for _, distance := range slices.Sorted(maps.Keys(nodesAt)) {
		parts = append(parts, fmt.Sprintf("%d to node %s", distance, nodesAt[distance]))
	}
	return strings.Join(parts, "; ")
}

// describeNICs returns the names of a NUMA node's NICs, separated by spaces, or "" if it has none.
// Control characters, which the kernel allows in a name, are escaped.
func (m *Machine) describeNICs(numaNode int) string {
	var names []string
	for _, nic := range m.NICs {
		if nic.NUMANode == numaNode {
			names = append(names, nic.Name)
		}
	}
	quoted := strconv.Quote(strings.Join(names, " "))
	return quoted[1 : len(quoted)-1]
}

// drawCache returns the lines of [Machine.Picture] for the CPUs of one L3 cache: the given label, and then rows of
// cores in aligned columns. A core is drawn as its CPU ids in brackets, such as "[0,16]".
func (m *Machine) drawCache(label string, cpus mask.Set) []string {
	const indent = len("|  L3 cache   ")
	var boxes []string
	width := 0
	for _, core := range m.Cores {
		if core.Overlaps(cpus) {
			box := "[" + core.Intersect(cpus).String() + "]"
			boxes, width = append(boxes, box), max(width, len(box)+1)
		}
	}
	perRow := max((pictureWidth-indent+1)/max(width, 1), 1)
	if perRow > 4 {
		perRow -= perRow % 4 // Cores mostly come in fours.
	}
	rows := []string{label}
	for row := range slices.Chunk(boxes, perRow) {
		text := strings.Repeat(" ", indent-len("|  "))
		for _, box := range row {
			text += fmt.Sprintf("%-*s", width, box)
		}
		rows = append(rows, strings.TrimRight(text, " "))
	}
	return rows
}

// drawBranches returns the lines of one level of a text tree, given the lines of each branch. A
// branch's first line gets "├─" or "└─" in front, and its other lines are indented below that.
func drawBranches(branches [][]string) []string {
	var lines []string
	for i, branch := range branches {
		fork, trunk := "├─ ", "│  "
		if i == len(branches)-1 {
			fork, trunk = "└─ ", "   "
		}
		lines = append(lines, fork+branch[0])
		for _, line := range branch[1:] {
			lines = append(lines, trunk+line)
		}
	}
	return lines
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// FormatBytes formats a number of bytes for people to read, such as "45.7Gi". It rounds down, so
// the text never overstates the amount.
func FormatBytes(bytes int64) string {
	for i, suffix := range slices.Backward([]string{"Ki", "Mi", "Gi", "Ti"}) {
		if unit := int64(1) << (10 * (i + 1)); bytes >= unit {
			return strings.TrimSuffix(fmt.Sprintf("%d.%d", bytes/unit, bytes%unit*10/unit), ".0") + suffix
		}
	}
	return strconv.FormatInt(bytes, 10)
}
