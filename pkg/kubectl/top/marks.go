package top

import (
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// mark is the character that stands for a CPU in [Report.Picture], and tells what the CPU is used for.
type mark byte

const (
	markNone     mark = ' '
	markFree     mark = '.'
	markUnknown  mark = '?'
	markReserved mark = '#'
	markPool     mark = '~'
	// markMore stands for the CPUs of all remaining claims, once a node's claims have used up the characters of
	// [alphabet].
	markMore mark = '*'

	// alphabet has the characters that stand for the exclusive CPUs of claims. On each node, the first claim with such
	// CPUs gets A, the next B, and so on.
	alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
)

// meanings has the legend's text for each [mark] that does not stand for one particular claim.
var meanings = []struct {
	mark mark
	text string
}{
	{markFree, "free"}, {markUnknown, "free, or held by a claim that you cannot see"}, {markReserved, "reserved"},
	{markPool, "pool"}, {markMore, "held by further claims"},
}

// letters returns, for each of the given shares, the character with which its CPUs are drawn. Shares of the same claim
// get the same character, and a share without exclusive CPUs gets markNone.
func letters(shares []snapshot.Share) []mark {
	marks, byClaim := make([]mark, len(shares)), map[string]mark{}
	for i, share := range shares {
		claim := share.Namespace + "/" + share.Claim
		switch {
		case share.CPUs == "":
			marks[i] = markNone
			continue
		case byClaim[claim] != 0:
		case len(byClaim) < len(alphabet):
			byClaim[claim] = mark(alphabet[len(byClaim)])
		default:
			byClaim[claim] = markMore
		}
		marks[i] = byClaim[claim]
	}
	return marks
}

// markCPUs chooses the character with which each CPU of a node is drawn, and replaces c.marks with the result.
func (c *canvas) markCPUs(node Node) {
	c.marks = map[int]mark{}
	set := func(cpus mask.Set, m mark) {
		for cpu := range cpus.All() {
			c.marks[cpu] = m
		}
	}
	for _, numaNode := range node.NUMANodes {
		set(numaNode.Reserved, markReserved)
		for _, d := range numaNode.Devices {
			switch {
			case isPool(d):
				set(d.CPUs, markPool)
			case c.partial:
				set(d.CPUs, markUnknown)
			default:
				set(d.CPUs, markFree)
			}
		}
	}
	for i, letter := range letters(node.Shares) {
		set(heldBy(node.Shares[i]), letter)
	}
}

// paint returns the character m as text. If colour is on, it adds ANSI codes: the letters of claims cycle through five
// colours, and all other characters are dimmed.
func (c *canvas) paint(m mark) string {
	const faint, green, colors = 2, 32, 5
	if !c.Color || m == markNone {
		return string(rune(m))
	}
	code := faint
	if i := strings.IndexByte(alphabet, byte(m)); i >= 0 {
		code = green + i%colors
	}
	return fmt.Sprintf("\x1b[%dm%c\x1b[0m", code, m)
}

// legend returns a line that explains the characters with which CPUs have been drawn, or "" if none has been drawn.
func (c *canvas) legend() string {
	if len(c.used) == 0 {
		return ""
	}
	parts := []string{"A mark is a CPU, a group is a core."}
	for _, meaning := range meanings {
		if c.used[meaning.mark] {
			parts = append(parts, c.paint(meaning.mark)+" "+meaning.text)
		}
	}
	return strings.Join(parts, "  ")
}
