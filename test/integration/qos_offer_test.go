package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/inventory"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// frontPool has CPUs 7 and 15 of twoCaches, and grants 3.
const frontPool = "pools: [{name: front, cpusPerNUMANode: 2, maxCPUsPerNUMANode: 2, overcommit: 1.5}]"

// installClasses adds the classes that the chart would make of a config's fields.
func installClasses(t *testing.T, fields string) {
	t.Helper()
	cfg, err := config.DecodeNode([]byte(nodeConfig(fields)))
	must(t, err)
	for _, class := range deviceclass.ForConfigs(cfg) {
		if _, err := shared.Client.ResourceV1().DeviceClasses().Create(t.Context(), class, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			must(t, err)
		}
	}
}

// cpusOfClass is a claim for the class whose name starts with prefix.
func cpusOfClass(prefix, cpus string) resourceapi.DeviceClaim {
	r := request("main", amounts{"cpu": cpus})
	r.Exactly.DeviceClassName = prefix + "." + driver
	return claimOf(r)
}

func (n *node) staysPending(name string, devices resourceapi.DeviceClaim) {
	n.t.Helper()
	n.createClaimFor(name, devices)
	n.createPod(pod(name, container("app", name)))
	n.awaitScheduler(name, corev1.ConditionFalse)
}

func TestPoolGrantsFractionsUpToItsOvercommit(t *testing.T) {
	t.Parallel()
	installClasses(t, frontPool)
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches, Config: nodeConfig(frontPool)}).up()
	for i, cpus := range []string{"250m", "1500m", "1250m"} {
		_, app := n.runClaim(fmt.Sprint("share", i), cpusOfClass("front.pool", cpus))
		equal(t, "CPUs", app.FirstCPUs, mask.Of(7, 15))
	}
	n.staysPending("excess", cpusOfClass("front.pool", "1m"))
}

func TestRolesKeepClassesApart(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	const roles = "roles: [{name: compute, numaNodes: 0}, {name: storage, numaNodes: 1}]"
	installClasses(t, roles)
	n := newNode(t, shared, fakenode.Options{Config: nodeConfig(roles)}).up()
	_, storage := n.runClaim("storage", cpusOfClass("storage.role", "2"))
	_, compute := n.runClaim("compute", cpusOfClass("compute.role", "6"))
	disjoint(t, "storage and NUMA node 0", storage.FirstCPUs, n.cpusOf(0))
	disjoint(t, "compute and NUMA node 1", compute.FirstCPUs, n.cpusOf(1))
	n.staysPending("more", cpusOfClass("compute.role", "1"))
}

func TestPoolComesAndGoesBesideARunningClaim(t *testing.T) {
	t.Parallel()
	installClasses(t, frontPool)
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches}).up()
	_, holder := n.runHolder("holder", amounts{"cpu": "4"})

	// A withdrawn device would not return while its claim runs.
	n.configure(frontPool)
	n.awaitOffer("cpu", 3, v1alpha1.TierShared)
	equal(t, "exclusive CPUs", n.offered("cpu", v1alpha1.TierDedicated), 12)
	n.awaitNoNodeWarning(v1alpha1.ReasonChangePending)
	n.createClaimFor("late", cpusOfClass("front.pool", "500m"))
	promised := n.schedule(pod("late", container("app", "late")))

	n.Daemon.Kill()
	n.configure("")
	n.up().awaitNodeWarning(v1alpha1.ReasonChangePending, "numa0-pool-front takes no new claims")
	n.crash()
	settle()
	equal(t, "CPUs on offer", n.offered("cpu"), 12)
	late := n.admit(promised)
	equal(t, "CPUs of the claim on the removed pool", n.start(late, "app").FirstCPUs, mask.Of(7, 15))

	n.end(late)
	n.awaitOffer("cpu", 14, v1alpha1.TierDedicated)
	must(t, runsOn(holder, holder.FirstCPUs)())
}

// claimLists counts the requests that list all claims.
type claimLists struct {
	http.RoundTripper
	count *atomic.Int64
}

func (c claimLists) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.URL.Path, "/v1/resourceclaims") {
		c.count.Add(1)
	}
	return c.RoundTripper.RoundTrip(r)
}

// This runs the inventory alone, since the daemon changes headroom once a minute.
func TestChangingHeadroomCostsNothingAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Machine: twoCaches, Config: nodeConfig("reclaimed: true")})
	var lists atomic.Int64
	counted := rest.CopyConfig(shared.Config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper { return claimLists{next, &lists} })
	client, stateFile := kubernetes.NewForConfigOrDie(counted), filepath.Join(t.TempDir(), "offer.json")
	records, _, err := ledger.Open(t.TempDir())
	must(t, err)
	inv, err := inventory.New(t.Context(), inventory.Options{
		NodeName: n.Name, HostRoot: n.Paths.Root, ConfigFile: n.Paths.Config, StateFile: stateFile, Period: 50 * time.Millisecond, SettleTime: settleTime,
		REST: counted, Client: client, Ledger: records, Reporter: status.New(n.Name, client, &record.FakeRecorder{}, metrics.New()),
	})
	must(t, err)
	store := state.Restore(roster.At(t.TempDir()), records, inv.FirstPlacer(), true)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- inv.Run(ctx, store) }()
	defer func() { stop(); must(t, <-ended) }()

	n.awaitOffer("cpu", 14)
	must(t, os.Remove(stateFile))
	for _, cpus := range []int64{5, 0, 3} {
		must(t, store.SetAdjustment(state.Adjustment{Headroom: map[int]int64{0: 1000 * cpus}}))
		n.awaitOffer("cpu", cpus, v1alpha1.TierReclaimed)
		equal(t, "devices", len(n.devices()), 1+min(int(cpus), 1))
	}
	settle()
	_, err = os.Stat(stateFile)
	equal(t, "the offer was stored again", err == nil, false)
	equal(t, "lists of claims", lists.Load(), 0)

	// The headroom changes at every look that the inventory takes.
	var drifting sync.WaitGroup
	defer func() { stop(); drifting.Wait() }()
	drifting.Go(func() {
		for milliCPU := int64(3000); ctx.Err() == nil; milliCPU++ {
			if err := store.SetAdjustment(state.Adjustment{Headroom: map[int]int64{0: milliCPU}}); err != nil {
				t.Error(err)
			}
			time.Sleep(20 * time.Millisecond)
		}
	})
	n.configure("reclaimed: true\n" + frontPool)
	n.awaitOffer("cpu", 3, v1alpha1.TierShared)
	equal(t, "the pool took a list of claims", lists.Load() > 0, true)
}
