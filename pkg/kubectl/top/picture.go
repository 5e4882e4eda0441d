package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cpumap"
	"github.com/dranuma/dranuma/pkg/snapshot"
	"github.com/dranuma/dranuma/pkg/terminal"
)

// coresPerRow keeps a large cache within a terminal's width.
const coresPerRow = 16

// Picture draws each node's NUMA nodes, caches and cores, and lists its claims.
func (r Report) Picture(style Style) string {
	var sections []string
	c := &canvas{Style: style, partial: r.Partial, used: map[mark]bool{}}
	for _, node := range r.Nodes {
		sections = append(sections, strings.Join(c.drawNode(node), "\n")+"\n")
	}
	if legend := c.legend(); legend != "" {
		sections = append(sections, legend+"\n")
	}
	return strings.Join(sections, "\n")
}

// canvas draws nodes, one after the other.
type canvas struct {
	Style
	partial bool
	// marks are those of the present node's CPUs, and used those of any so far.
	marks map[int]mark
	used  map[mark]bool
}

func (c *canvas) drawNode(node Node) []string {
	title := terminal.Printable(node.Name)
	switch {
	case !node.Published:
		title += ": no driver"
	case len(node.NUMANodes) == 0:
		title += ": the driver offers nothing"
	}
	c.markCPUs(node)
	lines, width := []string{title}, 0
	for _, numaNode := range node.NUMANodes {
		for _, cache := range numaNode.Caches {
			width = max(width, len(cacheLabel(cache)))
		}
	}
	for i, numaNode := range node.NUMANodes {
		fork, trunk := "├─ ", "│    "
		if i == len(node.NUMANodes)-1 {
			fork, trunk = "└─ ", "     "
		}
		lines = append(lines, fork+terminal.Printable(describeNUMANode(numaNode)))
		for _, line := range slices.Concat(c.drawCaches(numaNode.Caches, width), describeRest(numaNode)) {
			lines = append(lines, trunk+line)
		}
	}
	if len(node.Shares) > 0 {
		lines = append(append(lines, ""), c.listClaims(node)...)
	}
	return lines
}

func describeNUMANode(n NUMANode) string {
	title := fmt.Sprintf("NUMA %d", n.ID)
	if n.Role != "" {
		title += " (" + n.Role + ")"
	}
	if free := sum(isMain, n).describe(""); free != "" {
		title += "  free: " + free
	}
	return title
}

// describeRest has a line for each thing that the NUMA node's own line leaves out.
func describeRest(n NUMANode) (lines []string) {
	if n.Unprepared > 0 {
		lines = append(lines, fmt.Sprintf("allocated, but not prepared and so drawn as free: cpu %d", n.Unprepared))
	}
	for _, d := range n.Devices {
		if isMain(d) {
			continue
		}
		label := string(d.Tier)
		if isPool(d) {
			label = "pool " + d.Pool
		}
		if !d.CPUs.IsZero() {
			label += " (" + cpumap.FormatList(d.CPUs) + ")"
		}
		lines = append(lines, terminal.Printable(label+"  free: "+amounts(d.Capacity).describe("")))
	}
	return lines
}

func cacheLabel(cache cpumap.Cache) string { return "L3 " + cpumap.FormatList(cache.CPUs()) }

// drawCaches pads the labels to width.
func (c *canvas) drawCaches(caches []cpumap.Cache, width int) (lines []string) {
	for _, cache := range caches {
		label := cacheLabel(cache)
		for row := range slices.Chunk(cache, coresPerRow) {
			var line strings.Builder
			fmt.Fprintf(&line, "%-*s ", width, label)
			for _, core := range row {
				line.WriteByte(' ')
				for _, cpu := range core {
					c.used[c.marks[cpu]] = true
					line.WriteString(c.paint(c.marks[cpu]))
				}
			}
			lines, label = append(lines, line.String()), ""
		}
	}
	return lines
}

func (c *canvas) listClaims(node Node) []string {
	rows := [][]string{{"POD", "DEVICE", "CPUS", "HOLDS", "STATE"}}
	if c.Wide {
		rows[0] = append(rows[0], "CLAIM", "REQUEST", "MEMS", "FENCE")
	}
	margins := []string{" "}
	for i, letter := range letters(node.Shares) {
		s := node.Shares[i]
		row := []string{holder(s), s.Device, cmp.Or(s.CPUs, s.PoolCPUs), s.DescribeAmounts(), state(s), s.Claim, s.Request, s.Mems, string(s.Fence)}
		rows, margins = append(rows, row[:len(rows[0])]), append(margins, c.paint(letter))
	}
	lines := terminal.Table(rows)
	for i := range lines {
		lines[i] = margins[i] + "  " + lines[i]
	}
	return lines
}

// holder names the pod that a share serves, or else its claim.
func holder(s snapshot.Share) string {
	if len(s.Pods) == 0 {
		return s.Namespace + "/" + s.Claim + " (no pod)"
	}
	name := s.Namespace + "/" + cmp.Or(s.Owner, s.Pods[0])
	if len(s.Pods) > 1 {
		name += fmt.Sprintf(" (+%d)", len(s.Pods)-1)
	}
	return name
}

func state(s snapshot.Share) string {
	if !s.Prepared {
		return "NotPrepared"
	}
	var reasons []string
	for _, warning := range s.Warnings {
		reasons = append(reasons, string(warning.Reason))
	}
	return cmp.Or(strings.Join(reasons, ","), v1alpha1.ConditionReady)
}
