package prepare

import (
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/utils/ptr"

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
// record. Only the first device of each request carries the request's CDI id, because the kubelet shows the health of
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
			ShareID:    ptr.To(types.UID(share.ShareID)),
			Metadata:   &kubeletplugin.DeviceMetadata{Attributes: p.metadata(share)},
		}
		if request := share.BaseRequest(); !named[request] {
			named[request] = true
			devices[i].CDIDeviceIDs = []string{cdi.DeviceID(record.UID, request)}
		}
	}
	return devices
}

// metadata returns the attributes of one share for DRA's device metadata file, which is mounted into the container: the
// device's published attributes, and the share's CPUs and NUMA nodes as "cpus" and "mems".
func (p *Plugin) metadata(share *placement.Share) map[string]resourceapi.DeviceAttribute {
	attributes := map[string]resourceapi.DeviceAttribute{
		attributeCPUs: {StringValue: ptr.To(share.CPUs.String())},
		attributeMems: {StringValue: ptr.To(share.Mems.String())},
	}
	if device, ok := p.State.Placer().Device(share.Device); ok {
		for name, value := range slices.Attributes(device) {
			attributes[string(name)] = value
		}
	}
	return attributes
}
