package inventory

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

func TestOnlyATelltaleOrTimeCausesAScan(t *testing.T) {
	const period = time.Second
	for _, test := range []struct {
		name, file, content string
		after               time.Duration
		want                bool
	}{
		{name: "nothing changes", after: period},
		{name: "many periods pass", after: periodsPerScan * period, want: true},
		{name: "a CPU goes offline", file: "sys/devices/system/cpu/online", content: "0-2", after: period, want: true},
		{name: "a pool grows", file: "sys/devices/system/node/node0/hugepages/hugepages-2048kB/nr_hugepages", content: "9", after: period, want: true},
		{name: "the host withholds a CPU", file: "sys/fs/cgroup/kubepods/cpuset.cpus.effective", content: "0-2", after: period, want: true},
		{name: "it withholds a CPU of a holder's partition", file: "sys/fs/cgroup/kubepods/cpuset.cpus", content: "0-2", after: period, want: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			inv, start := &Inventory{HostRoot: t.TempDir(), Period: period}, time.Now()
			read := func(at time.Time) {
				var in inputs
				m, err := inv.readHost(&in, at)
				must(err)
				inv.target = target{inputs: in, machine: m}
			}
			must(fakesysfs.Write(synthetic.Spec{Cores: 4, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 4 << 20}}, inv.HostRoot))
			must(os.MkdirAll(filepath.Join(inv.HostRoot, "sys/fs/cgroup/kubepods"), 0o755))
			read(start) // The first scan finds the telltales, and the second reads them.
			read(start)

			if test.file != "" {
				must(os.WriteFile(filepath.Join(inv.HostRoot, test.file), []byte(test.content), 0o644))
			}
			if read(start.Add(test.after)); inv.scan.at.After(start) != test.want {
				t.Errorf("scanned is %t", !test.want)
			}
		})
	}
}
