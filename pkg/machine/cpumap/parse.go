package cpumap

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// ParseList parses the output of [FormatList].
func ParseList(text string) (mask.Set, error) {
	caches, err := Parse(text)
	return slices.Concat(caches...).CPUs(), err
}

// Parse parses the output of [Format]. It refuses a text that names a CPU twice, and so never returns
// more than [mask.Limit] CPUs.
func Parse(text string) ([]Cache, error) {
	var p parser
	var caches []Cache
	for section := range strings.SplitSeq(text, ";") {
		runs, size, isCut := strings.Cut(section, "/")
		var cores Cache
		for run := range strings.SplitSeq(runs, ",") {
			cores = append(cores, p.run(run)...)
		}
		perCache := len(cores)
		if isCut {
			perCache = p.number(size, 1)
		}
		if p.failed {
			return nil, fmt.Errorf("%.64q is not a map of CPUs", text)
		}
		caches = slices.AppendSeq(caches, slices.Chunk(cores, perCache))
	}
	return caches, nil
}

// parser is the state of one call of [Parse]: the CPUs that the text has named so far, and whether any
// part of the text was invalid.
type parser struct {
	seen   mask.Set
	failed bool
}

func (p *parser) run(text string) (cores []Core) {
	parts := strings.Split(text, "+")
	span, step, hasStep := strings.Cut(parts[0], ":")
	from, to, hasEnd := strings.Cut(span, "-")
	first := p.number(from, 0)
	last, stride, offsets := first, 1, []int{0}
	if hasEnd {
		last = p.number(to, first)
	}
	if hasStep {
		stride = p.number(step, 1)
	}
	for _, offset := range parts[1:] {
		offsets = append(offsets, p.number(offset, 1))
	}
	for cpu := first; cpu <= last && !p.failed; cpu += stride {
		var core Core
		for _, offset := range offsets {
			core = append(core, p.take(cpu+offset))
		}
		cores = append(cores, core)
	}
	return cores
}

func (p *parser) take(cpu int) int {
	if cpu >= mask.Limit || p.seen.Has(cpu) {
		p.failed = true
	} else {
		p.seen.Add(cpu)
	}
	return cpu
}

func (p *parser) number(text string, least int) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n >= mask.Limit {
		p.failed = true
		return least
	}
	return n
}
