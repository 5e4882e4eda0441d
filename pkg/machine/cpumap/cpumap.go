// Package cpumap writes lists of CPUs, and their cores and L3 caches, briefly enough
// for the 64 bytes of a device attribute, and reads them back.
//
// A run is FIRST[-LAST[:STRIDE]], and a list is runs with commas between them. In a
// map a run names the first CPU of each core, and "+N" after it gives each of those
// cores a thread whose id is N higher. A semicolon ends a cache, and "/N" cuts what
// is before it into caches of N cores. So "0-95+192/8" is twelve caches of eight
// cores, of which the first has CPUs 0 and 192.
package cpumap

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/mask"
)

// Core lists the CPUs of a core in ascending order. It has one at least.
type Core []int

// Cache lists the cores that share an L3 cache, or that have none.
type Cache []Core

// CPUs returns the CPUs of all the cores.
func (c Cache) CPUs() mask.Set { return mask.Of(slices.Concat(c...)...) }

// FormatList returns a set as a list.
func FormatList(cpus mask.Set) string {
	var cores []Core
	for cpu := range cpus.All() {
		cores = append(cores, Core{cpu})
	}
	return formatRuns(cores)
}

// Format returns the map of caches, none of which may be empty.
func Format(caches []Cache) string {
	var sections []string
	for len(caches) > 0 {
		n := 1
		for n < len(caches) && len(caches[n]) == len(caches[0]) {
			n++
		}
		section := formatRuns(slices.Concat(caches[:n]...))
		if n > 1 {
			section += "/" + strconv.Itoa(len(caches[0]))
		}
		sections, caches = append(sections, section), caches[n:]
	}
	return strings.Join(sections, ";")
}

func formatRuns(cores []Core) string {
	var runs []string
	for len(cores) > 0 {
		n, stride := leadingRun(cores)
		first := cores[0]
		run := strconv.Itoa(first[0])
		if n > 1 {
			run += "-" + strconv.Itoa(cores[n-1][0])
		}
		if stride > 1 {
			run += ":" + strconv.Itoa(stride)
		}
		for _, sibling := range first[1:] {
			run += "+" + strconv.Itoa(sibling-first[0])
		}
		runs, cores = append(runs, run), cores[n:]
	}
	return strings.Join(runs, ",")
}

// leadingRun counts the cores that repeat the first at even steps.
func leadingRun(cores []Core) (n, stride int) {
	if len(cores) == 1 || cores[1][0] <= cores[0][0] {
		return 1, 1
	}
	n, stride = 1, cores[1][0]-cores[0][0]
	for n < len(cores) && slices.EqualFunc(cores[n-1], cores[n], func(a, b int) bool { return b-a == stride }) {
		n++
	}
	if n == 1 || n == 2 && stride > 1 {
		return 1, 1
	}
	return n, stride
}
