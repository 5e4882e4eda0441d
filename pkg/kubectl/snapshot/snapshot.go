// Package snapshot holds the API objects from which the kubectl plugin makes its reports. It also reads from a claim's
// status what the claim was given of this driver's devices. It does no I/O; package fetch fills its types.
package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Cluster is the objects that one command has read from a cluster, with a note of what the user may not read.
type Cluster struct {
	Nodes []*corev1.Node
	// NamesOnly means that the user may not list Node objects. The entries of Nodes then have only their names, which are
	// taken from the ResourceSlices.
	NamesOnly bool
	Slices    []*resourceapi.ResourceSlice
	Classes   []*resourceapi.DeviceClass
	Claims    []*resourceapi.ResourceClaim
	// TaintRules are the cluster's DeviceTaintRules. The taints that they add are not in Slices.
	TaintRules []*resourceapi.DeviceTaintRule
	// Priorities has the priority of each pod that holds a claim, by the pod's UID, as far as the user may list pods.
	Priorities map[types.UID]int32
	// Daemon is the driver's pod on the node of the pod that is explained. It is nil if that is not known.
	Daemon *corev1.Pod
	// Partial means that the user may not list the claims of all namespaces. [Cluster.Claims] may then be incomplete, and
	// devices may have less room than they seem to.
	Partial bool
	// NoDevices means that the user was forbidden to list ResourceSlices, DeviceClasses or both. All other fields except
	// [Cluster.Gaps] are then empty.
	NoDevices bool
	// Gaps are warnings for the user. Each names a kind of object that the user may not read, and says what the command's
	// output lacks as a result.
	Gaps []string
}

// Pod is a pod together with its claims and its warning Events.
type Pod struct {
	*corev1.Pod
	// Claims has the claims of spec.resourceClaims. A claim that several entries name is listed once.
	Claims []PodClaim
	// Warnings are the pod's Events of type Warning, the oldest first.
	Warnings []*corev1.Event
}

// PodClaim is one entry of a pod's spec.resourceClaims.
type PodClaim struct {
	// Name is the name of the ResourceClaim. It is empty while a claim has yet to be made from Template.
	Name string
	// Claim is the ResourceClaim, or nil if it does not exist.
	Claim *resourceapi.ResourceClaim
	// Template is the name of the ResourceClaimTemplate, or empty if the entry names a claim directly.
	Template string
	// TemplateMissing means that the ResourceClaimTemplate does not exist. It is always false once the claim has been
	// made, because the template is then not looked up.
	TemplateMissing bool
}

// LastWarning returns the message of the pod's latest warning Event with the given reason, or "" if there is none.
func (p Pod) LastWarning(reason string) string {
	for _, event := range slices.Backward(p.Warnings) {
		if event.Reason == reason {
			return event.Message
		}
	}
	return ""
}

// SlicePool identifies the DRA resource pool that a ResourceSlice is part of.
type SlicePool struct{ Driver, Name string }

// SlicePoolOf returns the resource pool that a slice is part of.
func SlicePoolOf(slice *resourceapi.ResourceSlice) SlicePool {
	return SlicePool{slice.Spec.Driver, slice.Spec.Pool.Name}
}

// SlicesByNode returns the ResourceSlices by the name of their node. Like the scheduler, it leaves out slices from
// older generations of a resource pool. Slices that are not local to one node have the key "".
func (c Cluster) SlicesByNode() map[string][]*resourceapi.ResourceSlice {
	latest := map[SlicePool]int64{}
	for _, slice := range c.Slices {
		latest[SlicePoolOf(slice)] = max(latest[SlicePoolOf(slice)], slice.Spec.Pool.Generation)
	}
	byNode := map[string][]*resourceapi.ResourceSlice{}
	for _, slice := range c.Slices {
		if slice.Spec.Pool.Generation == latest[SlicePoolOf(slice)] {
			node := ptr.Deref(slice.Spec.NodeName, "")
			byNode[node] = append(byNode[node], slice)
		}
	}
	return byNode
}
