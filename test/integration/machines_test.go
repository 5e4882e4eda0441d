package integration

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/slices"
	"github.com/dranuma/dranuma/test/testbed/captured"
)

// checkSlicesAreAccepted wants the API server to take a machine's slices as they
// are, under each config that changes the shape of devices.
func checkSlicesAreAccepted(t *testing.T, machine *machine.Machine) {
	for name, config := range map[string]v1alpha1.NodeConfig{"default": {}, "l3Devices": {L3Devices: true}, "wholeCores": {WholeCores: true}} {
		t.Run(name, func(t *testing.T) {
			offer, err := offer.Compute(machine, config, offer.Kubelet{})
			must(t, err)
			accepted := 0
			for _, slice := range slices.List("machine", offer).Items {
				stored, err := shared.Client.ResourceV1().ResourceSlices().Create(t.Context(), slice, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				must(t, err)
				equal(t, "the API server kept every field", equality.Semantic.DeepEqual(stored.Spec, slice.Spec), true)
				accepted += len(stored.Spec.Devices)
			}
			if accepted == 0 || accepted != len(offer.Devices) {
				t.Errorf("%d devices were accepted, want some, and all %d", accepted, len(offer.Devices))
			}
		})
	}
}

func TestAPIServerAcceptsTheSlicesOfCapturedMachines(t *testing.T) {
	t.Parallel()
	captured.Each(t, func(t *testing.T, _, hostRoot string) {
		machine, err := machine.Read(hostRoot)
		must(t, err)
		checkSlicesAreAccepted(t, machine)
	})
}

func TestAPIServerAcceptsTheSlicesOfTheLargestMachine(t *testing.T) {
	t.Parallel()
	machine := synthetic.Spec{
		Sockets: 32, NUMANodesPerSocket: 8, Cores: 64, Threads: 2, CoresPerL3: 4, Memory: 64 << 40,
		Hugepages: hugepage.Amounts{hugepage.Size2Mi: gibibyte, hugepage.Size1Gi: 16 * gibibyte},
	}.Machine()
	equal(t, "CPUs", machine.CPUs.Len(), 4096)
	equal(t, "NUMA nodes", len(machine.NUMANodes), 256)
	checkSlicesAreAccepted(t, machine)
}
