package plugin

import (
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/publish"
)

// devices returns the kubelet's answer for a prepared claim. Only the first
// device of a request has its CDI id: of devices with the same id, the kubelet
// shows the health of one.
func (p *Plugin) devices(record *ledger.Claim) []kubeletplugin.Device {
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

// metadata returns the attributes for the container's device metadata file: the
// device's own, and the placement.
func (p *Plugin) metadata(share *ledger.Share) map[string]resourceapi.DeviceAttribute {
	attributes := map[string]resourceapi.DeviceAttribute{
		"cpus": {StringValue: ptr.To(share.CPUs.String())},
		"mems": {StringValue: ptr.To(share.Mems.String())},
	}
	if device, ok := p.Inventory.Stock().Device(share.Device); ok {
		for name, value := range publish.Attributes(device) {
			attributes[string(name)] = value
		}
	}
	return attributes
}
