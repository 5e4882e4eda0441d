package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/snapshot"
)

// mark is the character that stands for a CPU.
type mark byte

const (
	markNone     mark = ' '
	markFree     mark = '.'
	markUnknown  mark = '?'
	markReserved mark = '#'
	markPool     mark = '~'
	// markMore is for the claims beyond the alphabet.
	markMore mark = '*'

	alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
)

var meanings = []struct {
	mark mark
	text string
}{
	{markFree, "free"}, {markUnknown, "free, or held by a claim that you cannot see"}, {markReserved, "reserved"},
	{markPool, "pool"}, {markMore, "held by further claims"},
}

// letters returns a mark for each share: its claim's, if it holds CPUs.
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

// paint gives neighbouring claims different colours, and dims the CPUs of no claim.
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

// legend explains the marks that were drawn, if any were.
func (c *canvas) legend() string {
	if len(c.used) == 0 {
		return ""
	}
	var parts []string
	for _, meaning := range meanings {
		if c.used[meaning.mark] {
			parts = append(parts, c.paint(meaning.mark)+" "+meaning.text)
		}
	}
	return strings.Join(slices.Insert(parts, 0, "A mark is a CPU, a group is a core."), "  ")
}
