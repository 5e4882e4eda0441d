package integration

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// startPoolNode returns a node with one NUMA node of 4Gi, which has 128 pages of 2Mi.
func startPoolNode(t *testing.T) *node {
	t.Helper()
	machine := &synthetic.Spec{Cores: 4, Memory: 4 * gibibyte, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 256 * mebibyte}}
	return newNode(t, shared, fakenode.Options{Machine: machine}).up()
}

func (n *node) awaitPool(numaNode int, want int64) {
	n.t.Helper()
	eventually(n.t, func() error {
		_, got, err := machine.FreeHugepages(n.Paths.Root, numaNode, hugepage.Size2Mi)
		if err == nil && got != want {
			return fmt.Errorf("NUMA node %d has %d pages, want %d", numaNode, got, want)
		}
		return err
	})
}

func TestPrepareWaitsForPagesThatOthersHaveUsedUp(t *testing.T) {
	t.Parallel()
	n := startPoolNode(t)
	n.runHolder("earlier", amounts{"hugepages2Mi": "32Mi"})
	n.createClaim("app", request("main", amounts{"hugepages2Mi": "64Mi"}))
	bound := n.schedule(pod("app", container("app", "app")))
	must(t, fakesysfs.SetFreeHugepages(n.Paths.Root, 0, hugepage.Size2Mi, 10))

	_, err := n.Kubelet.Admit(t.Context(), bound)
	refused(t, err, "76Mi of the 96Mi of hugepages-2Mi", "NUMA node 0", "has 256Mi, processes outside pods use 236Mi")
	equal(t, "files of the refused claim", len(n.traces(n.claim("app"))), 0)

	must(t, fakesysfs.SetFreeHugepages(n.Paths.Root, 0, hugepage.Size2Mi, 16+32))
	must(t, has(n.start(n.admit(bound), "app"), hugetlb(64))())
}

func TestResizedPoolIsOfferedAsFarAsTheNodeListsIt(t *testing.T) {
	t.Parallel()
	n := startPoolNode(t)
	p, _ := n.runHolder("app", amounts{"hugepages2Mi": "64Mi"})
	memory := n.offered("memory")

	must(t, fakesysfs.SetHugepages(n.Paths.Root, 0, hugepage.Size2Mi, 256))
	n.awaitMemory(memory - 256*mebibyte)
	n.awaitNodeWarning(v1alpha1.ReasonOfferAdjusted, "128 of 256", "restart the kubelet")
	equal(t, "pages before the kubelet counts them", n.offered("hugepages2Mi"), 256*mebibyte)

	must(t, n.Recount(t.Context()))
	n.awaitOffer("hugepages2Mi", 512*mebibyte)
	n.awaitMemory(memory - 256*mebibyte)
	n.awaitNoNodeWarning(v1alpha1.ReasonOfferAdjusted)

	must(t, fakesysfs.SetHugepages(n.Paths.Root, 0, hugepage.Size2Mi, 64))
	n.awaitOffer("hugepages2Mi", 128*mebibyte)
	must(t, has(n.restart(p, "app"), hugetlb(64))())
}

func TestConfigProvisionsThePoolsThatItLists(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.configure(`hugepages: [{size: 2Mi, pages: 512, numaNodes: "1"}]`)
	n.awaitPool(1, 512)
	n.awaitPool(0, 128)

	must(t, n.Recount(t.Context()))
	n.awaitOffer("hugepages2Mi", (128+512)*2*mebibyte)
	n.awaitNoNodeWarning(v1alpha1.ReasonHugepagesNotProvisioned)
}

func TestProvisioningTakesNothingFromAClaim(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name            string
		claim           amounts
		pages, meantime int64
	}{
		{"shrinking", amounts{"hugepages2Mi": "200Mi"}, 16, 100},
		// The node offers 4096 - 256 - 100 = 3740Mi, so 40Mi are left.
		{"growing", amounts{"memory": "3700Mi"}, 512, 128 + 20},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := startPoolNode(t)
			n.allocate("app", test.claim)
			n.configure(fmt.Sprintf("hugepages: [{size: 2Mi, pages: %d}]", test.pages))
			n.awaitNodeWarning(v1alpha1.ReasonHugepagesNotProvisioned, fmt.Sprintf("has %d pages of 2Mi, not %d", test.meantime, test.pages), "claims")
			n.awaitPool(0, test.meantime)

			n.deletePod("app")
			n.awaitPool(0, test.pages)
			n.awaitNoNodeWarning(v1alpha1.ReasonHugepagesNotProvisioned)
		})
	}
}

func TestPagesThatTheKernelDoesNotGiveAreReported(t *testing.T) {
	t.Parallel()
	n := startPoolNode(t)
	// Surplus pages do not count, so this pool stays 12 short of whatever is written.
	n.write(filepath.Join(n.Paths.Root, "sys/devices/system/node/node0/hugepages/hugepages-2048kB"), "surplus_hugepages", "12\n")
	n.configure("hugepages: [{size: 2Mi, pages: 512}]")

	n.awaitNodeWarning(v1alpha1.ReasonHugepagesNotProvisioned, "NUMA node 0 has 500 pages of 2Mi, not 512", "kernel")
}
