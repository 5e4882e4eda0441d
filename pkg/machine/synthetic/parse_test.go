package synthetic

import (
	"reflect"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const everyKey = "sockets=2,cores=4,threads=2,efficiencyCores=1,coresPerL3=0,numaNodesPerSocket=2,memoryOnlyNodes=1," +
	"numaNodeIDs=0-3,250,memoryless=1,memory=1.5Ti,hugepages2Mi=1Gi,hugepages-1Gi=2Gi,isolated=2-3,10,offline=7"

func TestParse(t *testing.T) {
	for description, want := range map[string]Spec{
		example:                      {Sockets: 2, Cores: 96, Threads: 2, CoresPerL3: 8, Memory: 768 << 30},
		"Cores = 4 , THREADS=2,\r\n": {Cores: 4, Threads: 2},
		everyKey: {
			Sockets: 2, Cores: 4, Threads: 2, EfficiencyCores: 1, NoL3: true, NUMANodesPerSocket: 2, MemoryOnlyNodes: 1,
			NUMANodeIDs: mask.Of(0, 1, 2, 3, 250), Memoryless: mask.Of(1), Memory: 3 << 39,
			Hugepages: hugepage.Amounts{hugepage.Size2Mi: 1 << 30, hugepage.Size1Gi: 2 << 30},
			Isolated:  mask.Of(2, 3, 10), Offline: mask.Of(7),
		},
	} {
		if got, err := Parse(description); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", description, got, err)
		}
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for description, want := range map[string]string{
		"":                                 "the description is empty",
		"cores":                            `"cores" is not key=value`,
		"core=4":                           "core: unknown key; the keys are sockets, cores",
		"cores=4,Cores=2":                  "Cores is set twice",
		"cores=0":                          `cores: "0" is not a whole number from 1`,
		"cores=4,2":                        `"4,2" is not a whole number`,
		"memory=768GB":                     `memory: "768GB" is not an amount`,
		"memory=768":                       "with a unit",
		"hugepages2MB=1Gi":                 `"2MB" is not a page size`,
		"hugepages2Mi=512":                 "not a multiple of the page size",
		"memory=1Gi,hugepages1Gi=2Gi":      "1Gi of memory cannot hold 2Gi",
		"sockets=2,cores=2048,threads=2":   "8192 CPUs are more than the limit of 4096",
		"sockets=2,memoryOnlyNodes=255":    "257 NUMA nodes are more than the limit of 256",
		"cores=5,numaNodesPerSocket=2":     "do not divide",
		"cores=4,isolated=4":               "no CPU 4",
		"offline=0":                        "every CPU is offline",
		"memoryless=0":                     "every NUMA node is memoryless",
		"sockets=2,memoryless=2":           "no NUMA node 2",
		"sockets=2,numaNodeIDs=0,8,9":      "3 ids for 2 NUMA nodes",
		"hugepages2Mi=0,hugepages2048Ki=0": "set twice",
	} {
		if _, err := Parse(description); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want one with %q", description, err, want)
		}
	}
}

// FuzzParse checks that whatever is accepted makes a machine with each CPU in one
// NUMA node.
func FuzzParse(f *testing.F) {
	f.Add(example)
	f.Add(everyKey)
	f.Fuzz(func(t *testing.T, description string) {
		spec, err := Parse(description)
		if err != nil {
			return
		}
		m := spec.Machine()
		left := m.CPUs
		for _, node := range m.NUMANodes {
			if !left.Contains(node.CPUs) || node.Memory < 0 {
				t.Fatalf("NUMA node %d has CPUs %s and %d bytes", node.ID, node.CPUs, node.Memory)
			}
			left = left.Minus(node.CPUs)
		}
		if !left.IsZero() {
			t.Errorf("CPUs %s are in no NUMA node", left)
		}
	})
}
