// Package cpumap formats and parses two notations that are short enough for the 64 bytes of a
// device attribute: a list, which is a set of CPUs, and a map, which also shows their cores and L3
// caches.
//
// A run is FIRST[-LAST[:STRIDE]]. A list is a sequence of runs, separated by commas.
//
// In a map, a run names the first CPU of each of its cores. "+N" after a run gives each of these
// cores another thread, whose id is higher by N. Semicolons separate sections. A section is one
// cache, unless it ends in "/N", which splits it into caches of N cores each. For example,
// "0-95+192/8" is twelve caches of eight cores, and its first core has CPUs 0 and 192.
package cpumap

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Core lists the CPUs of a core in ascending order. It is never empty.
type Core []int

// Cache lists the cores that share an L3 cache. Cores without an L3 cache form a Cache too.
type Cache []Core

// CPUs returns the CPUs of all the cores.
func (c Cache) CPUs() mask.Set { return mask.Of(slices.Concat(c...)...) }

// FormatList returns the CPUs as comma-separated ranges with an optional stride. For example,
// "0-6:2,9" is CPUs 0, 2, 4, 6 and 9.
func FormatList(cpus mask.Set) string {
	var cores []Core
	for cpu := range cpus.All() {
		cores = append(cores, Core{cpu})
	}
	return formatRuns(cores)
}

// Format returns the caches and their cores in the map notation that the package comment defines. For
// example, "0-95+192/8" is 96 cores, each with CPUs n and n+192, in caches of 8 cores. Every cache
// must have a core.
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

// leadingRun returns how many cores at the start of the list can be written as one run, such as "0-6:2", and the run's
// stride. In a run, each core's CPU ids are those of the previous core plus the stride.
func leadingRun(cores []Core) (n, stride int) {
	if len(cores) == 1 || cores[1][0] <= cores[0][0] {
		return 1, 1
	}
	n, stride = 1, cores[1][0]-cores[0][0]
	for n < len(cores) && slices.EqualFunc(cores[n-1], cores[n], func(a, b int) bool { return b-a == stride }) {
		n++
	}
	if tooShort := n == 1 || n == 2 && stride > 1; tooShort {
		return 1, 1
	}
	return n, stride
}
