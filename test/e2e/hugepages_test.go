//go:build e2e

package e2e

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/test/probe/report"
)

const hugepageKiB = 2048

// The kubelet gives a pod whose spec names no hugepages a hugetlb limit of 0, which the
// driver must raise.
func TestPodWhoseSpecNamesNoHugepagesGetsThoseOfItsClaim(t *testing.T) {
	onlyInFull(t, "TestHugetlbLimitsAreRaisedOnContainerAndPod")
	ns := newNamespace(t)
	// The first NUMA node offers only 6 CPUs, so this claim lands on the second.
	ns.createHolder(t, "holder", amounts{"cpu": "7", "memory": "128Mi", "hugepages2Mi": "32Mi"})
	pod := ns.awaitPod(t, "holder")
	seen := probe(t, pod, app, "-hugepages=32", "-excess=34")
	container := cgroupOf(t, pod, app)

	checkHugepages(t, seen, container, 32)
	t.Run("the claim limits memory when the spec does not", func(t *testing.T) {
		equal(t, "memory.max", container.leaf().read(t, "memory.max"), strconv.Itoa(128<<20))
	})
}

// checkHugepages checks a probe that touched all the claimed hugepages, and
// then tried for more.
func checkHugepages(t *testing.T, seen report.Report, container cgroup, claimedMiB int) {
	t.Helper()
	node := nodesOf(parseList(t, seen.CPUs)).First()

	t.Run("anonymous hugepages are on the NUMA node of the CPUs", func(t *testing.T) {
		checkMapping(t, seen.AnonymousHugepages, node, claimedMiB, hugepageKiB)
	})
	t.Run("hugetlbfs pages are on the NUMA node of the CPUs", func(t *testing.T) {
		checkMapping(t, seen.FileHugepages, node, claimedMiB, hugepageKiB)
	})
	t.Run("mapping more than the claim fails at mmap", func(t *testing.T) {
		equal(t, "anonymous", seen.AnonymousExcess.Errno, "ENOMEM")
		equal(t, "hugetlbfs", seen.FileExcess.Errno, "ENOMEM")
	})
	t.Run("container and pod are limited to the claim", func(t *testing.T) {
		for _, c := range container.upToPod() {
			for _, file := range []string{"hugetlb.2MB.max", "hugetlb.2MB.rsvd.max"} {
				equal(t, string(c)+"/"+file, c.read(t, file), strconv.Itoa(claimedMiB<<20))
			}
		}
	})
}

func checkMapping(t *testing.T, got report.Mapping, node, mib, pageKiB int) {
	t.Helper()
	want := report.Mapping{PageKiB: pageKiB, PagesByNode: map[int]int{node: mib << 10 / pageKiB}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("mapping of %d MiB (-want +got):\n%s", mib, diff)
	}
}
