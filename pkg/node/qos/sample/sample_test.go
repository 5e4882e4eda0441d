package sample

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/qos/policy"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

const pods = "sys/fs/cgroup/kubepods/pod"

// files holds the contents of a host's files by path.
type files map[string]string

func (f files) with(others ...files) files {
	all := maps.Clone(f)
	for _, other := range others {
		maps.Copy(all, other)
	}
	return all
}

func stall(seconds float64) string {
	return fmt.Sprintf("some avg10=1.00 avg60=1.00 avg300=1.00 total=%.0f\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=7\n", seconds*1e6)
}

// host returns the files of a machine with 8 CPUs that has been up for the given seconds. busy has the ticks, of 100
// in a second, for which each of its first CPUs was busy.
func host(seconds int, busy ...int) files {
	stat := "cpu  9 9 9 9 9 9 9 9 9 9\n"
	for cpu, ticks := range append(busy, make([]int, 8-len(busy))...) {
		stat += fmt.Sprintf("cpu%d %d 0 0 %d 0 0 0 0 %d 0\n", cpu, ticks, 100*seconds-ticks, ticks)
	}
	return files{"proc/stat": stat + "intr 1 2\n", "sys/fs/cgroup/cpu.pressure": stall(0)}
}

// app returns the cgroup files of a pod with one container, which has run and waited for the given seconds.
func app(uid string, ran, waited float64) files {
	return files{
		pods + uid + "/cgroup.events": "populated 1\n", pods + uid + "/cpu.stat": "usage_usec 0\n", pods + uid + "/memory.pressure": stall(0),
		pods + uid + "/app/cgroup.events": "populated 1\n",
		pods + uid + "/app/cpu.stat":      fmt.Sprintf("usage_usec %.0f\n", ran*1e6), pods + uid + "/app/cpu.pressure": stall(waited),
	}
}

func entry(uid string, holds grant.Resources) *roster.PodEntry {
	grants := grant.Set{{Claim: grant.ClaimRef{UID: uid}, Resources: holds}}
	return &roster.PodEntry{UID: uid, Path: "/kubepods/pod" + uid, Grants: grants, Holders: []roster.Holder{{Cgroup: "app", Grants: grants}}}
}

var (
	inWeb     = grant.Fraction{Device: "numa0-pool-web", MilliCPU: 500}
	inDB      = grant.Fraction{Device: "numa0-pool-db", MilliCPU: 500}
	web       = entry("web", grant.Resources{Fractions: []grant.Fraction{inWeb}})
	batch     = entry("batch", grant.Resources{Fractions: []grant.Fraction{{Device: "numa0-reclaimed", Reclaimed: true, MilliCPU: 1500}}})
	exclusive = entry("exclusive", grant.Resources{CPUs: mask.Of(3)})
)

// layout returns a machine with CPUs 0-3 on NUMA node 0. CPU 1 is the pool web, CPU 2 is the pool db, and a claim
// holds CPU 3.
func layout(entries ...*roster.PodEntry) Layout {
	placer := placement.NewPlacer(synthetic.Spec{Sockets: 2, Cores: 4}.Machine(), &offer.Offer{Ordinary: mask.Range(0, 7), Devices: []offer.Device{
		{Name: inWeb.Device, Tier: v1alpha1.TierShared, CPUs: mask.Of(1), MaxCPUs: 2},
		{Name: inDB.Device, Tier: v1alpha1.TierShared, CPUs: mask.Of(2), MaxCPUs: 2},
	}})
	return Layout{Placer: placer, Node: state.Inputs{Placer: placer, Held: mask.Of(3)}.NodeState(), Entries: entries}
}

func read(t *testing.T, s Layout, tree files, second int64) (*Reading, error) {
	t.Helper()
	root := t.TempDir()
	for path, text := range tree {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if text == "" {
			continue
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return Read(root, s, time.Unix(second, 0))
}

// measure returns the sample for one second, given the machine's files before and after that second.
func measure(t *testing.T, s Layout, before, after files) policy.Sample {
	t.Helper()
	first, err := read(t, s, before, 0)
	if err != nil {
		t.Fatal(err)
	}
	second, err := read(t, s, after, 1)
	if err != nil {
		t.Fatal(err)
	}
	sample, ok := second.Since(first)
	if !ok {
		t.Fatal("two readings make no sample")
	}
	return sample
}

func TestPoolUseAndPressure(t *testing.T) {
	tests := []struct {
		name          string
		layout        Layout
		after         files
		use, pressure float64
	}{
		{"a member fills it", layout(web), host(1, 0, 100).with(app("web", 1, 0.5)), 1, 0.5},
		{"reclaimed containers fill the rest", layout(web, batch), host(1, 100, 100, 100).with(app("web", 0.25, 0), app("batch", 2.75, 1)), 0.25, 0},
		{"interrupts fill the rest", layout(web), host(1, 0, 100).with(app("web", 0.75, 0)), 1, 0},
		{"no member", layout(), host(1, 0, 100), 0, 0},
		{"the member has ended", layout(web), host(1, 0, 100), 0, 0},
		{
			"a member's exclusive CPU", layout(entry("web", grant.Resources{CPUs: mask.Of(3), Fractions: []grant.Fraction{inWeb}}), batch),
			host(1, 100, 100, 100, 100).with(app("web", 1.25, 0), app("batch", 2.75, 0)), 0.25, 0,
		},
		{
			"a member of two pools", layout(entry("web", grant.Resources{Fractions: []grant.Fraction{inWeb, inDB}}), batch),
			host(1, 100, 100, 100).with(app("web", 1, 0), app("batch", 2, 0)), 0.5, 0,
		},
		{
			"a member that mostly meets its quota", layout(web),
			host(1, 0, 50).with(app("web", 0, 1), files{pods + "web/app/cpu.stat": "usage_usec 500000\nnr_periods 8\nnr_throttled 6\n"}), 0.5, 0.25,
		},
	}
	for _, test := range tests {
		want := policy.PoolLoad{Floor: 1, Size: 1, Max: 2, Use: test.use, Pressure: test.pressure}
		if got := measure(t, test.layout, host(0), test.after).Pools[inWeb.Device]; got != want {
			t.Errorf("%s: got %+v, want %+v", test.name, got, want)
		}
	}
}

func TestWhosePressureCountsAgainstReclaimedContainers(t *testing.T) {
	s := layout(web, batch, exclusive)
	s.Node.Agents = []string{"agent"}
	calm := app("web", 0, 0).with(app("batch", 0, 0), app("exclusive", 0, 0), app("plain", 0, 0), app("agent", 0, 0))
	tests := []struct {
		name  string
		after files
		want  [2]float64
	}{
		{"an ordinary pod's, on every NUMA node", app("plain", 0, 0.5), [2]float64{0.5, 0.5}},
		{"a pool member's, on its own", app("web", 0, 0.5), [2]float64{0.5, 0}},
		{name: "not that on exclusive CPUs", after: app("exclusive", 0, 0.5)},
		{name: "not a node agent's", after: app("agent", 0, 0.5)},
		{name: "not all the past of a pod seen for the first time", after: app("old", 900, 900)},
		{name: "not that of a pod at its limit", after: app("plain", 0, 0.5).with(files{pods + "plain/cpu.stat": "usage_usec 1\nnr_periods 10\nnr_throttled 10\n"})},
	}
	for _, test := range tests {
		got := measure(t, s, host(0).with(calm), host(1, 100, 100, 50, 100).with(calm, app("batch", 2, 1), test.after)).CPUs
		want := map[int]policy.CPUs{
			0: {Count: 3, Idle: 0.5, Reclaimed: 2, Claimed: 1.5, Pressure: test.want[0]},
			1: {Count: 4, Idle: 4, Pressure: test.want[1]},
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %+v, want %+v", test.name, got, want)
		}
	}
}

func TestMemoryPressureLeavesOutReclaimedPods(t *testing.T) {
	tree := host(0).with(app("plain", 0, 0), app("batch", 0, 0), files{
		pods + "batch/cpu.idle": "1\n", "proc/meminfo": "MemTotal: 128 kB\nMemAvailable: 25 kB\nHugetlb: 28 kB\n",
	})
	got := measure(t, layout(batch), tree, tree.with(files{pods + "plain/memory.pressure": stall(0.5), pods + "batch/memory.pressure": stall(1)}))
	if got.MemoryPressure != 0.5 || got.MemoryAvailable != 0.25 {
		t.Errorf("got %+v, want a pressure of 0.5 and 0.25 available", got)
	}
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	tests := []struct{ file, text, want string }{
		{"sys/fs/cgroup/cpu.pressure", "", "psi=1"},
		{"proc/stat", "", "proc/stat"},
		{"proc/stat", "intr 1\n", "lists no CPU"},
		{"proc/stat", "cpu0 1 2\n", "not a list of times"},
		{pods + "web/app/cpu.pressure", "", "app/cpu.pressure"},
		{pods + "web/app/cpu.pressure", "some\n", "total"},
		{pods + "web/app/cpu.stat", "usage_usec many\n", "usage_usec"},
	}
	for _, test := range tests {
		_, err := read(t, layout(web), host(0).with(app("web", 0, 0), files{test.file: test.text}), 0)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %q in %s: got %v, want an error with %q", test.text, test.file, err, test.want)
		}
	}
}
