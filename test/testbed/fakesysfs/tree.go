package synthetic

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/topology"
)

const (
	cpuDir          = "sys/devices/system/cpu/"
	nodeDir         = "sys/devices/system/node/"
	machinePoolsDir = "sys/kernel/mm/"
)

// WriteTo writes the machine's sys/ and proc/ under dir, which then serves as a
// host root.
//
// A pool's free_hugepages is a link to its nr_hugepages, so that all pages are
// free, whoever resizes the pool, until [SetFreeHugepages] says otherwise.
func (s Spec) WriteTo(dir string) error {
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

// cpuFiles returns the files that depend on which CPUs are online, but for the
// list of them.
func cpuFiles(s Spec) tree {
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

func (t tree) addMemory(m *topology.Machine) {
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

func (t tree) addTotals(m *topology.Machine) {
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
