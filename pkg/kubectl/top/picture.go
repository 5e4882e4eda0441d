package top

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/machine/cpumap"
)

// coresPerRow is the maximum number of cores that are drawn on one line, so that a large L3 cache fits a terminal's
// width.
const coresPerRow = 16

// Picture returns text that draws each node's NUMA nodes, L3 caches and cores, and lists the node's claims below them.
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

// canvas holds the state of [Report.Picture] while it draws the cluster's nodes, one after the other.
type canvas struct {
	Style
	// partial means that the user may not list all claims, so a CPU that seems free is drawn as unknown.
	partial bool
	// marks has, by CPU id, the character to draw for each CPU of the current node.
	marks map[int]mark
	// used has the characters that have been drawn so far for CPUs of any node. The legend must explain these characters.
	used map[mark]bool
}

func (c *canvas) drawNode(node Node) []string {
	title := cli.Printable(node.Name)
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
		lines = append(lines, fork+cli.Printable(describeNUMANode(numaNode)))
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
	if free := sum(inHeading, n).describe(""); free != "" {
		title += "  free: " + free
	}
	return title
}

// describeRest returns the lines that are drawn below a NUMA node's L3 caches. One counts the CPUs that are allocated
// but not prepared. The others say what is free on each device of a pool, of reclaimed time, or of isolated or
// efficiency CPUs.
func describeRest(n NUMANode) (lines []string) {
	if n.Unprepared > 0 {
		lines = append(lines, fmt.Sprintf("allocated, but not prepared and so drawn as free: cpu %d", n.Unprepared))
	}
	for _, d := range n.Devices {
		if inHeading(d) {
			continue
		}
		label := string(d.Tier)
		if isPool(d) {
			label = "pool " + d.Pool
		}
		if !d.CPUs.IsZero() {
			label += " (" + cpumap.FormatList(d.CPUs) + ")"
		}
		lines = append(lines, cli.Printable(label+"  free: "+amounts(d.Capacity).describe("")))
	}
	return lines
}

func cacheLabel(cache cpumap.Cache) string { return "L3 " + cpumap.FormatList(cache.CPUs()) }

// drawCaches returns the lines that draw L3 caches, such as "L3 0-3  AA ..": a label padded to the given width, and
// then a character for each CPU, with a space between cores.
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

// listClaims returns the table of a node's claims, with a row for each [snapshot.Share]. Each row starts with the
// letter with which that share's CPUs are drawn.
func (c *canvas) listClaims(node Node) []string {
	rows := [][]string{{"POD", "DEVICE", "CPUS", "HOLDS", "STATE"}}
	if c.Wide {
		rows[0] = append(rows[0], "CLAIM", "REQUEST", "MEMS", "FENCE")
	}
	margins := []string{" "}
	for i, letter := range letters(node.Shares) {
		s := node.Shares[i]
		row := []string{describePod(s), s.Device, cmp.Or(s.CPUs, s.PoolCPUs), s.DescribeAmounts(), describeState(s)}
		row = append(row, s.Claim, s.Request, s.Mems, string(s.Fence))
		rows, margins = append(rows, row[:len(rows[0])]), append(margins, c.paint(letter))
	}
	lines := cli.Table(rows)
	for i := range lines {
		lines[i] = margins[i] + "  " + lines[i]
	}
	return lines
}

// describePod returns the POD column of the table of claims: the pod that uses the claim, as in "ns/web", with "(+2)"
// if the claim is reserved for two more pods. If the claim is reserved for no pod, it names the claim.
func describePod(s snapshot.Share) string {
	if len(s.Pods) == 0 {
		return s.Namespace + "/" + s.Claim + " (no pod)"
	}
	name := s.Namespace + "/" + cmp.Or(s.Owner, s.Pods[0])
	if len(s.Pods) > 1 {
		name += fmt.Sprintf(" (+%d)", len(s.Pods)-1)
	}
	return name
}

// describeState returns the STATE column of the table of claims: "NotPrepared", or else the reasons of the warnings in
// the claim's status, or else "Ready".
func describeState(s snapshot.Share) string {
	if !s.Prepared {
		return "NotPrepared"
	}
	var reasons []string
	for _, warning := range s.Warnings {
		reasons = append(reasons, string(warning.Reason))
	}
	return cmp.Or(strings.Join(reasons, ","), v1alpha1.ConditionReady)
}
