package prepare

import (
	"maps"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	metadatav1beta1 "k8s.io/dynamic-resource-allocation/api/metadata/v1beta1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/offer/slices"
	"github.com/dranuma/dranuma/pkg/placement"
)

// These attributes of the device metadata have a share's CPUs and NUMA nodes.
const (
	attributeCPUs = "cpus"
	attributeMems = "mems"
)

// devices returns the devices with which the daemon answers the kubelet's prepare: one for each share of the claim's
// record. Only the first device of each request carries the request's CDI ids, because the kubelet shows the health of
// only one of the devices that share an id.
func (p *Plugin) devices(record *placement.Record) []kubeletplugin.Device {
	devices := make([]kubeletplugin.Device, len(record.Shares))
	named := map[string]bool{}
	for i := range record.Shares {
		share := &record.Shares[i]
		devices[i] = kubeletplugin.Device{
			Requests:   []string{share.Request},
			PoolName:   p.NodeName,
			DeviceName: share.Device,
			ShareID:    new(types.UID(share.ShareID)),
		}
		if request := share.BaseRequest(); !named[request] {
			named[request] = true
			devices[i].CDIDeviceIDs = []string{cdi.DeviceID(record.UID, request), cdi.MetadataID(record.UID, request)}
		}
	}
	return devices
}

// deviceMetadata returns the content of DRA's device metadata file, which is mounted into the container, for each
// request of a claim.
func (p *Plugin) deviceMetadata(
	claim *resourceapi.ResourceClaim, record *placement.Record,
) map[string]*metadatav1beta1.DeviceMetadata {
	byRequest := map[string]*metadatav1beta1.DeviceMetadata{}
	for i := range record.Shares {
		share := &record.Shares[i]
		content := byRequest[share.BaseRequest()]
		if content == nil {
			content = &metadatav1beta1.DeviceMetadata{
				Name: record.Name, Namespace: record.Namespace, UID: types.UID(record.UID), Generation: 1,
				Requests: []metadatav1beta1.DeviceMetadataRequest{{Name: share.Request}},
			}
			if name, ok := claim.Annotations[resourceapi.PodResourceClaimAnnotation]; ok {
				content.PodClaimName = &name
			}
			byRequest[share.BaseRequest()] = content
		}
		content.Requests[0].Devices = append(content.Requests[0].Devices, metadatav1beta1.Device{
			Driver: v1alpha1.DriverName, Pool: p.NodeName, Name: share.Device, Attributes: p.attributes(share),
		})
	}
	return byRequest
}

// attributes returns the published attributes of a share's device, and the share's CPUs and NUMA nodes as "cpus" and
// "mems".
func (p *Plugin) attributes(share *placement.Share) map[resourceapi.QualifiedName]resourceapi.DeviceAttribute {
	attributes := map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
		attributeCPUs: {StringValue: new(share.CPUs.String())},
		attributeMems: {StringValue: new(share.Mems.String())},
	}
	if device, ok := p.State.Placer().Device(share.Device); ok {
		maps.Copy(attributes, slices.Attributes(device))
	}
	return attributes
}
