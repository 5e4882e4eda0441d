package slices

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

// everyTier is a machine that has a device of every non-fractional tier, if the config sets
// l3Devices and lists NUMA node 1 as far memory.
var everyTier = synthetic.Spec{
	Cores: 8, Threads: 2, CoresPerL3: 4, EfficiencyCores: 4, MemoryOnlyNodes: 1,
	Isolated: mask.Of(7, 15), Hugepages: hugepage.Amounts{hugepage.Size2Mi: 64 << 20},
}

func TestEachClassSelectsItsTierAndRoundsToItsCores(t *testing.T) {
	offer := offerOf(t, everyTier, v1alpha1.NodeConfig{L3Devices: true, WholeCores: true, FarMemory: v1alpha1.FarMemory{NUMANodes: "1"}})
	tests := []struct {
		class  string
		want   requests
		device string
		cpus   int
	}{
		{"dra.numa", requests{"memory": q("1Gi")}, "numa0", 0},
		{"dra.numa", requests{"cpu": q("1")}, "", 0},
		{"l3.dra.numa", requests{"cpu": q("3")}, "numa0-l3-0", 4},
		{"l3.dra.numa", requests{"cpu": q("7")}, "", 0},
		{"efficiency.dra.numa", requests{"cpu": q("3")}, "numa0-efficiency", 3},
		{"isolated.dra.numa", requests{"cpu": q("1")}, "numa0-isolated", 2},
		{"far-memory.dra.numa", requests{"memory": q("4Gi"), "hugepages2Mi": q("2Mi")}, "numa1", 0},
	}
	for _, tt := range tests {
		device, cpus := "", 0
		for _, result := range allocate(t, offer, tt.class, tt.want) {
			device, cpus = result.Device, int(new(result.ConsumedCapacity["cpu"]).Value())
		}
		if device != tt.device || cpus != tt.cpus {
			t.Errorf("%s, %v: got %d CPUs of %q, want %d of %q", tt.class, tt.want, cpus, device, tt.cpus, tt.device)
		}
	}
}

func TestAttributesDescribeCachesAndWholeCores(t *testing.T) {
	for _, d := range offerOf(t, everyTier, v1alpha1.NodeConfig{L3Devices: true, WholeCores: true}).Devices {
		attributes := Attributes(d)
		cache, hasCache := attributes[v1alpha1.AttributeL3Cache]
		if hasCache != (d.Tier == v1alpha1.TierL3) || (d.Name == "numa0-l3-1" && *cache.IntValue != 1) || !*attributes[v1alpha1.AttributeWholeCores].BoolValue {
			t.Errorf("%s has attributes %v", d.Name, attributes)
		}
	}
}

func TestOnlyTheCapacitiesOfADeviceAreMappedAndOnlyOnRequest(t *testing.T) {
	type mappings = map[corev1.ResourceName]resourceapi.QualifiedName
	want := map[string]mappings{
		"numa0":            {"cpu": "cpu", "memory": "memory", "hugepages-2Mi": "hugepages2Mi"},
		"numa0-efficiency": {"cpu": "cpu"},
		"numa0-isolated":   {"cpu": "cpu"},
		"numa1":            {"memory": "memory", "hugepages-2Mi": "hugepages2Mi"},
	}
	for _, mapped := range []bool{true, false} {
		cfg := v1alpha1.NodeConfig{NodeAllocatableMapping: mapped, FarMemory: v1alpha1.FarMemory{NUMANodes: "1"}}
		for _, d := range List("node", offerOf(t, everyTier, cfg)).Items[0].Spec.Devices {
			got := mappings{}
			for name, entry := range d.NodeAllocatableResources {
				got[name] = *entry.Mapping.CapacityKey
			}
			if (mapped && !maps.Equal(got, want[d.Name])) || (!mapped && len(got) > 0) {
				t.Errorf("with mapping %t, %s maps %v", mapped, d.Name, got)
			}
		}
	}
}

func TestTheLargestMachineKeepsWithinTheLimitsOfTheAPI(t *testing.T) {
	spec := synthetic.Spec{Sockets: 16, Cores: 128, Threads: 2, CoresPerL3: 4, NUMANodesPerSocket: 16, Hugepages: everyTier.Hugepages}
	offer := offerOf(t, spec, v1alpha1.NodeConfig{L3Devices: true, WholeCores: true, NodeAllocatableMapping: true})
	names, cpus := map[string]bool{}, int64(0)
	for _, slice := range List("node", offer).Items {
		if n := len(slice.Spec.Devices); n > resourceapi.ResourceSliceMaxDevices {
			t.Errorf("%s has %d devices", slice.Name, n)
		}
		for _, d := range slice.Spec.Devices {
			if len(validation.IsDNS1123Label(d.Name)) > 0 || len(d.Attributes)+len(d.Capacity) > resourceapi.ResourceSliceMaxAttributesAndCapacitiesPerDevice {
				t.Errorf("the API server would refuse %v", d)
			}
			names[d.Name], cpus = true, cpus+new(d.Capacity["cpu"].Value).Value()
		}
	}
	if len(names) != 256+512 || cpus != 4094 {
		t.Errorf("%d devices offer %d CPUs, want 256 NUMA nodes and 512 caches with all but one core", len(names), cpus)
	}
}
