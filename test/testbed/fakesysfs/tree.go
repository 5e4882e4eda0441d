// Package fakesysfs writes the sysfs tree of a synthetic machine to a directory, and changes
// such a tree as the kernel would.
package fakesysfs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

const (
	cpuDir          = "sys/devices/system/cpu/"
	nodeDir         = "sys/devices/system/node/"
	machinePoolsDir = "sys/kernel/mm/"
)

// Write writes the machine's sys/ and proc/ under dir, which then serves as a host root. It fails
// unless the spec passes [synthetic.Spec.Validate].
//
// Each pool's free_hugepages is a symbolic link to its nr_hugepages. All pages are therefore free,
// even after the pool is resized, until [SetFreeHugepages] replaces the link.
func Write(s synthetic.Spec, dir string) error {
	if err := s.Validate(); err != nil {
		return err
	}
	m, files := s.Machine(), cpuFiles(s)
	files[cpuDir+"online"] = m.CPUs.String()
	files.addMemory(m)
	for name, text := range files {
		if err := create(filepath.Join(dir, name), text); err != nil {
			return err
		}
	}
	return nil
}

func create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if filepath.Base(path) == "nr_hugepages" {
		free := filepath.Join(filepath.Dir(path), "free_hugepages")
		if err := os.RemoveAll(free); err != nil {
			return err
		}
		if err := os.Symlink("nr_hugepages", free); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(text+"\n"), 0o644)
}

// tree holds the text of files by their path.
type tree map[string]string

// cpuFiles returns the files whose content depends on which CPUs are online. It leaves out
// cpu/online itself, so that callers can write that file last.
func cpuFiles(s synthetic.Spec) tree {
	m, t := s.Machine(), tree{}
	t[cpuDir+"isolated"] = s.Isolated.Intersect(m.CPUs.Union(m.Offline)).String()
	t.addToEach(m.Offline, "online", "0")
	for _, core := range m.Cores {
		t.addToEach(core, "topology/thread_siblings_list", core.String())
	}
	for i, cache := range m.L3Caches {
		t.addToEach(cache, "cache/index3/level", "3")
		t.addToEach(cache, "cache/index3/id", strconv.Itoa(m.L3CacheIDs[i]))
		t.addToEach(cache, "cache/index3/shared_cpu_list", cache.String())
	}
	for _, socket := range m.Sockets {
		t.addToEach(socket.CPUs, "topology/physical_package_id", strconv.Itoa(socket.ID))
	}
	for _, node := range m.NUMANodes {
		t[nodePath(node.ID)+"cpulist"] = node.CPUs.String()
	}
	if s.EfficiencyCores > 0 {
		t["sys/devices/cpu_core/cpus"] = m.CPUs.Minus(m.Efficiency).String()
		t["sys/devices/cpu_atom/cpus"] = m.Efficiency.String()
	}
	return t
}

func (t tree) addToEach(cpus mask.Set, name, text string) {
	for cpu := range cpus.All() {
		t[fmt.Sprintf("%scpu%d/%s", cpuDir, cpu, name)] = text
	}
}

func (t tree) addMemory(m *machine.Machine) {
	for _, node := range m.NUMANodes {
		var row []string
		for i := range m.NUMANodes {
			row = append(row, strconv.Itoa(node.Distances[m.NUMANodes[i].ID]))
		}
		dir := nodePath(node.ID)
		t[dir+"distance"] = strings.Join(row, " ")
		t[dir+"meminfo"] = nodeMeminfo(node.ID, node.Memory)
		t.addPools(dir, m.PageSizes, node.Hugepages)
	}
	t[nodeDir+"online"] = m.NUMANodeIDs().String()
	t.addTotals(m)
}

func (t tree) addTotals(m *machine.Machine) {
	var memory int64
	var pools hugepage.Amounts
	for _, node := range m.NUMANodes {
		memory, pools = memory+node.Memory, pools.Plus(node.Hugepages)
	}
	t["proc/meminfo"] = meminfo(memory)
	t.addPools(machinePoolsDir, m.PageSizes, pools)
}

func (t tree) addPools(dir string, sizes []hugepage.Size, pools hugepage.Amounts) {
	for _, size := range sizes {
		t[poolPath(dir, size)+"nr_hugepages"] = strconv.FormatInt(pools[size]/int64(size), 10)
	}
}

func nodePath(id int) string { return fmt.Sprintf("%snode%d/", nodeDir, id) }

func poolPath(dir string, size hugepage.Size) string {
	return fmt.Sprintf("%shugepages/hugepages-%dkB/", dir, size>>10)
}

func meminfo(bytes int64) string { return fmt.Sprintf("MemTotal: %d kB", bytes>>10) }

func nodeMeminfo(id int, bytes int64) string { return fmt.Sprintf("Node %d %s", id, meminfo(bytes)) }
