package slices

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
)

// withNICs returns the devices and warnings of a machine whose NICs are listed by NUMA node.
func withNICs(t *testing.T, spec synthetic.Spec, nics map[int][]string) ([]resourceapi.Device, string) {
	t.Helper()
	m := spec.Machine()
	for node, names := range nics {
		for _, name := range names {
			m.NICs = append(m.NICs, machine.NIC{Name: name, NUMANode: node})
		}
	}
	offer, err := offer.Compute(m, v1alpha1.NodeConfig{}, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	return List("node", offer).Items[0].Spec.Devices, strings.Join(offer.Warnings, "; ")
}

func TestNICsAreAttributesOfTheirNUMANode(t *testing.T) {
	for _, test := range []struct {
		name        string
		nics        map[int][]string
		want, warns string
	}{
		{name: "no NIC adds nothing"},
		{name: "each is on its own node", nics: map[int][]string{0: {"eth0"}, 1: {"eth2", "ib0"}}, want: "numa0:eth0 numa1:eth2 numa1:ib0"},
		{name: "one that is not located is on none", nics: map[int][]string{machine.NoNUMANode: {"eth0"}}},
		{name: "a node without CPUs passes its own on", nics: map[int][]string{3: {"eth0"}}, want: "numa1:eth0"},
		{name: "odd names become identifiers", nics: map[int][]string{0: {"10g-a.1", "é\xff"}}, want: "numa0:_10g_a_1 numa0:__"},
		{name: "an exact name beats a changed one", nics: map[int][]string{0: {"up-0"}, 1: {"up_0"}}, want: "numa1:up_0", warns: `"up-0" is not published`},
		{name: "a name can be too long", nics: map[int][]string{0: {strings.Repeat("e", 33)}}, warns: "too long"},
	} {
		t.Run(test.name, func(t *testing.T) {
			devices, warnings := withNICs(t, synthetic.Spec{Sockets: 2, Cores: 2, MemoryOnlyNodes: 2}, test.nics)
			var got []string
			for _, d := range devices {
				for name := range d.Attributes {
					if nic, ok := strings.CutPrefix(string(name), v1alpha1.AttributeNICPrefix); ok {
						got = append(got, d.Name+":"+nic)
					}
				}
			}
			slices.Sort(got)
			if strings.Join(got, " ") != test.want || !strings.Contains(warnings, test.warns) || test.warns == "" && warnings != "" {
				t.Errorf("got %q with warnings %q, want %q with %q", got, warnings, test.want, test.warns)
			}
		})
	}
}

func TestManyNICsStayWithinTheLimitOfTheAPI(t *testing.T) {
	var names []string
	for i := range 40 {
		names = append(names, fmt.Sprintf("eth%02d", i))
	}
	for _, test := range []struct{ sizes, published int }{{5, 16}, {6, 15}, {8, 13}} {
		pools := hugepage.Amounts{1 << 30: 1 << 30}
		for i := range test.sizes - 1 {
			pools[hugepage.Size2Mi<<i] = 1 << 30
		}
		devices, warnings := withNICs(t, synthetic.Spec{Cores: 2, Hugepages: pools}, map[int][]string{0: names})
		if got := len(devices[0].Attributes) + len(devices[0].Capacity); got != resourceapi.ResourceSliceMaxAttributesAndCapacitiesPerDevice {
			t.Errorf("with %d sizes of hugepages, the device has %d attributes and capacities", test.sizes, got)
		}
		if !strings.Contains(warnings, names[test.published]+" is the first that is not") {
			t.Errorf("with %d sizes of hugepages, got the warnings %q", test.sizes, warnings)
		}
	}
}
