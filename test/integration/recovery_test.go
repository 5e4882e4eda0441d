package integration

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// record returns the path of the ledger's record of a claim.
func (n *node) record(claimName string) string {
	n.t.Helper()
	return filepath.Join(n.Paths.Ledger(), string(n.claim(claimName).UID)+".json")
}

func (n *node) read(path string) []byte {
	n.t.Helper()
	data, err := os.ReadFile(path)
	must(n.t, err)
	return data
}

// rewrite edits a file, and returns its new content.
func (n *node) rewrite(path string, edit func([]byte) []byte) []byte {
	n.t.Helper()
	data := edit(n.read(path))
	must(n.t, os.WriteFile(path, data, 0o600))
	return data
}

// contents returns the paths of what is in some directories.
func (n *node) contents(dirs ...string) (paths []string) {
	n.t.Helper()
	for _, dir := range dirs {
		matches, err := filepath.Glob(filepath.Join(dir, "*"))
		must(n.t, err)
		paths = append(paths, matches...)
	}
	return paths
}

func (n *node) empty(dirs ...string) {
	n.t.Helper()
	for _, path := range n.contents(dirs...) {
		must(n.t, os.RemoveAll(path))
	}
}

func truncate(data []byte) []byte { return data[:len(data)/2] }

// flipCPU changes one bit of a record's first CPU, which leaves valid JSON.
func flipCPU(data []byte) []byte {
	const key = `"cpus":"`
	data[bytes.Index(data, []byte(key))+len(key)] ^= 1
	return data
}

// runAboveAGap runs the holder "app" on CPUs that a fresh placement would not choose.
func (n *node) runAboveAGap() (*fakenode.Pod, *fakenode.Container) {
	n.t.Helper()
	earlier, _ := n.runHolder("earlier", amounts{"cpu": "2"})
	p, app := n.runHolder("app", amounts{"cpu": "2", "memory": "1Gi", "hugepages2Mi": "64Mi"})
	n.end(earlier)
	return p, app
}

// stillHolds checks that the claim "app" has its CPUs, and has them alone, until it ends.
func (n *node) stillHolds(p *fakenode.Pod, app *fakenode.Container) {
	t, held := n.t, app.FirstCPUs
	t.Helper()
	must(t, runsOn(app, held)())
	ordinary := n.runOrdinary("ordinary")
	equal(t, "an ordinary pod's first CPUs", ordinary.FirstCPUs, allCPUs.Minus(held))
	refused(t, n.Kubelet.Unprepare(t.Context(), p.Claims["app"]), "still runs")

	_, large := n.runHolder("large", amounts{"cpu": "8"})
	_, small := n.runHolder("small", amounts{"cpu": "4"})
	rest := large.FirstCPUs.Union(small.FirstCPUs)
	disjoint(t, "the claim and all other offered CPUs", held, rest)
	equal(t, "the reported CPUs", n.reportedCPUs("app", "main"), held)

	must(t, p.Exit(t.Context(), "app"))
	// The device metadata and its CDI spec return in the background.
	var again *fakenode.Container
	eventually(t, func() (err error) {
		again, err = p.Start(t.Context(), "app")
		return err
	})
	if diff := cmp.Diff(app.Spec.Mounts, again.Spec.Mounts); diff != "" {
		t.Errorf("mounts (-before +after):\n%s", diff)
	}
	equal(t, "CPUs after a restart", again.FirstCPUs, held)
	equal(t, "NUMA nodes after a restart", again.FirstMems, app.FirstMems)
	must(t, has(again, hugetlb(64))())
	n.end(p)
	eventually(t, runsOn(ordinary, allCPUs.Minus(rest)))
}

func TestClaimIsRecoveredFromADamagedLedger(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	removeLedger := func(n *node) { must(n.t, os.RemoveAll(n.Paths.Ledger())) }
	for _, test := range []struct {
		name string
		edit func([]byte) []byte
		lose func(*node)
	}{
		{name: "truncated", edit: truncate},
		{name: "flipped bit", edit: flipCPU},
		{name: "missing record", lose: func(n *node) { must(n.t, os.Remove(n.record("app"))) }},
		{name: "missing directory", lose: removeLedger},
		{name: "only the roster is left", edit: truncate, lose: func(n *node) { n.empty(n.Paths.CDI) }},
		{name: "only the container is left", lose: func(n *node) { removeLedger(n); n.empty(n.Paths.CDI, n.Paths.Run) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t)
			p, app := n.runAboveAGap()
			n.Daemon.Kill()
			var bad []byte
			if test.edit != nil {
				bad = n.rewrite(n.record("app"), test.edit)
			}
			if test.lose != nil {
				test.lose(n)
			}
			n.up()

			n.awaitNodeWarning(v1alpha1.ReasonRecovered, n.Name+"/app was recovered")
			mentions(t, n.awaitWarning("app", v1alpha1.ReasonRecovered), "rebuilt")
			record := n.record("app")
			n.stillHolds(p, app)
			if bad != nil {
				kept, _ := filepath.Glob(record + ".damaged-*")
				if len(kept) != 1 || !bytes.Equal(n.read(kept[0]), bad) {
					t.Fatalf("the damaged record was not kept as it was: have %q", kept)
				}
				n.awaitNodeWarning(v1alpha1.ReasonRecovered, kept[0])
			}
		})
	}
}

func TestClaimWithNoContainerIsRecoveredFromItsCDISpec(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("app", request("main", amounts{"cpu": "2"}))
	p := n.admit(n.schedule(pod("app", container("app", "app"))))
	held := n.reportedCPUs("app", "main")
	n.Daemon.Kill()
	n.rewrite(n.record("app"), truncate)
	n.up()

	_, rival := n.runHolder("rival", amounts{"cpu": "2"})
	disjoint(t, "the new claim and the recovered one", rival.FirstCPUs, held)
	equal(t, "CPUs", n.start(p, "app").FirstCPUs, held)
}

func TestEmptiedRunDirectoryIsRebuiltFromTheContainers(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := newNode(t, shared, fakenode.Options{DaemonArgs: []string{"--reconcile-period=200ms"}}).up()
	p, app := n.runAboveAGap()

	// In one step, so that the daemon cannot write into a directory half removed.
	must(t, errors.Join(os.Rename(n.Paths.Run, n.Paths.Run+".gone"), os.Mkdir(n.Paths.Run, 0o755)))
	refused(t, n.awaitExit(), "exit status")
	mentions(t, n.Daemon.Tail(), "the run directory was emptied")
	n.up().stillHolds(p, app)
}

func TestNewerLedgerIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	_, app := n.runHolder("app", amounts{"cpu": "2"})
	n.runHolder("damaged", amounts{"cpu": "2"})
	n.Daemon.Stop()
	hook := filepath.Join(n.Paths.Plugin(), "bin", "dranuma-hook")
	want := map[string][]byte{
		n.record("app"):     n.rewrite(n.record("app"), func([]byte) []byte { return []byte(`{"version":2,"checksum":"sha3:00","claim":{}}`) }),
		n.record("damaged"): n.rewrite(n.record("damaged"), truncate),
		hook:                n.rewrite(hook, func([]byte) []byte { return []byte("the newer release's hook") }),
	}

	mentions(t, n.lastWords(), "version 2", "install that release again")
	for path, content := range want {
		equal(t, path, string(n.read(path)), string(content))
	}
	equal(t, "files in the ledger", len(n.contents(n.Paths.Ledger())), 2)
	must(t, runsOn(app, app.FirstCPUs)())
}

func TestPodWhoseRosterEntryIsUnreadableCanStillEnd(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	neighbour := n.runOrdinary("neighbour")
	p, _ := n.runHolder("app", amounts{"cpu": "2"})
	must(t, os.WriteFile(filepath.Join(n.Paths.Run, "pods", string(p.Object.UID)+".json"), []byte("{"), 0o600))

	refused(t, n.Kubelet.Unprepare(t.Context(), p.Claims["app"]), "decode")
	n.end(p)
	eventually(t, runsOn(neighbour, allCPUs))
}
