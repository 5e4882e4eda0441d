package topology

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/dranuma/dranuma/pkg/hugepage"
)

// FreeHugepages returns how many pages of a NUMA node's pool are unused, and how
// many it has. The error matches [os.ErrNotExist] if there is no such pool.
func FreeHugepages(hostRoot string, numaNode int, size hugepage.Size) (free, total int64, err error) {
	pool := poolDir(dir(hostRoot), numaNode, size)
	unused, errFree := pool.number("free_hugepages")
	all, errTotal := pool.number("nr_hugepages")
	if err := errors.Join(errFree, errTotal); err != nil {
		return 0, 0, fmt.Errorf("count the %s pages of NUMA node %d: %w", size, numaNode, err)
	}
	return int64(unused), int64(all), nil
}

// SetHugepages asks the kernel to resize a NUMA node's pool. The kernel gives
// what it can find without saying so: [FreeHugepages] tells how many there are.
func SetHugepages(hostRoot string, numaNode int, size hugepage.Size, pages int64) error {
	f, err := os.OpenFile(poolDir(dir(hostRoot), numaNode, size).path("nr_hugepages"), os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, err = f.WriteString(strconv.FormatInt(pages, 10) + "\n")
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return fmt.Errorf("set the %s pool of NUMA node %d to %d pages: %w", size, numaNode, pages, err)
	}
	return nil
}

// poolDir takes the machine's pools for those of node 0 on a kernel without NUMA.
func poolDir(root dir, numaNode int, size hugepage.Size) dir {
	pools := root.sub("%s/node%d/hugepages", nodePath, numaNode)
	if numaNode == 0 {
		if ids, err := root.sub(nodePath).ids("node"); err == nil && ids.IsZero() {
			pools = root.sub(machinePoolsPath)
		}
	}
	return pools.sub("hugepages-%dkB", size>>10)
}

// pageSizes returns the sizes that a directory has pools for, empty or not.
func pageSizes(d dir) ([]hugepage.Size, error) {
	numbers, err := d.numbered("hugepages-", "kB")
	var sizes []hugepage.Size
	for _, kB := range numbers {
		if kB == 0 || kB&(kB-1) != 0 {
			return nil, fmt.Errorf("%s: the page size is not a power of two", d.sub("hugepages-%dkB", kB))
		}
		sizes = append(sizes, hugepage.Size(kB)<<10)
	}
	return sizes, err
}

// readHugepages returns the persistent pools that are not empty, and notes every
// page size. Surplus pages do not count: the kernel gives them back as soon as
// they are free.
func (r *reader) readHugepages(d dir) (hugepage.Amounts, error) {
	sizes, err := pageSizes(d)
	if err != nil {
		return nil, err
	}
	var pools hugepage.Amounts
	for _, size := range sizes {
		r.machine.addPageSize(size)
		pool := d.sub("hugepages-%dkB", size>>10)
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
