package cgroup

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// MemoryByNUMANode returns the bytes of memory that the cgroup at path and its descendants use on each NUMA node. It
// counts only memory that the kernel cannot drop, and so leaves out the page cache. It leaves out hugepages too.
func (t Tree) MemoryByNUMANode(path string) (map[int]int64, error) {
	text, err := t.read(path, "memory.numa_stat")
	bytes := map[int]int64{}
	for line := range strings.Lines(text) {
		switch kind, amounts, _ := strings.Cut(line, " "); kind {
		// The first two include shared memory, and the third includes the pages of files that are locked into memory.
		case "active_anon", "inactive_anon", "unevictable", "kernel_stack", "pagetables", "slab_unreclaimable":
			if !addByNUMANode(bytes, amounts) {
				return nil, fmt.Errorf("memory.numa_stat of %s has an amount of %s that is not like N0=4096", path, kind)
			}
		}
	}
	return bytes, err
}

// Hugepages returns the bytes of hugepages of one size that the cgroup at path and its descendants use, and how many of
// them are known to be on each NUMA node.
//
// The second result can add up to less than the first. Kernels before 5.17 do not count by NUMA node. Later ones lose
// track of pages that outlive the container that touched them, and their counts wrap around when such a page is freed.
func (t Tree) Hugepages(path string, size hugepage.Size) (total int64, located map[int]int64, err error) {
	prefix := "hugetlb." + size.CgroupName()
	if total, err = t.Limit(path, prefix+".current"); total == 0 || err != nil {
		return 0, nil, err
	}
	text, _ := t.read(path, prefix+".numa_stat") // empty if the kernel lacks the file
	_, amounts, _ := strings.Cut(text, " ")      // The first field is the total.
	located = map[int]int64{}
	isValid, rest := addByNUMANode(located, amounts), total
	for _, bytes := range located {
		rest -= min(bytes, total+1)
	}
	if !isValid || rest < 0 {
		return total, nil, nil
	}
	return total, located, nil
}

// addByNUMANode adds amounts such as "N0=4096 N1=0" to a map. It reports false if the text has anything else.
func addByNUMANode(sums map[int]int64, amounts string) bool {
	for field := range strings.FieldsSeq(amounts) {
		name, value, _ := strings.Cut(field, "=")
		id, idErr := strconv.Atoi(strings.TrimPrefix(name, "N"))
		bytes, bytesErr := strconv.ParseInt(value, 10, 64)
		if idErr != nil || bytesErr != nil {
			return false
		}
		sums[id] += bytes
	}
	return true
}
