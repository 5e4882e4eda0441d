package publish

import (
	"fmt"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
)

// SliceList is a v1 List of ResourceSlices, as kubectl reads and prints one.
type SliceList struct {
	metav1.TypeMeta `json:",inline"`
	Items           []*resourceapi.ResourceSlice `json:"items"`
}

// List returns [Resources] as complete objects, for use without a controller.
// Their names sort in the order of their devices, which the allocator follows.
func List(nodeName string, offer *allocatable.Offer) SliceList {
	list := SliceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	pool := Resources(nodeName, offer).Pools[nodeName]
	for i, slice := range pool.Slices {
		list.Items = append(list.Items, &resourceapi.ResourceSlice{
			TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "ResourceSlice"},
			ObjectMeta: metav1.ObjectMeta{Name: sliceName(nodeName, i)},
			Spec: resourceapi.ResourceSliceSpec{
				Driver:   v1alpha1.DriverName,
				NodeName: &nodeName,
				Pool:     resourceapi.ResourcePool{Name: nodeName, Generation: 1, ResourceSliceCount: int64(len(pool.Slices))},
				Devices:  slice.Devices,
			},
		})
	}
	return list
}

// sliceName shortens the node's name if the whole would be too long.
func sliceName(nodeName string, index int) string {
	name := fmt.Sprintf("%02d-%s-%s", index, v1alpha1.DriverName, nodeName)
	return strings.TrimRight(name[:min(len(name), validation.DNS1123SubdomainMaxLength)], ".-")
}
