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
	cpuDir  = "sys/devices/system/cpu/"
	nodeDir = "sys/devices/system/node/"
)

// WriteTo writes the machine's sys/ and proc/ under dir, which then serves as a
// host root.
func (s Spec) WriteTo(dir string) error {
	if err := s.Validate(); err != nil {
		return err
	}
	m, files := s.Machine(), tree{}
	files.addCPUs(m)
	files.addNUMANodes(m)
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// tree holds the text of files by their path.
type tree map[string]string

func (t tree) addCPUs(m *topology.Machine) {
	t[cpuDir+"online"] = m.CPUs.String()
	t[cpuDir+"isolated"] = m.Isolated.String()
	for _, core := range m.Cores {
		t.addToEach(core, "topology/thread_siblings_list", core.String())
	}
	for _, cache := range m.L3Caches {
		t.addToEach(cache, "cache/index3/level", "3")
		t.addToEach(cache, "cache/index3/shared_cpu_list", cache.String())
	}
	for _, socket := range m.Sockets {
		t.addToEach(socket.CPUs, "topology/physical_package_id", strconv.Itoa(socket.ID))
	}
}

func (t tree) addToEach(cpus mask.Set, name, text string) {
	for cpu := range cpus.All() {
		t[fmt.Sprintf("%scpu%d/%s", cpuDir, cpu, name)] = text
	}
}

func (t tree) addNUMANodes(m *topology.Machine) {
	var memory int64
	var pools hugepage.Amounts
	for _, node := range m.NUMANodes {
		var row []string
		for _, other := range m.NUMANodes {
			row = append(row, strconv.Itoa(node.Distances[other.ID]))
		}
		dir := fmt.Sprintf("%snode%d/", nodeDir, node.ID)
		t[dir+"cpulist"] = node.CPUs.String()
		t[dir+"distance"] = strings.Join(row, " ")
		t[dir+"meminfo"] = fmt.Sprintf("Node %d MemTotal: %d kB", node.ID, node.Memory>>10)
		t.addHugepages(dir, node.Hugepages)
		memory, pools = memory+node.Memory, pools.Plus(node.Hugepages)
	}
	t[nodeDir+"online"] = mask.Range(0, len(m.NUMANodes)-1).String()
	t["proc/meminfo"] = fmt.Sprintf("MemTotal: %d kB", memory>>10)
	t.addHugepages("sys/kernel/mm/", pools)
}

func (t tree) addHugepages(dir string, pools hugepage.Amounts) {
	for size, bytes := range pools {
		pool := fmt.Sprintf("%shugepages/hugepages-%dkB/", dir, size>>10)
		pages := strconv.FormatInt(bytes/int64(size), 10)
		t[pool+"nr_hugepages"], t[pool+"free_hugepages"] = pages, pages
	}
}
