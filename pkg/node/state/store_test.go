package state

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

const web = "numa0-pool-web"

var (
	// On NUMA node 0, CPU 0 is reserved, 1 is the floor of a pool, and 2-3 are for claims.
	placer = placement.NewPlacer(synthetic.Spec{Sockets: 2, Cores: 4}.Machine(), &offer.Offer{
		Ordinary: mask.Range(0, 7), Reserved: mask.Of(0), NodeAgents: []v1alpha1.NodeAgent{{Namespace: "kube-system"}},
		Devices: []offer.Device{
			{Name: "numa0", Tier: v1alpha1.TierDedicated, CPUs: mask.Of(2, 3)},
			{Name: web, Tier: v1alpha1.TierShared, CPUs: mask.Of(1), MaxCPUs: 3},
		},
	})
	busy = Adjustment{
		Borrowed: map[string]mask.Set{web: mask.Of(2, 3)}, Headroom: map[int]int64{1: 2500},
		Rations: map[int]int64{0: 0},
	}
)

// files are the directories that outlast a daemon.
type files struct{ run, ledger string }

func newFiles(t *testing.T) files { return files{run: t.TempDir(), ledger: t.TempDir()} }

// start returns the store of a daemon that has just started.
func (f files) start(t *testing.T) *Store {
	t.Helper()
	records, _, err := ledger.Open(f.ledger)
	must(t, err)
	return Restore(roster.At(f.run), records, placer, true)
}

func (f files) stored(t *testing.T) desired.NodeState {
	t.Helper()
	node, err := roster.At(f.run).NodeState()
	must(t, err)
	return node
}

func hold(t *testing.T, s *Store, cpus mask.Set) {
	t.Helper()
	_, err := s.ledger.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
		shares := []placement.Share{{CPUs: cpus}}
		return &placement.Record{UID: cpus.String(), Shares: shares}, nil
	})
	must(t, errors.Join(err, s.Commit()))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRestartRestoresTheWholeState(t *testing.T) {
	f := newFiles(t)
	first := f.start(t)
	first.AddSandbox("s1", Sandbox{PodUID: "agent", Namespace: "kube-system"})
	hold(t, first, mask.Of(2))
	must(t, first.SetAdjustment(busy))
	podMems, unclaimed := map[string]mask.Set{"a": mask.Of(1)}, map[string]hugepage.Amounts{"b": {hugepage.Size2Mi: 0}}
	must(t, first.SetProtection(Protection{PodMems: podMems, HasConfined: true, UnclaimedHugepages: unclaimed}))

	want := desired.NodeState{
		Online: mask.Range(0, 7), Unclaimed: mask.MustParse("0,4-7"), OrdinaryMems: mask.Of(0, 1), AllMems: mask.Of(0, 1),
		PodMems: podMems, UnclaimedHugepages: unclaimed,
		Pools:    map[string]desired.CPUPool{web: {Floor: mask.Of(1), CPUs: mask.Of(1, 3)}},
		Headroom: busy.Headroom, Rations: busy.Rations, Agents: []string{"agent"}, AgentCPUs: mask.Of(0),
	}
	if got := f.start(t).NodeState(); !got.Equal(want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRebootKeepsOnlyTheHeldCPUs(t *testing.T) {
	f := newFiles(t)
	first := f.start(t)
	hold(t, first, mask.Of(2))
	must(t, first.SetAdjustment(busy))

	f.run = t.TempDir()
	got := f.start(t).NodeState()
	if got.Unclaimed != mask.MustParse("0,3-7") || got.Pools[web].CPUs != mask.Of(1) || len(got.Rations) > 0 {
		t.Errorf("got %+v", got)
	}
	if entries, err := os.ReadDir(f.run); len(entries) > 0 || err != nil {
		t.Errorf("restoring wrote %v (error %v), and so marked an empty roster as complete", entries, err)
	}
}

func TestRestoredAgentsLastUntilTheRuntimeListsItsSandboxes(t *testing.T) {
	f := newFiles(t)
	must(t, roster.At(f.run).SetNodeState(desired.NodeState{Agents: []string{"old"}}))
	s := f.start(t)
	expect := func(want ...string) {
		t.Helper()
		if got := s.NodeState().Agents; !slices.Equal(got, want) {
			t.Errorf("got the agents %q, want %q", got, want)
		}
	}
	expect("old")
	s.SetSandboxes(map[string]Sandbox{"s1": {PodUID: "new", Namespace: "kube-system"}, "s2": {PodUID: "app"}})
	expect("new")
	s.RemoveSandbox("s1")
	expect()
}

func TestEachWatcherHearsOfChangesOnly(t *testing.T) {
	s := newFiles(t).start(t)
	watchers := []<-chan struct{}{s.Watch(), s.Watch()}
	for _, step := range []struct {
		name    string
		change  func() error
		signals int
	}{
		{"the first commit", s.Commit, 1},
		{"a commit of the same state", s.Commit, 0},
		{"a repair of a sound file", s.Repair, 0},
		{"two changes in a row", func() error { return errors.Join(s.SetAdjustment(busy), s.SetAdjustment(Adjustment{})) }, 1},
	} {
		must(t, step.change())
		for _, watcher := range watchers {
			if len(watcher) != step.signals {
				t.Fatalf("%s: got %d signals, want %d", step.name, len(watcher), step.signals)
			}
			for range step.signals {
				<-watcher
			}
		}
	}
}

func TestFailedWriteIsTriedAgain(t *testing.T) {
	f := newFiles(t)
	s := f.start(t)
	must(t, os.Remove(f.run))
	if err := s.SetAdjustment(busy); err == nil {
		t.Fatal("writing into a missing directory succeeded")
	}
	must(t, errors.Join(os.Mkdir(f.run, 0o700), s.Commit()))
	if got := f.stored(t).Pools[web].CPUs; got != mask.Range(1, 3) {
		t.Errorf("the pool has CPUs %s, want 1-3", got)
	}
}

func TestRepairReplacesADamagedFile(t *testing.T) {
	f := newFiles(t)
	s := f.start(t)
	must(t, errors.Join(s.Commit(), os.WriteFile(filepath.Join(f.run, "node.json"), []byte("{"), 0o600), s.Repair()))
	if got := f.stored(t); !got.Equal(s.NodeState()) {
		t.Errorf("got %+v", got)
	}
}
