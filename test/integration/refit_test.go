package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	oci "github.com/opencontainers/runtime-spec/specs-go"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// recorded returns the ledger's record of a claim, or nil.
func (n *node) recorded(claimName string) *placement.Record {
	n.t.Helper()
	records, _, err := ledger.Read(n.Paths.Ledger())
	must(n.t, err)
	if i := slices.IndexFunc(records, func(r *placement.Record) bool { return r.Name == claimName }); i >= 0 {
		return records[i]
	}
	return nil
}

func TestRecoveredRecordsAreWholeBeforeTheKubeletIsServed(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches, DaemonArgs: []string{"--network-aware"}}).up()
	n.runMember("redis", "2", "redis", "cart")
	n.runMember("cart", "2", "cart", "redis")
	claim := claimOf(request("main", amounts{"cpu": "1"}))
	claim.Config = []resourceapi.DeviceClaimConfiguration{claimConfig(`"group": "loud", "awayFrom": ["quiet"]`)}
	n.runClaim("odd", claim)
	_, robbed := n.runHolder("robbed", amounts{"cpu": "2"})
	before := map[string]*placement.Record{}
	for _, name := range []string{"redis", "cart", "odd", "robbed"} {
		before[name] = n.recorded(name)
	}
	// A recovered claim counts the peers that came after it too.
	before["redis"].Shares[0].Peers = &v1alpha1.PeerStatus{Claims: 1, SharingCache: 1, Met: true}

	n.Daemon.Kill()
	must(t, os.RemoveAll(n.Paths.Ledger()))
	n.hostPartition(robbed.FirstCPUs.String())
	n.up()

	for name, want := range before {
		got := n.recorded(name)
		want.PreparedAt = got.PreparedAt
		if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b mask.Set) bool { return a == b })); diff != "" {
			t.Errorf("the record of %s (-before +after):\n%s", name, diff)
		}
	}
}

func TestDeviceMetadataFollowsANewAllocationWithoutAPrepare(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	old, before := n.runHolder("shared", amounts{"cpu": "4"})
	n.deletePod("shared")
	n.awaitDeallocation("shared")
	n.allocate("rival", amounts{"cpu": "4"})
	successor := n.admit(n.schedule(pod("successor", container("app", "shared"))))
	must(t, old.Terminate(t.Context()))
	n.crash()
	n.awaitReport("shared", "main", func(r report) bool { return r.CPUs != before.FirstCPUs.String() })

	var app *fakenode.Container
	eventually(t, func() (err error) {
		app, err = successor.Start(t.Context(), "app")
		return err
	})
	equal(t, "the successor is on NUMA node 1", n.cpusOf(1).Contains(app.FirstCPUs), true)
	i := slices.IndexFunc(app.Spec.Mounts, func(m oci.Mount) bool { return strings.HasSuffix(m.Destination, "metadata.json") })
	mentions(t, string(n.read(app.Spec.Mounts[i].Source)), `"`+app.FirstCPUs.String()+`"`, `"numa1"`)
}

func TestNewPodOfAPreparedClaimGetsItsNewAllocation(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	old, _ := n.runHolder("shared", amounts{"cpu": "4"})
	n.awaitReport("shared", "main", func(r report) bool { return r.EffectiveCPUs != "" })
	// The daemon reads a claim a second after its prepare. Once that has passed and the status shows the container's end,
	// it has no reason of its own to read the claim again.
	time.Sleep(2 * time.Second)
	must(t, old.Exit(t.Context(), "app"))
	n.awaitReport("shared", "main", func(r report) bool { return r.EffectiveCPUs == "" })
	n.deletePod("shared")
	n.awaitDeallocation("shared")
	n.allocate("rival", amounts{"cpu": "4"})

	n.schedule(pod("successor", container("app", "shared")))
	equal(t, "the claim is on NUMA node 1", n.cpusOf(1).Contains(n.reportedCPUs("shared", "main")), true)
}

func TestClaimThatCannotMoveYetMovesLater(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	old, before := n.runHolder("shared", amounts{"cpu": "4"})
	blocker, _ := n.runHolder("blocker", amounts{"cpu": "6"})
	must(t, old.Exit(t.Context(), "app"))
	n.Daemon.Kill()
	for _, name := range []string{"shared", "blocker"} {
		n.deletePod(name)
		n.awaitDeallocation(name)
	}
	n.createClaim("rival", request("main", amounts{"cpu": "4"}))
	rival := n.schedule(pod("rival", container("app", "rival")))
	n.schedule(pod("successor", container("app", "shared")))

	// The blocker's container still runs on the CPUs that the claim needs.
	n.up()
	mentions(t, n.awaitEvent("shared", v1alpha1.ReasonAllocationChanged), "cannot be placed anew", "blocker")
	n.crash()
	if _, err := os.Stat(n.spec("shared")); !os.IsNotExist(err) {
		t.Errorf("a restart brought back the CDI spec of the earlier placement: %v", err)
	}
	equal(t, "the rival has the earlier CPUs", n.start(n.admit(rival), "app").FirstCPUs.Overlaps(before.FirstCPUs), true)

	must(t, blocker.Terminate(t.Context()))
	n.crash()
	equal(t, "the claim is on NUMA node 1", n.cpusOf(1).Contains(n.reportedCPUs("shared", "main")), true)
}

func TestDamagedCDISpecsAreSetAside(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, app := n.runHolder("app", amounts{"cpu": "2"})
	n.Daemon.Kill()
	orphan := filepath.Join(n.Paths.CDI, driver+"_claim_gone.json")
	must(t, os.WriteFile(orphan, truncate(n.read(n.spec("app"))), 0o600))
	for _, path := range n.contents(n.Paths.CDI) {
		n.rewrite(path, truncate)
	}
	bad := string(n.read(orphan))
	n.up()

	kept, _ := filepath.Glob(orphan + "*")
	if len(kept) != 1 || filepath.Ext(kept[0]) == ".json" || string(n.read(kept[0])) != bad {
		t.Fatalf("the damaged spec was not kept as it was, where the runtime ignores it: have %q", kept)
	}
	n.awaitNodeWarning(v1alpha1.ReasonRecovered, kept[0])
	eventually(t, n.healthy)
	must(t, p.Exit(t.Context(), "app"))
	eventually(t, func() error {
		again, err := p.Start(t.Context(), "app")
		if err == nil {
			equal(t, "CPUs after a restart", again.FirstCPUs, app.FirstCPUs)
		}
		return err
	})

	n.crash()
	n.awaitNoNodeWarning(v1alpha1.ReasonRecovered)
}
