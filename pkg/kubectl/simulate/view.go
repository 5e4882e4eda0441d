package simulate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"
)

// features are the allocator's feature gates that Kubernetes 1.37 enables by default.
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

// expressions caches compiled CEL selectors, so that each is compiled once and not for every claim and node.
var expressions = cel.NewCache(256, celFeatures)

// View is what the scheduler knows of one node, which may be a cluster's node or a simulated one. Its methods change
// nothing and do no I/O. The claims passed to them must be valid, and have the API server's defaults filled in.
type View struct {
	NodeName string
	// Live is true for a node of a real cluster, and false for a simulated node, which lacks other drivers' devices.
	// It changes only the advice in messages.
	Live bool
	// NodeLabels are the node's labels. They are used only to match ResourceSlices that have a node selector.
	NodeLabels map[string]string
	Slices     []*resourceapi.ResourceSlice
	// Classes are the DeviceClasses that claims may name. If two have the same name, the first one counts.
	Classes []*resourceapi.DeviceClass
	// Allocated has the allocation results of the claims that already use the devices in Slices.
	Allocated []resourceapi.DeviceRequestAllocationResult
}

// Fits reports whether the scheduler could allocate all the claims together, as it must for one pod. It returns false
// and an error in the cases in which [View.Allocate] returns an error.
func (v View) Fits(ctx context.Context, claims ...*resourceapi.ResourceClaim) (bool, error) {
	results, err := v.Allocate(ctx, claims...)
	return err == nil && len(results) == len(claims), err
}

// Allocate returns what the scheduler would allocate to each of a pod's claims, or nothing if they do not all fit. The
// search for devices can take exponential time. Allocate returns an error if ctx ends during the search, or if the
// scheduler's allocator cannot evaluate a claim.
func (v View) Allocate(
	ctx context.Context, claims ...*resourceapi.ResourceClaim,
) ([]resourceapi.AllocationResult, error) {
	allocator, err := structured.NewAllocator(ctx, features, v.state(), classLister(v), v.Slices, expressions)
	if err != nil {
		return nil, err
	}
	node := &corev1.Node{Name: v.NodeName, Labels: v.NodeLabels}
	return allocator.Allocate(ctx, node, claims)
}

// state sums up v.Allocated by device, as the scheduler does. A result with admin access consumes nothing.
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

// class returns the DeviceClass with a name, or nil if there is none.
func (v View) class(name string) *resourceapi.DeviceClass {
	if i := slices.IndexFunc(v.Classes, func(c *resourceapi.DeviceClass) bool { return c.Name == name }); i >= 0 {
		return v.Classes[i]
	}
	return nil
}

// classLister gives the allocator a View's classes. It implements [structured.DeviceClassLister].
type classLister View

func (l classLister) List() ([]*resourceapi.DeviceClass, error) { return l.Classes, nil }

func (l classLister) Get(name string) (*resourceapi.DeviceClass, error) {
	if class := View(l).class(name); class != nil {
		return class, nil
	}
	return nil, fmt.Errorf("there is no DeviceClass %s", name)
}
