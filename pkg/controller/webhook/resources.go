package webhook

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer"
)

// slicesTimeout limits the wait for the cache of ResourceSlices, which is filled on first use. It is well below the
// time that the API server gives the webhook.
const slicesTimeout = 3 * time.Second

// TrimSlice is the transform for a cache of ResourceSlices. It keeps only a slice's node, and its attributes for the
// resources of device plugins, all on one device.
func TrimSlice(object any) (any, error) {
	slice, ok := object.(*resourceapi.ResourceSlice)
	if !ok {
		return object, nil
	}
	kept := map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{}
	for _, device := range slice.Spec.Devices {
		for name, value := range device.Attributes {
			if strings.HasPrefix(string(name), v1alpha1.AttributeResourcePrefix) {
				kept[name] = value
			}
		}
	}
	meta := metav1.ObjectMeta{Name: slice.Name, ResourceVersion: slice.ResourceVersion}
	spec := resourceapi.ResourceSliceSpec{NodeName: slice.Spec.NodeName, Devices: []resourceapi.Device{{Attributes: kept}}}
	return &resourceapi.ResourceSlice{ObjectMeta: meta, Spec: spec}, nil
}

// resourceWarnings tells a pod's author where the scheduler cannot align the pod with the given resources of device
// plugins.
func (a Aligner) resourceWarnings(ctx context.Context, resources []string) (warnings []string) {
	if len(resources) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, slicesTimeout)
	defer cancel()
	var list resourceapi.ResourceSliceList
	if err := a.Slices.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return []string{fmt.Sprintf("whether one NUMA node has all devices of %s is unknown: list ResourceSlices: %v",
			strings.Join(resources, " and of "), err)}
	}
	for _, resource := range resources {
		warnings = append(warnings, warningsAbout(resource, list.Items)...)
	}
	return warnings
}

func warningsAbout(resource string, published []resourceapi.ResourceSlice) (warnings []string) {
	attribute, numaNodes := resourceapi.QualifiedName(offer.ResourceAttribute(resource)), map[string]int64{}
	for _, slice := range published {
		for _, device := range slice.Spec.Devices {
			if count := device.Attributes[attribute].IntValue; count != nil {
				numaNodes[ptr.Deref(slice.Spec.NodeName, "")] = *count
			}
		}
	}
	if len(numaNodes) == 0 {
		return []string{fmt.Sprintf("no node with %s has a device plugin for %s, so the pod stays Pending until one does",
			v1alpha1.DriverName, resource)}
	}
	var several, unknown []string
	for _, node := range slices.Sorted(maps.Keys(numaNodes)) {
		if numaNodes[node] > 1 {
			several = append(several, node)
		} else if numaNodes[node] == 0 {
			unknown = append(unknown, node)
		}
	}
	if len(several) > 0 {
		warnings = append(warnings, fmt.Sprintf("on %s, several NUMA nodes have devices of %s, and the pod may get a "+
			"distant one; have the device plugin give each NUMA node's devices a resource name of their own",
			someNodes(several), resource))
	}
	if len(unknown) > 0 {
		warnings = append(warnings, fmt.Sprintf("on %s, the device plugin reports no NUMA nodes for %s, "+
			"so the pod is not aligned with it there", someNodes(unknown), resource))
	}
	return warnings
}

func someNodes(names []string) string {
	if len(names) == 1 {
		return "node " + names[0]
	}
	return fmt.Sprintf("%d nodes, such as %s", len(names), names[0])
}
