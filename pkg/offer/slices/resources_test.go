package slices

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
)

func withResources(t *testing.T, spec synthetic.Spec, resources map[string]mask.Set) ([]resourceapi.Device, []string) {
	t.Helper()
	o, err := offer.Compute(spec.Machine(), v1alpha1.NodeConfig{}, offer.Kubelet{Resources: resources})
	if err != nil {
		t.Fatal(err)
	}
	return List("node", o).Items[0].Spec.Devices, o.Warnings
}

func TestAttributesOfDevicePluginsResources(t *testing.T) {
	two := synthetic.Spec{Sockets: 2, Cores: 4, MemoryOnlyNodes: 2}
	for _, test := range []struct {
		name      string
		spec      synthetic.Spec
		resources map[string]mask.Set
		want      string
	}{
		{"on one NUMA node", two, map[string]mask.Set{"a.io/x": mask.Of(1)}, "numa1 a_io_x=1"},
		{"on both", two, map[string]mask.Set{"a.io/x": mask.Of(0, 1)}, "numa0 a_io_x=2, numa1 a_io_x=2"},
		{"a GPU's own memory counts as its home node", two, map[string]mask.Set{"a.io/x": mask.Of(1, 3)}, "numa1 a_io_x=1"},
		{"without topology", two, map[string]mask.Set{"a.io/x": {}}, "numa0 a_io_x=0, numa1 a_io_x=0"},
		{"without topology on one NUMA node", synthetic.Spec{Cores: 4}, map[string]mask.Set{"a.io/x": {}}, "numa0 a_io_x=1"},
		{"two names with one attribute", two, map[string]mask.Set{"a.io/x-y": mask.Of(0), "a.io/x_y": mask.Of(1)}, "2 warnings"},
	} {
		devices, warnings := withResources(t, test.spec, test.resources)
		var got []string
		for _, d := range devices {
			for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
				if id, ok := strings.CutPrefix(string(name), v1alpha1.AttributeResourcePrefix); ok {
					got = append(got, fmt.Sprintf("%s %s=%d", d.Name, id, *d.Attributes[name].IntValue))
				}
			}
		}
		if len(warnings) > 0 {
			got = append(got, fmt.Sprint(len(warnings), " warnings"))
		}
		if got := strings.Join(got, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestManyLongResourceNamesFitTheAPI(t *testing.T) {
	for _, numaNodes := range []mask.Set{{}, mask.Of(0)} {
		resources := map[string]mask.Set{"z.io/gpu": mask.Of(0)}
		for i := range 40 {
			resources[fmt.Sprint("3rd-party.example.com/a-rather-long-name.", i)] = numaNodes
		}
		devices, warnings := withResources(t, synthetic.Spec{Sockets: 2, Cores: 4}, resources)
		d := devices[0]
		if entries := len(d.Attributes) + len(d.Capacity); entries > resourceapi.ResourceSliceMaxAttributesAndCapacitiesPerDevice || len(warnings) != 1 {
			t.Errorf("got %d attributes and capacities, and the warnings %q", entries, warnings)
		}
		for name := range d.Attributes {
			if id := string(name[strings.Index(string(name), "/")+1:]); len(id) > resourceapi.DeviceMaxIDLength || len(content.IsCIdentifier(id)) > 0 {
				t.Errorf("the API refuses the attribute %s", name)
			}
		}
		_, hasMap := d.Attributes[v1alpha1.AttributeCPUMap]
		if _, hasGPU := d.Attributes["resource.dra.numa/z_io_gpu"]; numaNodes.IsZero() && (!hasMap || !hasGPU) {
			t.Errorf("resources without topology have crowded out others: %v", slices.Sorted(maps.Keys(d.Attributes)))
		}
	}
}
