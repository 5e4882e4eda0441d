package simulate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"
)

// features are those that Kubernetes 1.37 has on by default.
var features = structured.Features{
	AdminAccess:             true,
	ConsumableCapacity:      true,
	DeviceBindingAndStatus:  true,
	DeviceTaints:            true,
	FractionalCapacityRange: true,
	PartitionableDevices:    true,
	PrioritizedList:         true,
}

var celFeatures = cel.Features{EnableConsumableCapacity: features.ConsumableCapacity}

// expressions saves compiling a selector for each claim. It changes no result.
var expressions = cel.NewCache(256, celFeatures)

// View is what the scheduler knows of one node. Its methods change nothing and
// do no I/O, so it serves a live cluster as well as a simulation. The claims that
// they take must have the API server's defaults.
type View struct {
	NodeName string
	// Live is true for a cluster's node, where other drivers' devices can be seen.
	Live bool
	// NodeLabels matter only to slices that select their nodes.
	NodeLabels map[string]string
	Slices     []*resourceapi.ResourceSlice
	// Of two classes with one name, the earlier counts.
	Classes []*resourceapi.DeviceClass
	// Allocated are the results of every claim that is allocated.
	Allocated []resourceapi.DeviceRequestAllocationResult
}

// Allocate returns what the scheduler would grant a claim, or nil if the claim
// does not fit. The search can be exponential, and ends with ctx.
func (v View) Allocate(ctx context.Context, claim *resourceapi.ResourceClaim) (*resourceapi.AllocationResult, error) {
	results, err := v.allocate(ctx, claim)
	if err != nil || len(results) == 0 {
		return nil, err
	}
	return &results[0], nil
}

// Fits reports whether the scheduler would grant all the claims of one pod.
func (v View) Fits(ctx context.Context, claims ...*resourceapi.ResourceClaim) bool {
	results, err := v.allocate(ctx, claims...)
	return err == nil && len(results) == len(claims)
}

func (v View) allocate(ctx context.Context, claims ...*resourceapi.ResourceClaim) ([]resourceapi.AllocationResult, error) {
	allocator, err := structured.NewAllocator(ctx, features, v.state(), classList(v.Classes), v.Slices, expressions)
	if err != nil {
		return nil, err
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: v.NodeName, Labels: v.NodeLabels}}
	return allocator.Allocate(ctx, node, claims)
}

// state sums up the allocations as the scheduler does.
func (v View) state() structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, result := range v.Allocated {
		id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
		switch {
		case ptr.Deref(result.AdminAccess, false):
		case result.ShareID == nil:
			state.AllocatedDevices.Insert(id)
		default:
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
	return state
}

// classList implements [structured.DeviceClassLister].
type classList []*resourceapi.DeviceClass

func (l classList) List() ([]*resourceapi.DeviceClass, error) { return l, nil }

func (l classList) Get(name string) (*resourceapi.DeviceClass, error) {
	if i := slices.IndexFunc(l, func(c *resourceapi.DeviceClass) bool { return c.Name == name }); i >= 0 {
		return l[i], nil
	}
	return nil, fmt.Errorf("there is no DeviceClass %s", name)
}
