//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"testing"
)

func TestGiganticPagesAreHeldBesideSmallOnes(t *testing.T) {
	onlyInFullWithoutTwin(t)
	if stack.GiganticPages == 0 {
		t.Skip(`this needs a node that has booted with 1Gi pages; "make e2e-gigantic" runs this test`)
	}
	equal(t, "1Gi pages on offer", published(t)["hugepages1Gi"]>>30, int64(stack.GiganticPages*len(numaNodes)))
	ns := newNamespace(t)
	// The first NUMA node offers only 6 CPUs, so this claim lands on the second.
	ns.createHolder(t, "holder", amounts{"cpu": "7", "memory": "128Mi", "hugepages2Mi": "32Mi", "hugepages1Gi": "1Gi"})
	pod := ns.awaitPod(t, "holder")
	node, container := nodesOf(placementOf(t, pod).cpus).First(), cgroupOf(t, pod, app)

	for _, size := range []struct {
		name, inCgroup      string
		pageMiB, claimedMiB int
	}{
		{"2Mi", "2MB", 2, 32},
		{"1Gi", "1GB", 1024, 1024},
	} {
		t.Run(size.name, func(t *testing.T) {
			pageKiB, excessMiB := size.pageMiB<<10, size.claimedMiB+size.pageMiB
			free, err := strconv.Atoi(onNode(t, fmt.Sprintf("cat /sys/devices/system/node/node%d/hugepages/hugepages-%dkB/free_hugepages", node, pageKiB)))
			must(t, err)
			if free*size.pageMiB < excessMiB {
				t.Fatalf("NUMA node %d has only %d free pages, so a refusal would not show the claim's limit", node, free)
			}
			seen := probe(t, pod, app, fmt.Sprint("-page=", size.pageMiB), "-hugetlbfs=/run/dranuma/hugepages-"+size.name,
				fmt.Sprint("-hugepages=", size.claimedMiB), fmt.Sprint("-excess=", excessMiB))

			checkMapping(t, seen.AnonymousHugepages, node, size.claimedMiB, pageKiB)
			checkMapping(t, seen.FileHugepages, node, size.claimedMiB, pageKiB)
			equal(t, "one anonymous page too many", seen.AnonymousExcess.Errno, "ENOMEM")
			equal(t, "one hugetlbfs page too many", seen.FileExcess.Errno, "ENOMEM")
			for _, c := range container.upToPod() {
				for _, limit := range []string{"max", "rsvd.max"} {
					file := "hugetlb." + size.inCgroup + "." + limit
					equal(t, string(c)+"/"+file, c.read(t, file), strconv.Itoa(size.claimedMiB<<20))
				}
			}
		})
	}
}
