package synthetic

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/topology"
)

// SetCPUOnline takes a CPU of the tree that s wrote under dir on or offline. As
// in the kernel, an offline CPU leaves every list, and loses its topology and
// caches. The list of online CPUs changes last, so whoever sees that change finds
// the rest done.
func (s Spec) SetCPUOnline(dir string, cpu int, online bool) error {
	m, err := topology.Read(dir)
	if err != nil {
		return err
	}
	present := m.CPUs.Union(m.Offline)
	if !present.Has(cpu) {
		return fmt.Errorf("there is no CPU %d; choose from %s", cpu, present)
	}
	s.Offline = m.Offline
	before, after := cpuFiles(s), s
	if online {
		after.Offline.Remove(cpu)
	} else {
		after.Offline.Add(cpu)
	}
	if err := after.Validate(); err != nil {
		return err
	}
	if err := update(dir, before, cpuFiles(after)); err != nil {
		return err
	}
	return replace(filepath.Join(dir, cpuDir, "online"), present.Minus(after.Offline).String())
}

// update writes the files that differ, and removes those that are gone.
func update(dir string, before, after tree) error {
	var errs []error
	for name, text := range after {
		if old, exists := before[name]; !exists || old != text {
			path := filepath.Join(dir, name)
			errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), replace(path, text))
		}
	}
	for name := range before {
		if _, stays := after[name]; !stays {
			errs = append(errs, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return errors.Join(errs...)
}

// SetHugepages resizes a NUMA node's pool in the tree under dir.
func SetHugepages(dir string, numaNode int, size hugepage.Size, pages int64) error {
	if err := replace(filepath.Join(dir, poolPath(nodePath(numaNode), size), "nr_hugepages"), strconv.FormatInt(pages, 10)); err != nil {
		return err
	}
	return updateTotals(dir)
}

// SetFreeHugepages sets how many pages of a NUMA node's pool are unused. The
// number then stays, even if the pool is resized.
func SetFreeHugepages(dir string, numaNode int, size hugepage.Size, pages int64) error {
	return replace(filepath.Join(dir, poolPath(nodePath(numaNode), size), "free_hugepages"), strconv.FormatInt(pages, 10))
}

// SetMemory sets a NUMA node's MemTotal in the tree under dir.
func SetMemory(dir string, numaNode int, bytes int64) error {
	if err := replace(filepath.Join(dir, nodePath(numaNode), "meminfo"), nodeMeminfo(numaNode, bytes)); err != nil {
		return err
	}
	return updateTotals(dir)
}

// updateTotals makes the machine's memory and pools the sums of its nodes'.
func updateTotals(dir string) error {
	m, err := topology.Read(dir)
	if err != nil {
		return err
	}
	totals := tree{}
	totals.addTotals(m)
	return update(dir, nil, totals)
}

// replace never lets a reader see part of a file, as sysfs does not.
func replace(path, text string) error {
	if err := os.WriteFile(path+".new", []byte(text+"\n"), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
