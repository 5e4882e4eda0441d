//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Each NUMA node has 256Mi of hugepages and some 2.6Gi of memory. The holder and its neighbour both fit the node, but
// not one NUMA node.
var (
	holderClaim     = amounts{"cpu": "2", "memory": "2Gi", "hugepages2Mi": "200Mi"}
	holderLimits    = resources("cpu=2", "memory=2Gi", "hugepages-2Mi=200Mi")
	neighbourLimits = resources("cpu=1500m", "memory=1900Mi", "hugepages-2Mi=256Mi")
)

const touchedMiB = 1800

func TestPromisedMemoryAndHugepagesAreThereWhenTouched(t *testing.T) {
	ns := newProtectedNamespace(t)
	ns.createPromised(t)
	ns.createPod(t, "neighbour", withResources(nil, neighbourLimits), withHugepagesVolume)
	holder, neighbour := ns.awaitPod(t, "holder"), ns.awaitPod(t, "neighbour")

	t.Run("hugepages", func(t *testing.T) { contendForHugepages(t, holder, neighbour) })
	t.Run("memory", func(t *testing.T) { contendForMemory(t, holder, neighbour) })
	t.Run("claimed memory is protected from reclaim", func(t *testing.T) {
		for _, c := range append(cgroupOf(t, holder, app).upToPod(), cgroupOf(t, holder, app).parent().parent()) {
			equal(t, string(c)+"/memory.low", c.read(t, "memory.low"), strconv.Itoa(2048*mebibyte))
		}
	})
	awaitWarnings(t, holder)
	must(t, checkDoctor(t, 1))
}

func TestPromisesHoldAgainstEachQoSClass(t *testing.T) {
	onlyInFull(t, "TestOrdinaryPodIsKeptOffPromisedHugepagesBeforeItStarts")
	ns := newProtectedNamespace(t)
	ns.createPromised(t)
	holder := ns.awaitPod(t, "holder")
	for _, class := range []struct {
		qos       corev1.PodQOSClass
		resources podOption
	}{
		{corev1.PodQOSGuaranteed, withResources(nil, neighbourLimits)},
		{corev1.PodQOSBurstable, withResources(resources("memory=64Mi"), resources("memory=1900Mi", "hugepages-2Mi=256Mi"))},
		// The API server wants a request of CPU or memory beside hugepages, and a zero does not count for the class.
		{corev1.PodQOSBestEffort, withResources(resources("cpu=0"), resources("hugepages-2Mi=256Mi"))},
	} {
		t.Run(string(class.qos), func(t *testing.T) {
			ns.createPod(t, "neighbour", class.resources, withHugepagesVolume)
			defer ns.deletePod(t, "neighbour")
			neighbour := ns.awaitPod(t, "neighbour")
			equal(t, "the neighbour's class", neighbour.Status.QOSClass, class.qos)
			contendForHugepages(t, holder, neighbour)
			contendForMemory(t, holder, neighbour)
		})
	}
	t.Run("BestEffort without hugepages", func(t *testing.T) {
		ns.createPod(t, "neighbour")
		contendForMemory(t, holder, ns.awaitPod(t, "neighbour"))
	})
	awaitWarnings(t, holder)
}

func TestNeighbourThatCameFirstMakesRoom(t *testing.T) {
	onlyInFull(t, "TestPrepareReturnsOnceOrdinaryPodsHaveMoved")
	ns := newProtectedNamespace(t)
	ns.createPod(t, "neighbour", withResources(nil, neighbourLimits), withHugepagesVolume)
	neighbour := ns.awaitPod(t, "neighbour")
	release := holdMemory(t, neighbour, 0, 1000)
	ordinary := cgroupOf(t, neighbour, app)
	ordinary.awaitPagesOn(t, 0, 1000*mebibyte)
	offered := published(t)
	inPod(t, neighbour, "taskset -c %s probe -hold=40 >/dev/null 2>&1 </dev/null &", cpuOn(t, 0))
	awaitOffer(t, offered.plus(offer{"hugepages2Mi": -40 * mebibyte}))

	ns.createPromised(t)
	holder := ns.awaitPod(t, "holder")
	equal(t, "the claim's NUMA node", placementOf(t, holder).mems, mask.Of(0))
	equal(t, "the neighbour's NUMA nodes", ordinary.read(t, "cpuset.mems.effective"), "1")
	ordinary.awaitPagesOn(t, 1, 1000*mebibyte)
	equal(t, "its hugepages", ordinary.read(t, "hugetlb.2MB.numa_stat"), fmt.Sprintf("total=%d N0=0 N1=%[1]d", 40*mebibyte))
	awaitNodeEvent(t, v1alpha1.ReasonMemoryProtected, "kept off the memory of NUMA node 0")
	inPod(t, neighbour, "killall probe")
	release()
	t.Run("other pods come and go without a repair", ns.churn)

	t.Run("the promises hold while the daemon is down", func(t *testing.T) {
		ns.tamper(t, "a reload of systemd")
		must(t, cluster.StopDriver(t.Context()))
		reloadSystemd(t)
		contendForHugepages(t, holder, neighbour)
		contendForMemory(t, holder, neighbour)
		for _, c := range append(cgroupOf(t, holder, app).upToPod(), cgroupOf(t, holder, app).parent().parent()) {
			equal(t, string(c)+"/memory.low", c.read(t, "memory.low"), strconv.Itoa(2048*mebibyte))
		}
		must(t, cluster.StartDriver(t.Context()))
	})

	ns.deletePod(t, "holder")
	eventually(t, func() error {
		if mems := ordinary.read(t, "cpuset.mems.effective"); mems != "0-1" {
			return fmt.Errorf("the neighbour has NUMA nodes %s after the claim has ended", mems)
		}
		return nil
	})
}

func TestClaimGoesWhereTheHugepagesAreFree(t *testing.T) {
	onlyInFull(t, "TestPagesThatOthersUseAreNotOffered")
	ns := newProtectedNamespace(t)
	before := published(t)
	ns.createPod(t, "neighbour", withResources(nil, neighbourLimits), withHugepagesVolume)
	neighbour := ns.awaitPod(t, "neighbour")
	inPod(t, neighbour, "taskset -c %s fallocate -l 256M /huge/a", cpuOn(t, 0))
	awaitOffer(t, before.plus(offer{"hugepages2Mi": -256 * mebibyte}))

	ns.createPromised(t)
	holder := ns.awaitPod(t, "holder")
	equal(t, "the claim's NUMA node", placementOf(t, holder).mems, mask.Of(1))
	contendForHugepages(t, holder, neighbour)
	awaitWarnings(t, holder)
}

func TestPromiseThatCannotBeKeptDegradesTheClaim(t *testing.T) {
	onlyInFull(t, "TestClaimIsDegradedWhileItsPagesCanBeTaken")
	ns := newProtectedNamespace(t)
	ns.createPromised(t)
	holder := ns.awaitPod(t, "holder")
	numaNode := placementOf(t, holder).mems.First()
	expect := func(t *testing.T, reason v1alpha1.Reason, words string) {
		awaitWarnings(t, holder, reason)
		degraded := meta.FindStatusCondition(placementOf(t, holder).claim.Status.Devices[0].Conditions, v1alpha1.ConditionDegraded)
		report, err := cluster.Exec(t.Context(), daemonPod(t), daemonName, "dranuma", "doctor")
		if t.Log(report); !strings.Contains(degraded.Message, words) || !strings.Contains(report, words) || err == nil {
			t.Errorf("the condition %q and doctor (error %v) should both say %q", degraded.Message, err, words)
		}
		equal(t, "the metric", metric(t, fmt.Sprintf("dranuma_degraded_claims{reason=%q}", reason)), "1")
	}

	t.Run("a process outside pods takes the pages", func(t *testing.T) {
		onNode(t, "mkdir -p /run/taken && mount -t hugetlbfs none /run/taken")
		defer awaitWarnings(t, holder)
		defer onNode(t, "umount /run/taken")
		onNode(t, fmt.Sprintf("taskset -c %s fallocate -l 100M /run/taken/a", cpuOn(t, numaNode)))
		expect(t, v1alpha1.ReasonHugepagesAtRisk, "processes outside pods use 100Mi")
	})
	t.Run("a neighbour's hugepages fit only across NUMA nodes", func(t *testing.T) {
		ns.createPod(t, "wide", withResources(nil, resources("memory=64Mi", "hugepages-2Mi=300Mi")), withHugepagesVolume)
		defer awaitWarnings(t, holder)
		defer ns.deletePod(t, "wide")
		wide := ns.awaitPod(t, "wide")
		expect(t, v1alpha1.ReasonHugepagesAtRisk, "/wide uses 0 and may take 300Mi")
		inPod(t, wide, "fallocate -l 300M /huge/a")
	})
	t.Run("a neighbour's memory fits only across NUMA nodes", func(t *testing.T) {
		ns.createPod(t, "large", withResources(nil, resources("memory=2900Mi")))
		ns.awaitPod(t, "large")
		expect(t, v1alpha1.ReasonMemoryAtRisk, "and may take 2.8Gi")
	})
}

func TestContainersOfAPodTogetherGetNoMoreThanTheClaim(t *testing.T) {
	onlyInFull(t, "TestContainersThatShareHugepagesShareTheirLimit")
	ns := newProtectedNamespace(t)
	before := published(t)
	ns.createClaim(t, "pair", amounts{"memory": "128Mi", "hugepages2Mi": "32Mi"})
	ns.createPod(t, "pair", withResources(nil, resources("memory=64Mi", "hugepages-2Mi=32Mi")), withHugepagesVolume, withClaim("pair"), withTwin)
	pod := ns.awaitPod(t, "pair")
	inPod(t, pod, "fallocate -l 32M /huge/a")
	if _, err := cluster.Exec(t.Context(), pod, twin, "fallocate", "-l", "2M", "/huge/more"); err == nil {
		t.Error("the second container got a page beyond the claim")
	}

	t.Run("pages that outlive their container still count as the claim's", func(t *testing.T) {
		cgroupOf(t, pod, app).kill(t)
		pod = ns.awaitRestart(t, pod)
		t.Log(cgroupOf(t, pod, app).parent().read(t, "hugetlb.2MB.numa_stat"))
		// A new pod makes the daemon measure the node.
		ns.createPod(t, "later")
		ns.awaitPod(t, "later")
		awaitOffer(t, before)
	})
}

// newProtectedNamespace is newNamespace for a test in which nothing may be killed for lack of memory, and after which
// all hugepages are on offer again.
func newProtectedNamespace(t *testing.T) namespace {
	t.Helper()
	const countKills = "awk '/^oom_kill / {print $2}' /proc/vmstat"
	offered, kills := published(t), onNode(t, countKills)
	t.Cleanup(func() {
		equal(t, "OOM kills since the node booted", onNode(t, countKills), kills)
		awaitOffer(t, offered)
	})
	return newNamespace(t)
}

// createPromised creates the pod "holder" and its claim.
func (n namespace) createPromised(t *testing.T) {
	t.Helper()
	n.createClaim(t, "holder", holderClaim)
	n.createPod(t, "holder", withResources(nil, holderLimits), withClaim("holder"))
}

// contendForHugepages has the neighbour take all its hugepages from a CPU next to the holder's, and then the holder all
// of its own.
func contendForHugepages(t *testing.T, holder, neighbour *corev1.Pod) {
	t.Helper()
	numaNode := placementOf(t, holder).mems.First()
	inPod(t, neighbour, "rm -f /huge/a; taskset -c %s fallocate -l 256M /huge/a", cpuOn(t, numaNode))
	inPod(t, holder, "fallocate -l 200M /run/dranuma/hugepages-2Mi/x")
	if stat := cgroupOf(t, holder, app).read(t, "hugetlb.2MB.numa_stat"); !strings.Contains(stat, fmt.Sprintf("N%d=%d", numaNode, 200*mebibyte)) {
		t.Errorf("the holder has the hugepages %q, want 200Mi on NUMA node %d", stat, numaNode)
	}
	inPod(t, holder, "rm /run/dranuma/hugepages-2Mi/x")
}

// contendForMemory is contendForHugepages for memory. Both pods have their memory at the same time.
func contendForMemory(t *testing.T, holder, neighbour *corev1.Pod) {
	t.Helper()
	numaNode := placementOf(t, holder).mems.First()
	defer holdMemory(t, neighbour, numaNode, touchedMiB)()
	cgroupOf(t, neighbour, app).awaitPagesOn(t, 1-numaNode, touchedMiB*mebibyte)
	inPod(t, holder, "dd if=/dev/zero of=/dev/null bs=%dM count=1", touchedMiB)
}

// holdMemory has an ordinary pod touch memory from a CPU of the given NUMA node, and keep it until the result is called.
// The result fails the test if the process has died.
func holdMemory(t *testing.T, pod *corev1.Pod, numaNode, mib int) (release func()) {
	t.Helper()
	inPod(t, pod, "(taskset -c %s dd if=/dev/zero bs=%dM count=1 | sleep infinity) >/dev/null 2>&1 </dev/null &", cpuOn(t, numaNode), mib)
	return func() { inPod(t, pod, "killall dd && while pidof dd; do sleep 1; done") }
}

// cpuOn returns the last CPU of a NUMA node, which the claims here leave to ordinary pods.
func cpuOn(t *testing.T, numaNode int) string {
	t.Helper()
	return strconv.Itoa(slices.Max(slices.Collect(numaNodes[numaNode].CPUs.Intersect(ordinaryCPUs(t)).All())))
}

// inPod runs a shell command in a pod's main container, and ends the test if it fails.
func inPod(t *testing.T, pod *corev1.Pod, format string, args ...any) {
	t.Helper()
	_, err := cluster.Exec(t.Context(), pod, app, "sh", "-c", fmt.Sprintf(format, args...))
	must(t, err)
}

// resources returns a list from entries such as "cpu=2".
func resources(entries ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, entry := range entries {
		name, amount, _ := strings.Cut(entry, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func withResources(requests, limits corev1.ResourceList) podOption {
	return func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Requests, spec.Containers[0].Resources.Limits = requests, limits
	}
}

// withHugepagesVolume mounts an emptyDir of hugepages at /huge.
func withHugepagesVolume(spec *corev1.PodSpec) {
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumHugePages}}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "huge", VolumeSource: source})
	spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "huge", MountPath: "/huge"})
}
