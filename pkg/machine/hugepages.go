package machine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// FreeHugepages returns the number of unused pages in a NUMA node's hugepage pool of one page size,
// and the total number. The error matches [os.ErrNotExist] if there is no such hugepage pool.
func FreeHugepages(hostRoot string, numaNode int, size hugepage.Size) (free, total int64, err error) {
	pool := dir(HugepagePoolDir(hostRoot, numaNode, size))
	unused, errFree := pool.number("free_hugepages")
	all, errTotal := pool.number("nr_hugepages")
	if err := errors.Join(errFree, errTotal); err != nil {
		return 0, 0, fmt.Errorf("count the %s pages of NUMA node %d: %w", size, numaNode, err)
	}
	return int64(unused), int64(all), nil
}

// HugepagePoolDir returns the sysfs directory of a NUMA node's hugepage pool, which may not exist. On
// a kernel without NUMA support, the machine-wide hugepage pools serve as those of NUMA node 0.
func HugepagePoolDir(hostRoot string, numaNode int, size hugepage.Size) string {
	root := dir(hostRoot)
	pools := root.sub("%s/node%d/hugepages", nodePath, numaNode)
	if numaNode == 0 && !root.has(nodePath+"/node0") {
		if ids, err := root.sub(nodePath).ids("node"); err == nil && ids.IsZero() {
			pools = root.sub(machinePoolsPath)
		}
	}
	return string(pools.sub("hugepages-%dkB", size>>10))
}

// readHugepages returns the bytes in each non-empty hugepage pool under the sysfs directory d. It also
// adds each page size that it finds there to the machine's PageSizes. Surplus pages do not count,
// because the kernel turns them back into normal memory as soon as they are free.
func (r *reader) readHugepages(d dir) (hugepage.Amounts, error) {
	sizesInKB, err := d.numbered("hugepages-", "kB")
	if err != nil {
		return nil, err
	}
	var pools hugepage.Amounts
	for _, kB := range sizesInKB {
		pool, size := d.sub("hugepages-%dkB", kB), hugepage.Size(kB)<<10
		if kB == 0 || kB&(kB-1) != 0 {
			return nil, fmt.Errorf("%s: the page size is not a power of two", pool)
		}
		if i, known := slices.BinarySearch(r.machine.PageSizes, size); !known {
			r.machine.PageSizes = slices.Insert(r.machine.PageSizes, i, size)
		}
		total, errTotal := pool.number("nr_hugepages")
		surplus, errSurplus := pool.number("surplus_hugepages")
		if err := errors.Join(optional(errTotal), optional(errSurplus)); err != nil {
			return nil, err
		}
		if total > surplus {
			pools = pools.Plus(hugepage.Amounts{size: int64(total-surplus) * int64(size)})
		}
	}
	return pools, nil
}
