package fakesysfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// SetCPUOnline takes a CPU online or offline in the tree that [Write] wrote under dir. As in
// the kernel, an offline CPU leaves every list, and loses its topology and cache files. The file
// cpu/online changes last, so a reader that sees the new list also sees the other changes.
func SetCPUOnline(s synthetic.Spec, dir string, cpu int, online bool) error {
	m, err := machine.Read(dir)
	if err != nil {
		return err
	}
	present := m.CPUs.Union(m.Offline)
	if !present.Has(cpu) {
		return fmt.Errorf("there is no CPU %d; choose from %s", cpu, present)
	}
	s.Offline = m.Offline
	before := cpuFiles(s)
	if online {
		s.Offline.Remove(cpu)
	} else {
		s.Offline.Add(cpu)
	}
	if err := s.Validate(); err != nil {
		return err
	}
	if err := update(dir, before, cpuFiles(s)); err != nil {
		return err
	}
	return replace(dir, cpuDir+"online", present.Minus(s.Offline).String())
}

// update changes the tree under dir from before to after: it writes the files that are new or
// differ, and removes the files that after lacks.
func update(dir string, before, after tree) error {
	var errs []error
	for name, text := range after {
		if old, exists := before[name]; !exists || old != text {
			errs = append(errs, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755), replace(dir, name, text))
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
	if err := replace(dir, poolPath(nodePath(numaNode), size)+"nr_hugepages", fmt.Sprint(pages)); err != nil {
		return err
	}
	return updateTotals(dir)
}

// SetFreeHugepages sets how many pages of a NUMA node's pool are unused, in the tree under dir. The
// number stays fixed from then on, even if the pool is resized.
func SetFreeHugepages(dir string, numaNode int, size hugepage.Size, pages int64) error {
	return replace(dir, poolPath(nodePath(numaNode), size)+"free_hugepages", fmt.Sprint(pages))
}

// SetMemory sets a NUMA node's MemTotal in the tree under dir.
func SetMemory(dir string, numaNode int, bytes int64) error {
	if err := replace(dir, nodePath(numaNode)+"meminfo", nodeMeminfo(numaNode, bytes)); err != nil {
		return err
	}
	return updateTotals(dir)
}

// updateTotals rewrites the machine-wide meminfo and hugepage pools as the sums over the NUMA
// nodes.
func updateTotals(dir string) error {
	m, err := machine.Read(dir)
	if err != nil {
		return err
	}
	totals := tree{}
	totals.addTotals(m)
	return update(dir, nil, totals)
}

// replace writes a file of the tree under dir atomically, because a reader of the real sysfs never
// sees part of a file either.
func replace(dir, name, text string) error {
	return safefile.Write(filepath.Join(dir, name), []byte(text+"\n"), 0o644)
}
