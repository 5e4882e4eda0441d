package slices

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

type requests = map[resourceapi.QualifiedName]resource.Quantity

var q = resource.MustParse

func offerOf(t *testing.T, spec synthetic.Spec, cfg v1alpha1.NodeConfig) *offer.Offer {
	t.Helper()
	offer, err := offer.Compute(spec.Machine(), cfg, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	return offer
}

// shared is a config that gives NUMA node 1 a role, and a CPU pool with a capacity of 3 CPUs.
var shared = v1alpha1.NodeConfig{
	Pools: []v1alpha1.CPUPool{{Name: "web", CPUsPerNUMANode: 2, Overcommit: 1.5, NUMANodes: "1"}},
	Roles: []v1alpha1.Role{{Name: "storage", NUMANodes: "1"}}, Reclaimed: true, NodeAllocatableMapping: true,
}

// classes is a lister of the DeviceClasses for the config shared.
type classes struct{}

func (classes) List() ([]*resourceapi.DeviceClass, error) { return deviceclass.ForConfigs(shared), nil }

func (classes) Get(name string) (*resourceapi.DeviceClass, error) {
	for _, class := range deviceclass.ForConfigs(shared) {
		if class.Name == name {
			return class, nil
		}
	}
	return nil, fmt.Errorf("no class %s", name)
}

// allocate runs the scheduler's allocator on one claim, with a request for each of wants.
func allocate(t *testing.T, offer *offer.Offer, class string, wants ...requests) []resourceapi.DeviceRequestAllocationResult {
	t.Helper()
	claim := &resourceapi.ResourceClaim{}
	for i, want := range wants {
		claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, resourceapi.DeviceRequest{
			Name: string(rune('a' + i)),
			Exactly: &resourceapi.ExactDeviceRequest{
				DeviceClassName: class,
				AllocationMode:  resourceapi.DeviceAllocationModeExactCount,
				Count:           1,
				Capacity:        &resourceapi.CapacityRequirements{Requests: want},
			},
		})
	}
	allocator, err := structured.NewAllocator(t.Context(), structured.Features{ConsumableCapacity: true, FractionalCapacityRange: true},
		structured.AllocatedState{}, classes{}, List("node", offer).Items, cel.NewCache(1, cel.Features{EnableConsumableCapacity: true}))
	if err != nil {
		t.Fatal(err)
	}
	allocations, err := allocator.Allocate(t.Context(), &corev1.Node{Name: "node"}, []*resourceapi.ResourceClaim{claim})
	if err != nil {
		t.Fatal(err)
	}
	if len(allocations) == 0 {
		return nil
	}
	return allocations[0].Devices.Results
}

func TestTheSchedulerChargesWhatWasRequested(t *testing.T) {
	// numa0 has 6 CPUs and numa1 has 8.
	offered := offerOf(t, synthetic.Spec{Sockets: 2, Cores: 4, Threads: 2, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 64 << 20}}, v1alpha1.NodeConfig{})
	type share struct {
		Device string
		Takes  offer.Amounts
	}
	tests := []struct {
		name  string
		wants []requests
		want  []share
	}{
		{"what is not named is not consumed", []requests{{"cpu": q("4")}}, []share{{"numa0", offer.Amounts{CPUs: 4}}}},
		{"an empty request takes nothing", []requests{{}}, []share{{"numa0", offer.Amounts{}}}},
		{
			"amounts round up", []requests{{"cpu": q("1500m"), "memory": q("1M"), "hugepages2Mi": q("3Mi")}},
			[]share{{"numa0", offer.Amounts{CPUs: 2, Memory: 1 << 20, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 4 << 20}}}},
		}, {
			"requests share a device until it is full", []requests{{"cpu": q("3")}, {"cpu": q("3")}, {"cpu": q("1")}},
			[]share{{"numa0", offer.Amounts{CPUs: 3}}, {"numa0", offer.Amounts{CPUs: 3}}, {"numa1", offer.Amounts{CPUs: 1}}},
		},
		{"one amount never spans nodes", []requests{{"cpu": q("9")}}, nil},
		{"a page size without a pool does not fit", []requests{{"hugepages1Gi": q("1Gi")}}, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var got []share
			for _, result := range allocate(t, offered, v1alpha1.DriverName, tt.wants...) {
				amounts, err := offer.Consumed(result)
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, share{result.Device, amounts})
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("shares (-want +got):\n%s", diff)
			}
		})
	}
}

func TestACapacityWithNothingToOfferIsLeftOut(t *testing.T) {
	capacity := List("node", offerOf(t, synthetic.Spec{}, v1alpha1.NodeConfig{})).Items[0].Spec.Devices[0].Capacity
	if _, ok := capacity[v1alpha1.CapacityMemory]; !ok || len(capacity) != 1 {
		t.Errorf("a machine whose only core is reserved offers %v, want memory alone", capacity)
	}
}

func TestConsumedRefusesWhatWasNeverPublished(t *testing.T) {
	for want, consumed := range map[string]requests{
		"DRAConsumableCapacity":      nil,
		"500m is not a whole amount": {"cpu": q("500m")},
		"-1 is not a whole amount":   {"memory": q("-1")},
		"whole number of pages":      {"hugepages2Mi": q("3Mi")},
		"no such capacity":           {"gpu": q("1")},
	} {
		if _, err := offer.Consumed(resourceapi.DeviceRequestAllocationResult{ConsumedCapacity: consumed}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
}

func TestAdminAccessConsumesNothing(t *testing.T) {
	got, err := offer.Consumed(resourceapi.DeviceRequestAllocationResult{AdminAccess: new(true), ConsumedCapacity: requests{"cpu": q("2")}})
	if err != nil || !cmp.Equal(got, offer.Amounts{}) {
		t.Errorf("got %+v, %v; want nothing", got, err)
	}
}
