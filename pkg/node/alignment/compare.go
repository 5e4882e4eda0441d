package alignment

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
)

// extendedEntry is the key in [facts.claims] of the claim for a pod's extended resources. No entry of
// spec.resourceClaims can have this name.
const extendedEntry = "/extended"

// maxNamed is the number of misplaced devices that a warning names.
const maxNamed = 3

// facts are what is known about a pod's devices.
type facts struct {
	pod    *corev1.Pod
	placer *placement.Placer
	// claims has the pod's claims, by the names of their entries in spec.resourceClaims.
	claims map[string]*resourceapi.ResourceClaim
	// slices are the node's ResourceSlices, of all drivers.
	slices   []resourceapi.ResourceSlice
	assigned map[podresources.Assignment]mask.Set
}

// holdings are the devices of one container.
type holdings struct {
	// own are the NUMA nodes of this driver's devices, and claims the names of the claims that have those devices.
	own    mask.Set
	claims []string
	// others has the NUMA nodes of the other devices, by a description of the device.
	others map[string]mask.Set
}

// misaligned returns the message of the named claim's DeviceNotAligned warning, or "". A device must be on a NUMA node
// on which its container holds something of this driver's. The devices of a container that holds nothing are compared
// with the whole pod, because a NIC serves all of a pod's containers. A device without a known NUMA node passes.
func (f facts) misaligned(claim string) string {
	var all []holdings
	var ofPod mask.Set
	for _, c := range containersOf(f.pod) {
		h := f.holdingsOf(c)
		all, ofPod = append(all, h), ofPod.Union(h.own)
	}
	var found []string
	for _, h := range all {
		if h.own.IsZero() {
			h.own = ofPod
		} else if !slices.Contains(h.claims, claim) {
			continue
		}
		for device, numaNodes := range h.others {
			near := f.placer.Machine.CPUsNear(numaNodes)
			if !near.IsZero() && !h.own.IsZero() && !near.Overlaps(h.own) {
				found = append(found, fmt.Sprintf("%s is on NUMA node %s, not %s", device, near, h.own))
			}
		}
	}
	if slices.Sort(found); len(found) == 0 {
		return ""
	}
	if found = slices.Compact(found); len(found) > maxNamed {
		found = append(found[:maxNamed], fmt.Sprintf("and %d more", len(found)-maxNamed))
	}
	return fmt.Sprintf("pod %s has devices away from its CPUs and memory: %s; name them in the annotation %s, "+
		"and give each NUMA node's devices of a device plugin a resource name of their own",
		f.pod.Name, strings.Join(found, "; "), v1alpha1.AnnotationAlignWith)
}

func (f facts) holdingsOf(c corev1.Container) holdings {
	h := holdings{others: map[string]mask.Set{}}
	for _, reference := range f.referencesOf(c) {
		claim := f.claims[reference.Name]
		for _, result := range offer.ResultsOf(claim) {
			isNamed := reference.Request == "" || reference.Request == resourceclaim.BaseRequestRef(result.Request)
			if !isNamed || ptr.Deref(result.AdminAccess, false) {
				continue
			}
			if result.Driver != v1alpha1.DriverName {
				h.others[result.Driver+"/"+result.Device] = f.numaNodesOf(result)
			} else if device, ok := f.placer.Device(result.Device); ok {
				h.own, h.claims = h.own.Union(f.placer.Machine.CPUsNear(mask.Of(device.NUMANode))), append(h.claims, claim.Name)
			}
		}
	}
	for device, numaNodes := range f.assigned {
		if device.Container == c.Name {
			h.others[fmt.Sprintf("%s %.63q", device.Resource, device.ID)] = numaNodes
		}
	}
	return h
}

// referencesOf returns a container's resources.claims, and the requests that stand for its extended resources.
func (f facts) referencesOf(c corev1.Container) []corev1.ResourceClaim {
	references := slices.Clone(c.Resources.Claims)
	if extended := f.pod.Status.ExtendedResourceClaimStatus; extended != nil {
		for _, mapping := range extended.RequestMappings {
			if mapping.ContainerName == c.Name {
				references = append(references, corev1.ResourceClaim{Name: extendedEntry, Request: mapping.RequestName})
			}
		}
	}
	return references
}

// numaNodesOf returns the NUMA nodes that another driver publishes for an allocated device.
func (f facts) numaNodesOf(result resourceapi.DeviceRequestAllocationResult) (numaNodes mask.Set) {
	for _, slice := range f.slices {
		for _, device := range slice.Spec.Devices {
			if slice.Spec.Driver == result.Driver && slice.Spec.Pool.Name == result.Pool && device.Name == result.Device {
				numaNodes = numaNodes.Union(published(device, result.Driver))
			}
		}
	}
	return numaNodes
}

// published returns the NUMA nodes in a device's attributes. A driver may leave its own domain out of an attribute's
// name.
func published(device resourceapi.Device, driver string) (numaNodes mask.Set) {
	for _, name := range offer.NUMANodeAttributes {
		for _, spelling := range []string{string(name), strings.TrimPrefix(string(name), driver+"/")} {
			attribute := device.Attributes[resourceapi.QualifiedName(spelling)]
			for _, id := range append(slices.Clone(attribute.IntValues), ptr.Deref(attribute.IntValue, -1)) {
				if id >= 0 && id < mask.Limit {
					numaNodes.Add(int(id))
				}
			}
		}
	}
	return numaNodes
}

func containersOf(pod *corev1.Pod) []corev1.Container {
	return slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
}
