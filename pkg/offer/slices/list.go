package slices

import (
	"fmt"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer"
)

// SliceList is a v1 List of ResourceSlices, as kubectl reads and prints one.
type SliceList struct {
	metav1.TypeMeta `json:",inline"`
	Items           []*resourceapi.ResourceSlice `json:"items"`
}

// List returns the ResourceSlices of [Resources] as complete API objects, for printing and simulation.
// Their names start with an index, because the scheduler's allocator goes through slices by name, and
// should meet the devices in the offer's order.
func List(nodeName string, offer *offer.Offer) SliceList {
	list := SliceList{APIVersion: "v1", Kind: "List"}
	slices := Resources(nodeName, offer).Pools[nodeName].Slices
	pool := resourceapi.ResourcePool{Name: nodeName, Generation: 1, ResourceSliceCount: int64(len(slices))}
	for i, slice := range slices {
		list.Items = append(list.Items, &resourceapi.ResourceSlice{
			APIVersion: resourceapi.SchemeGroupVersion.String(),
			Kind:       "ResourceSlice",
			Name:       sliceName(nodeName, i),
			Spec: resourceapi.ResourceSliceSpec{
				Driver: v1alpha1.DriverName, NodeName: &nodeName, Pool: pool, Devices: slice.Devices,
			},
		})
	}
	return list
}

// sliceName returns the name of a node's slice, cut to the length that the API allows.
func sliceName(nodeName string, index int) string {
	name := fmt.Sprintf("%02d-%s-%s", index, v1alpha1.DriverName, nodeName)
	return strings.TrimRight(name[:min(len(name), validation.DNS1123SubdomainMaxLength)], ".-")
}
