package integration

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestClaimHoldsItsResourcesFromPrepareToUnprepare(t *testing.T) {
	t.Parallel()
	for _, cgroupDriver := range []fakenode.CgroupDriver{fakenode.Systemd, fakenode.Cgroupfs} {
		t.Run(string(cgroupDriver), func(t *testing.T) {
			t.Parallel()
			n := newNode(t, shared, fakenode.Options{CgroupDriver: cgroupDriver}).up()
			neighbour := n.runOrdinary("neighbour")
			equal(t, "the neighbour's first CPUs", neighbour.FirstCPUs, allCPUs)

			database, app := n.runHolder("database", amounts{"cpu": "4", "memory": "1Gi", "hugepages2Mi": "64Mi"})
			held := app.FirstCPUs
			equal(t, "number of CPUs", held.Len(), 4)
			equal(t, "the CPUs with their siblings", n.coresOf(held), held)
			equal(t, "number of NUMA nodes", app.FirstMems.Len(), 1)
			equal(t, "CPUs on other NUMA nodes than the memory", held.Minus(n.cpusOf(app.FirstMems.First())), mask.Set{})
			must(t, has(app, files{"memory.max": fmt.Sprint(1 << 30)})())
			must(t, runsOn(neighbour, allCPUs.Minus(held))())
			equal(t, "a later pod's first CPUs", n.runOrdinary("later").FirstCPUs, allCPUs.Minus(held))

			n.end(database)
			eventually(t, runsOn(neighbour, allCPUs))
			if left := n.traces(database.Claims["database"]); len(left) > 0 {
				t.Errorf("the claim left %q behind", left)
			}
		})
	}
}

func TestContainerLearnsItsPlacement(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	p, app := n.runHolder("app", amounts{"cpu": "2", "memory": "1Gi"})

	equal(t, "DRANUMA_CPUS", app.Env("DRANUMA_CPUS"), app.FirstCPUs.String())
	equal(t, "DRANUMA_MEMS", app.Env("DRANUMA_MEMS"), app.FirstMems.String())
	equal(t, "DRA_CPUSET_<uid>", app.Env("DRA_CPUSET_"+string(p.Claims["app"].UID)), app.FirstCPUs.String())
	i := slices.IndexFunc(app.Spec.Mounts, func(m oci.Mount) bool { return strings.HasSuffix(m.Destination, "metadata.json") })
	if i < 0 {
		t.Fatalf("no device metadata among the mounts %+v", app.Spec.Mounts)
	}
	metadata, err := os.ReadFile(app.Spec.Mounts[i].Source)
	must(t, err)
	mentions(t, string(metadata), `"`+app.FirstCPUs.String()+`"`)
}

func TestOrdinaryPodsKeepCPUsWhenEveryPublishedOneIsClaimed(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	neighbour := n.runOrdinary("neighbour")
	_, large := n.runHolder("large", amounts{"cpu": "8"})
	_, small := n.runHolder("small", amounts{"cpu": "6"})

	disjoint(t, "the two claims", large.FirstCPUs, small.FirstCPUs)
	rest := allCPUs.Minus(large.FirstCPUs).Minus(small.FirstCPUs)
	equal(t, "the unclaimed CPUs", rest, n.coresOf(mask.Of(0)))
	must(t, runsOn(neighbour, rest)())
	must(t, runsOn(large, large.FirstCPUs)())
	equal(t, "a later pod's first CPUs", n.runOrdinary("later").FirstCPUs, rest)
}

func TestPodsThatStartAtOnceShareNoCPU(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	const holders = 12
	var names []string
	for i := range holders {
		holder, ordinary := fmt.Sprint("holder-", i), fmt.Sprint("ordinary-", i)
		n.createClaim(holder, request("main", amounts{"cpu": "1"}))
		n.createPod(pod(holder, container("app", holder)))
		n.createPod(pod(ordinary, container("app")))
		names = append(names, holder, ordinary)
	}
	bound := make([]*corev1.Pod, len(names))
	for i, name := range names {
		bound[i] = n.awaitScheduler(name, corev1.ConditionTrue)
	}

	apps := make([]*fakenode.Container, len(bound))
	var starts errgroup.Group
	for i, object := range bound {
		starts.Go(func() error {
			p, err := n.Kubelet.Admit(t.Context(), object)
			if err == nil {
				apps[i], err = p.Start(t.Context(), "app")
			}
			return err
		})
	}
	must(t, starts.Wait())

	var held mask.Set
	for pair := range slices.Chunk(apps, 2) {
		equal(t, "a holder's number of CPUs", pair[0].FirstCPUs.Len(), 1)
		held = held.Union(pair[0].FirstCPUs)
	}
	equal(t, "number of held CPUs", held.Len(), holders)
	for pair := range slices.Chunk(apps, 2) {
		must(t, runsOn(pair[0], pair[0].FirstCPUs)())
		must(t, runsOn(pair[1], allCPUs.Minus(held))())
	}
}

func TestClaimThatFitsNoNUMANodeWaitsForRoom(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	first, firstApp := n.runHolder("first", amounts{"cpu": "7"})
	n.createClaim("second", request("main", amounts{"cpu": "7"}))
	n.createPod(pod("second", container("app", "second")))
	n.awaitScheduler("second", corev1.ConditionFalse)

	n.end(first)
	secondApp := n.start(n.admit(n.awaitScheduler("second", corev1.ConditionTrue)), "app")
	equal(t, "the second claim's CPUs", secondApp.FirstCPUs, firstApp.FirstCPUs)
}

func TestFirstAvailableClaimSpansNUMANodes(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("wide", resourceapi.DeviceRequest{Name: "main", FirstAvailable: []resourceapi.DeviceSubRequest{
		subrequest("one", 1, amounts{"cpu": "12", "memory": "2Gi"}),
		subrequest("two", 2, amounts{"cpu": "6", "memory": "1Gi"}),
	}})
	_, app := n.run(pod("wide", container("app", "wide/main")))

	for numaNode := range 2 {
		equal(t, fmt.Sprint("CPUs on NUMA node ", numaNode), app.FirstCPUs.Intersect(n.cpusOf(numaNode)).Len(), 6)
	}
	equal(t, "NUMA nodes", app.FirstMems, mask.Of(0, 1))
	must(t, has(app, files{"memory.max": fmt.Sprint(2 << 30)})())
}

func TestUnprepareWaitsForTheClaimsContainers(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	neighbour := n.runOrdinary("neighbour")
	p, app := n.runHolder("busy", amounts{"cpu": "2"})

	refused(t, n.Kubelet.Unprepare(t.Context(), p.Claims["busy"]), "still runs")
	must(t, runsOn(neighbour, allCPUs.Minus(app.FirstCPUs))())

	must(t, p.Exit(t.Context(), "app"))
	must(t, n.Kubelet.Unprepare(t.Context(), p.Claims["busy"]))
	eventually(t, runsOn(neighbour, allCPUs))
}
