package machine_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

const size = hugepage.Size2Mi

func TestFingerprintChangesWithWhatCanBeOffered(t *testing.T) {
	root := editedTree(t, "", nil)
	last, err := machine.Fingerprint(root)
	must(t, err)
	for _, step := range []struct {
		name    string
		do      func() error
		changes bool
	}{
		{"a CPU goes offline", func() error { return fakesysfs.SetCPUOnline(small, root, 5, false) }, true},
		{"it comes back", func() error { return fakesysfs.SetCPUOnline(small, root, 5, true) }, true},
		{"a pool grows", func() error { return fakesysfs.SetHugepages(root, 1, size, 33) }, true},
		{"an empty pool fills", func() error { return fakesysfs.SetHugepages(root, 0, hugepage.Size1Gi, 1) }, true},
		{"pages are used", func() error { return fakesysfs.SetFreeHugepages(root, 1, size, 3) }, false},
		{"memory shrinks", func() error { return fakesysfs.SetMemory(root, 0, 4<<30-1024) }, true},
		{"the files of a CPU are never read", func() error { return os.RemoveAll(filepath.Join(root, "sys/devices/system/cpu/cpu1")) }, false},
	} {
		must(t, step.do())
		next, err := machine.Fingerprint(root)
		must(t, err)
		if (next != last) != step.changes {
			t.Errorf("%s: the fingerprint went from %s to %s", step.name, last, next)
		}
		last = next
	}
}

func TestATreeFollowsItsCPUsOfflineAndBack(t *testing.T) {
	spec, root := synthetic.Spec{Sockets: 2, Cores: 2, Threads: 2, CoresPerL3: 1, EfficiencyCores: 1, Isolated: mask.Of(4)}, t.TempDir()
	must(t, fakesysfs.Write(spec, root))
	want := spec
	for _, cpu := range []int{0, 4, 9, 0, 9, 4} {
		online := want.Offline.Has(cpu)
		must(t, fakesysfs.SetCPUOnline(spec, root, cpu, online))
		want.Offline = want.Offline.Union(mask.Of(cpu)).Minus(want.Offline.Intersect(mask.Of(cpu)))
		got, err := machine.Read(root)
		must(t, err)
		if diff := cmp.Diff(want.Machine(), got, setsByList); diff != "" {
			t.Fatalf("with %q offline (-want +got):\n%s", want.Offline, diff)
		}
	}
}

func TestCachesWithoutIDsKeepTheirNumbers(t *testing.T) {
	for name, offline := range map[string]string{
		"nothing":                         "",
		"the lowest CPU of a cache":       "2",
		"the first threads of a cache":    "2-3",
		"a whole cache":                   "2-3,10-11",
		"the first cache and another CPU": "0-1,8-9,5",
		"a whole socket":                  "0-3,8-11",
	} {
		spec, root := synthetic.Spec{Sockets: 2, Cores: 4, Threads: 2, CoresPerL3: 2, Offline: mask.MustParse(offline)}, t.TempDir()
		must(t, fakesysfs.Write(spec, root))
		paths, err := filepath.Glob(filepath.Join(root, "sys/devices/system/cpu/cpu*/cache/index3/id"))
		must(t, err)
		for _, path := range paths {
			must(t, os.Remove(path))
		}
		m, err := machine.Read(root)
		must(t, err)
		if want := spec.Machine().L3CacheIDs; len(paths) == 0 || !slices.Equal(m.L3CacheIDs, want) {
			t.Errorf("with %s offline, the ids are %v, want %v", name, m.L3CacheIDs, want)
		}
	}
}

func TestHugepagePools(t *testing.T) {
	check := func(root string, node int, wantFree, wantTotal int64) {
		t.Helper()
		if free, total, err := machine.FreeHugepages(root, node, size); err != nil || free != wantFree || total != wantTotal {
			t.Errorf("node %d has %d of %d free, %v; want %d of %d", node, free, total, err, wantFree, wantTotal)
		}
	}
	root := editedTree(t, "", nil)
	must(t, fakesysfs.SetHugepages(root, 1, size, 8))
	must(t, fakesysfs.SetFreeHugepages(root, 0, size, 5))
	check(root, 0, 5, 32)
	check(root, 1, 8, 8)
	if _, _, err := machine.FreeHugepages(root, 2, size); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("counting a pool that is not there gave %v", err)
	}

	withoutNUMA := editedTree(t, "node", nil)
	check(withoutNUMA, 0, 64, 64)
}

func TestReadTheLargestMachine(t *testing.T) {
	if testing.Short() {
		t.Skip("writes over 20,000 files")
	}
	spec, root := synthetic.Spec{Sockets: 16, Cores: 128, Threads: 2, CoresPerL3: 4, NUMANodesPerSocket: 16}, t.TempDir()
	must(t, fakesysfs.Write(spec, root))
	m, err := machine.Read(root)
	must(t, err)
	if m.CPUs.Len() != 4096 || len(m.NUMANodes) != 256 || !cmp.Equal(m, spec.Machine(), setsByList) {
		t.Errorf("read %d CPUs in %d NUMA nodes, or not those that were written", m.CPUs.Len(), len(m.NUMANodes))
	}
}
