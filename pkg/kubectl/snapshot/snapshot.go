// Package snapshot holds the API objects that the kubectl plugin's views are made
// from, and reads the driver's part out of them. It does no I/O.
package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

// Cluster is as much of a cluster as one user could see at one time.
type Cluster struct {
	Nodes []*corev1.Node
	// NamesOnly means that the user may not list Nodes, which come from the slices.
	NamesOnly bool
	Slices    []*resourceapi.ResourceSlice
	Classes   []*resourceapi.DeviceClass
	Claims    []*resourceapi.ResourceClaim
	// Partial means that claims may be missing, so less may be free than it seems.
	Partial bool
	// NoDevices means that the user may not read slices or classes.
	NoDevices bool
	// Gaps say what the user may not read, and what follows from that.
	Gaps []string
}

// Pod is a pod with what it refers to.
type Pod struct {
	*corev1.Pod
	// Claims has each claim of spec.resourceClaims once, however often it is named.
	Claims []PodClaim
	// Warnings are the pod's Events of that type, the oldest first.
	Warnings []*corev1.Event
}

// PodClaim is one entry of a pod's spec.resourceClaims.
type PodClaim struct {
	// Name is that of the ResourceClaim, and empty until a template has given one.
	Name string
	// Claim is nil if there is none of that name.
	Claim    *resourceapi.ResourceClaim
	Template string
	// TemplateMissing is known only while Name is empty.
	TemplateMissing bool
}

// LastWarning returns the message of the pod's latest warning with a reason, or "".
func (p Pod) LastWarning(reason string) string {
	for _, event := range slices.Backward(p.Warnings) {
		if event.Reason == reason {
			return event.Message
		}
	}
	return ""
}

// Pool identifies a pool of devices.
type Pool struct{ Driver, Name string }

// PoolOf returns the pool that a slice is part of.
func PoolOf(slice *resourceapi.ResourceSlice) Pool {
	return Pool{slice.Spec.Driver, slice.Spec.Pool.Name}
}

// SlicesByNode returns the slices of each pool's latest generation. Those that are
// not local to one node are under "".
func (c Cluster) SlicesByNode() map[string][]*resourceapi.ResourceSlice {
	latest := map[Pool]int64{}
	for _, slice := range c.Slices {
		latest[PoolOf(slice)] = max(latest[PoolOf(slice)], slice.Spec.Pool.Generation)
	}
	byNode := map[string][]*resourceapi.ResourceSlice{}
	for _, slice := range c.Slices {
		var node string
		if slice.Spec.NodeName != nil {
			node = *slice.Spec.NodeName
		}
		if slice.Spec.Pool.Generation == latest[PoolOf(slice)] {
			byNode[node] = append(byNode[node], slice)
		}
	}
	return byNode
}
