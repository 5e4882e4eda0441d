package machine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// small has CPUs 0-1,4-5 in NUMA node 0, and 2-3,6-7 in node 1.
var small = synthetic.Spec{Sockets: 2, Cores: 2, Threads: 2, Memory: 8 << 30, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 64 << 20}}

func TestReadFindsWhatWasWritten(t *testing.T) {
	for name, spec := range map[string]synthetic.Spec{
		"one CPU":                   {},
		"two sockets":               small,
		"a cache over two nodes":    {Cores: 4, Threads: 4, NUMANodesPerSocket: 2},
		"uneven caches, isolcpus":   {Cores: 5, CoresPerL3: 2, Isolated: mask.Of(3, 4)},
		"hybrid":                    {Sockets: 2, Cores: 2, Threads: 2, EfficiencyCores: 4},
		"no L3, offline CPUs":       {Sockets: 2, Cores: 2, Threads: 2, NoL3: true, Offline: mask.Of(0, 3)},
		"sparse and odd NUMA nodes": {Sockets: 2, MemoryOnlyNodes: 2, NUMANodeIDs: mask.Of(0, 8, 250, 255), Memoryless: mask.Of(8)},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			must(t, fakesysfs.Write(spec, root))
			got, err := machine.Read(root)
			must(t, err)
			if diff := cmp.Diff(spec.Machine(), got, setsByList); diff != "" {
				t.Errorf("machine (-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadOddTrees(t *testing.T) {
	type hardware = *machine.Machine
	tests := []struct {
		name    string
		remove  string // a pattern under sys/devices/system
		write   map[string]string
		look    func(hardware) any
		want    string
		warns   bool
		wantErr string
	}{
		{
			name: "an offline sibling leaves its core", write: map[string]string{"cpu/online": "0-6"},
			look: func(m hardware) any { return []any{m.Cores, m.Offline} }, want: "[[0,4 1,5 2,6 3] 7]",
		}, {
			name: "caches are optional", remove: "cpu/cpu*/cache",
			look: func(m hardware) any { return m.L3Caches }, want: "[]",
		}, {
			name:  "core ids may repeat, and SMT control may say anything",
			write: map[string]string{"cpu/cpu0/topology/core_id": "0", "cpu/cpu1/topology/core_id": "0", "cpu/smt/control": "7"},
			look:  func(m hardware) any { return m.Cores }, want: "[0,4 1,5 2,6 3,7]",
		}, {
			name: "cache ids that repeat are replaced", write: map[string]string{"cpu/cpu0/cache/index3/id": "1"},
			look: func(m hardware) any { return m.L3CacheIDs }, want: "[0 1]",
		}, {
			name: "a hexadecimal mask stands in for a list", remove: "node/node1/cpulist", write: map[string]string{"node/node1/cpumap": "0,000000cc"},
			look: func(m hardware) any { return m.NUMANodes[1].CPUs }, want: "2-3,6-7",
		}, {
			name: "without siblings each CPU is a core", remove: "cpu/cpu*/topology", warns: true,
			look: func(m hardware) any { return len(m.Cores) }, want: "8",
		}, {
			name: "without NUMA the machine is one node", remove: "node", warns: true,
			look: func(m hardware) any { return m.NUMANodes }, want: "[{0 0-7 8589934592 map[2Mi:134217728] map[]}]",
		}, {
			name: "distances go by id", remove: "node/node1",
			write: map[string]string{"node/node250/cpulist": "2-3,6-7", "node/node250/meminfo": "Node 250 MemTotal: 0 kB"},
			look:  func(m hardware) any { return m.NUMANodes[0].Distances }, want: "map[0:10 250:21]",
		}, {
			name: "a CPU in two nodes stays in one", write: map[string]string{"node/node1/cpulist": "0-7"}, warns: true,
			look: func(m hardware) any { return m.NUMANodes[1].CPUs }, want: "2-3,6-7",
		}, {
			name: "surplus pages are not in the pool", write: map[string]string{"node/node0/hugepages/hugepages-2048kB/surplus_hugepages": "31"},
			look: func(m hardware) any { return m.NUMANodes[0].Hugepages }, want: "map[2Mi:2097152]",
		},
		{name: "a wrong root says what is needed", remove: "cpu", wantErr: "holds sys/ and proc/"},
		{name: "a garbled file is named", write: map[string]string{"node/node0/distance": "ten"}, wantErr: "node0/distance"},
		{name: "too high an id is refused", write: map[string]string{"node/node5000/cpulist": ""}, wantErr: "node5000"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m, err := machine.Read(editedTree(t, tt.remove, tt.write))
			if tt.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), tt.wantErr) {
					t.Fatalf("error = %v, want one with %q", err, tt.wantErr)
				}
				return
			}
			must(t, err)
			if got := fmt.Sprint(tt.look(m)); got != tt.want || (len(m.Warnings) > 0) != tt.warns {
				t.Errorf("got %s with warnings %q, want %s and warnings: %t", got, m.Warnings, tt.want, tt.warns)
			}
		})
	}
}

func editedTree(t *testing.T, remove string, write map[string]string) string {
	root := t.TempDir()
	must(t, fakesysfs.Write(small, root))
	system := filepath.Join(root, "sys/devices/system")
	if remove != "" {
		paths, err := filepath.Glob(filepath.Join(system, remove))
		must(t, err)
		for _, path := range paths {
			must(t, os.RemoveAll(path))
		}
	}
	for name, text := range write {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(system, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(system, name), []byte(text), 0o644))
	}
	return root
}

func TestPicture(t *testing.T) {
	const want = `Machine: 2 sockets, 2 NUMA nodes, 4 cores, 8 CPUs, 8Gi of memory

NUMA node 0: socket 0, CPUs 0-1,4-5
├─ memory     4Gi
├─ hugepages  64Mi in 32 × 2Mi
├─ distances  21 to node 1
└─ L3 cache   CPUs 0-1,4-5
              [0,4] [1,5]

NUMA node 1: socket 1, CPUs 2-3,6-7
├─ memory     4Gi
├─ hugepages  64Mi in 32 × 2Mi
├─ distances  21 to node 0
└─ L3 cache   CPUs 2-3,6-7
              [2,6] [3,7]
`
	if diff := cmp.Diff(want, small.Machine().Picture()); diff != "" {
		t.Errorf("picture (-want +got):\n%s", diff)
	}
}

func TestPictureOf768CPUsFitsATerminal(t *testing.T) {
	lines := strings.Split(synthetic.Spec{Sockets: 2, Cores: 192, Threads: 2, CoresPerL3: 16}.Machine().Picture(), "\n")
	if len(lines) > 140 {
		t.Errorf("the picture has %d lines", len(lines))
	}
	for _, line := range lines {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}
