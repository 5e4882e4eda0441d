package integration

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// The periods of the daemon's rounds. Without periodic rounds, what a test sees was done in response to an event.
const (
	noPeriodicRounds    = "--qos-period=24h"
	quickPeriodicRounds = "--qos-period=150ms"
)

// protectedNode returns a running node with two NUMA nodes, each of 4Gi with 128 pages of 2Mi.
func protectedNode(t *testing.T, config, period string) *node {
	t.Helper()
	machine := &synthetic.Spec{Sockets: 2, Cores: 4, Memory: 8 * gibibyte, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 256 * mebibyte}}
	return newNode(t, shared, fakenode.Options{Machine: machine, Config: nodeConfig(config), DaemonArgs: []string{period}}).up()
}

// asking gives a container limits of memory and hugepages, which are its requests too.
func asking(c corev1.Container, memory, hugepages string) corev1.Container {
	c = limited(c, "100m", memory)
	c.Resources.Limits["hugepages-2Mi"] = resource.MustParse(hugepages)
	return c
}

// takePages has a pod, or the host if it is nil, use the given number of the 128 pages of NUMA node 0.
func (n *node) takePages(p *fakenode.Pod, pages int64) {
	n.t.Helper()
	if p != nil {
		usePages(n.t, p.Cgroup, pages)
	}
	must(n.t, fakesysfs.SetFreeHugepages(n.Paths.Root, 0, hugepage.Size2Mi, 128-pages))
}

// usePages makes a cgroup show pages of NUMA node 0 as used.
func usePages(t *testing.T, cgroup fakenode.Cgroup, pages int64) {
	t.Helper()
	bytes := pages * 2 * mebibyte
	must(t, cgroup.Write("hugetlb.2MB.numa_stat", fmt.Sprintf("total=%d N0=%[1]d N1=0", bytes)))
	must(t, cgroup.Write("hugetlb.2MB.current", fmt.Sprint(bytes)))
}

func keptOn(p *fakenode.Pod, mems string) func() error {
	return has(p.Cgroup, files{"cpuset.mems": mems})
}

func TestOrdinaryPodIsKeptOffPromisedHugepagesBeforeItStarts(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "", noPeriodicRounds)
	n.runHolder("holder", amounts{"hugepages2Mi": "200Mi"})

	small := n.admit(n.schedule(pod("small", asking(container("app"), "64Mi", "56Mi"))))
	must(t, keptOn(small, "")())
	large := n.admit(n.schedule(pod("large", asking(container("app"), "64Mi", "256Mi"))))
	must(t, keptOn(large, "1")())
	// The large pod needs every page of NUMA node 1.
	must(t, keptOn(small, "0")())
	must(t, keptOn(n.admit(n.schedule(pod("plain", container("app")))), "0-1")())

	n.crash()
	must(t, n.healthy())
	must(t, errors.Join(keptOn(large, "1")(), keptOn(small, "0")()))
}

func TestPrepareReturnsOnceOrdinaryPodsHaveMoved(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		config    string
		neighbour corev1.Container
		claim     amounts
		want      string
	}{
		"hugepages":                        {"", asking(container("app"), "64Mi", "256Mi"), amounts{"hugepages2Mi": "200Mi"}, "1"},
		"memory":                           {"protectMemory: true", limited(container("app"), "1", "2Gi"), amounts{"memory": "3Gi"}, "1"},
		"memory, of a pod with hugepages":  {"protectMemory: true", asking(container("app"), "2Gi", "2Mi"), amounts{"memory": "3Gi"}, "1"},
		"memory, of a pod without limits":  {"protectMemory: true", container("app"), amounts{"memory": "3Gi"}, "1"},
		"but not for memory that is spare": {"protectMemory: true", limited(container("app"), "1", "2Gi"), amounts{"memory": "1Gi"}, ""},
		"nor without protectMemory":        {"", limited(container("app"), "1", "2Gi"), amounts{"memory": "3Gi"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := protectedNode(t, test.config, noPeriodicRounds)
			neighbour, _ := n.run(pod("neighbour", test.neighbour))
			must(t, n.prepare(n.allocate("holder", test.claim))[0].Err)
			must(t, keptOn(neighbour, test.want)())
		})
	}
}

func TestProtectedMemoryFollowsTheNode(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "protectMemory: true", quickPeriodicRounds)
	ordinary, _ := n.run(pod("ordinary", container("app")))
	p, holder := n.runHolder("holder", amounts{"cpu": "1", "memory": "1Gi"})
	must(t, keptOn(ordinary, "")())
	protected := files{"memory.low": fmt.Sprint(gibibyte)}
	must(t, errors.Join(has(holder, protected)(), has(p.Cgroup, protected)()))

	must(t, n.SetFreeMemory(0, 512*mebibyte))
	eventually(t, keptOn(ordinary, "1"))
	eventually(t, has(p.Cgroup.Parent(), protected))
	n.awaitNodeWarning(v1alpha1.ReasonMemoryProtected, "kept off", "NUMA node 0")
	mentions(t, n.awaitWarning("holder", v1alpha1.ReasonMemoryAtRisk), "512Mi of the 1Gi of memory", "outside pods use 3.2Gi")
	must(t, has(holder, files{"cpuset.mems": "0"})())

	n.configure("")
	eventually(t, keptOn(ordinary, "0-1"))
	eventually(t, has(p.Cgroup.Parent(), files{"memory.low": "0"}))
	n.awaitNoNodeWarning(v1alpha1.ReasonMemoryProtected)
	n.awaitReport("holder", "main", func(r report) bool { return !r.degraded() })
}

func TestPagesThatOthersUseAreNotOffered(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := protectedNode(t, "", quickPeriodicRounds)
	neighbour, _ := n.run(pod("neighbour", asking(container("app"), "64Mi", "256Mi")))
	n.takePages(neighbour, 128)
	n.awaitOffer("hugepages2Mi", 256*mebibyte)

	_, holder := n.runHolder("holder", amounts{"hugepages2Mi": "200Mi"})
	equal(t, "the claim's NUMA node", holder.FirstMems.String(), "1")
	must(t, keptOn(neighbour, "0")())

	n.end(neighbour)
	n.takePages(nil, 0)
	n.awaitOffer("hugepages2Mi", 512*mebibyte)
}

func TestClaimIsDegradedWhileItsPagesCanBeTaken(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "", quickPeriodicRounds)
	holder, _ := n.runHolder("holder", amounts{"hugepages2Mi": "200Mi"})
	isFine := func(r report) bool { return !r.degraded() }
	// The holder's own pages are no loss to it, even where the kernel does not say on which NUMA node they are.
	must(t, holder.Cgroup.Write("hugetlb.2MB.current", fmt.Sprint(200*mebibyte)))
	n.takePages(nil, 100)
	must(t, n.healthy())
	must(t, holder.Cgroup.Write("hugetlb.2MB.current", "0"))

	n.takePages(nil, 50)
	const counts = "44Mi of the 200Mi of hugepages-2Mi that claims hold on NUMA node 0"
	n.awaitWarning("holder", v1alpha1.ReasonHugepagesAtRisk)
	n.awaitMetric(`dranuma_degraded_claims\{reason="HugepagesAtRisk"\} 1`)
	n.awaitExplanation(0, "holder", counts, "processes outside pods use 100Mi")
	refused(t, n.healthy(), counts, "processes outside pods use 100Mi", "stop the processes")
	n.takePages(nil, 0)
	n.awaitReport("holder", "main", isFine)

	wide, _ := n.run(pod("wide", asking(container("app"), "64Mi", "300Mi")))
	n.awaitReport("holder", "main", func(r report) bool {
		return r.warns(v1alpha1.ReasonHugepagesAtRisk, "pod "+n.Name+"/wide uses 0 and may take 300Mi")
	})
	n.end(wide)
	n.awaitReport("holder", "main", isFine)
	n.awaitMetric(`dranuma_degraded_claims\{reason="HugepagesAtRisk"\} 0`)
}

func TestTwoPreparesCannotCountOnTheSamePages(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "", noPeriodicRounds)
	var claims []*resourceapi.ResourceClaim
	for i := range 8 {
		claims = append(claims, n.allocate(fmt.Sprint("claim", i), amounts{"hugepages2Mi": "32Mi"}))
	}
	n.takePages(nil, 128-2*16)

	errs := make([]error, len(claims))
	var preparing sync.WaitGroup
	for i, claim := range claims {
		preparing.Go(func() {
			answers, err := n.Kubelet.Prepare(t.Context(), claim)
			if errs[i] = err; err == nil {
				errs[i] = answers[0].Err
			}
		})
	}
	preparing.Wait()
	var prepared int
	for _, err := range errs {
		if err == nil {
			prepared++
		} else {
			refused(t, err, "32Mi of the 96Mi", "processes outside pods use 192Mi")
		}
	}
	equal(t, "prepared claims", prepared, 2)
}

func TestContainersThatShareHugepagesShareTheirLimit(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "", quickPeriodicRounds)
	n.createClaim("pair", request("main", amounts{"hugepages2Mi": "32Mi"}))
	member := func(name string) corev1.Container { return asking(container(name, "pair"), "64Mi", "32Mi") }
	p, _ := n.run(pod("pair", member("primary"), member("secondary"), asking(container("other"), "64Mi", "4Mi")))
	n.start(p, "secondary")
	other := n.start(p, "other")

	eventually(t, has(p.Cgroup, hugetlb(32+4)))
	eventually(t, has(other, hugetlb(4)))
}

func TestUntouchedClaimDoesNotHideThePagesOfItsSidecar(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "", quickPeriodicRounds)
	n.createClaim("app", request("main", amounts{"hugepages2Mi": "200Mi"}))
	p, _ := n.run(pod("app", asking(container("app", "app"), "64Mi", "200Mi"), asking(container("other"), "64Mi", "56Mi")))
	usePages(t, n.start(p, "other").Cgroup, 28)
	n.takePages(p, 28)
	n.awaitOffer("hugepages2Mi", (512-56)*mebibyte)
}

func TestClaimWaitsForPagesThatWereTakenDuringAReboot(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "", noPeriodicRounds)
	claim := n.allocate("app", amounts{"hugepages2Mi": "200Mi"})
	must(t, n.prepare(claim)[0].Err)
	n.Daemon.Kill()
	n.empty(n.Paths.Run, n.Paths.CDI)
	early, _ := n.run(pod("early", asking(container("app"), "64Mi", "256Mi")))
	n.takePages(early, 100)
	n.up()

	refused(t, n.prepare(claim)[0].Err, "may be missing", "/early uses 200Mi")
	must(t, keptOn(early, "1")())
	n.takePages(early, 0)
	must(t, n.prepare(claim)[0].Err)
}

func TestOnlyTheDaemonsOwnMemoryLowIsLowered(t *testing.T) {
	t.Parallel()
	n := protectedNode(t, "protectMemory: true", quickPeriodicRounds)
	p, _ := n.runHolder("holder", amounts{"cpu": "1", "memory": "1Gi"})
	class, kubepods := p.Cgroup.Parent(), p.Cgroup.Parent().Parent()
	n.runHolder("second", amounts{"cpu": "1"})
	eventually(t, has(class, files{"memory.low": fmt.Sprint(gibibyte)}))
	eventually(t, has(kubepods, files{"memory.low": fmt.Sprint(gibibyte)}))

	n.Daemon.Stop()
	must(t, kubepods.Write("memory.low", fmt.Sprint(2*gibibyte)))
	n.configure("")
	n.up()
	eventually(t, has(class, files{"memory.low": "0"}))
	must(t, has(kubepods, files{"memory.low": fmt.Sprint(2 * gibibyte)})())
}
