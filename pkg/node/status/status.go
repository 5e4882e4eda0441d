package status

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/placement"
)

// maxMessage is the maximum number of bytes of a message that go into a claim's status. It keeps the data of one
// device, with all its warnings, within the API server's limit of 10 KiB.
const maxMessage = 500

// matchesAllocation reports whether the record was made for the claim's current allocation. The scheduler gives every
// allocation result a new share ID, so comparing one ID is enough.
func (s *claimState) matchesAllocation(claim *resourceapi.ResourceClaim) bool {
	results := claim.Status.Allocation.Devices.Results
	return slices.ContainsFunc(results, func(r resourceapi.DeviceRequestAllocationResult) bool {
		return string(ptr.Deref(r.ShareID, "")) == s.record.Shares[0].ShareID
	})
}

// deviceStatuses returns a copy of the claim's status.devices in which this driver's entries are up to date. The
// entries of other drivers are unchanged.
func (s *claimState) deviceStatuses(claim *resourceapi.ResourceClaim) ([]resourceapi.AllocatedDeviceStatus, error) {
	devices := claim.Status.DeepCopy().Devices
	for _, result := range claim.Status.Allocation.Devices.Results {
		shareID := string(ptr.Deref(result.ShareID, ""))
		share := slices.IndexFunc(s.record.Shares, func(share placement.Share) bool { return share.ShareID == shareID })
		if result.Driver != v1alpha1.DriverName || share < 0 {
			continue
		}
		at := slices.IndexFunc(devices, func(d resourceapi.AllocatedDeviceStatus) bool {
			return d.Driver == result.Driver && ptr.Deref(d.ShareID, "") == shareID
		})
		if at < 0 {
			at = len(devices)
			devices = append(devices, resourceapi.AllocatedDeviceStatus{
				Driver: result.Driver, Pool: result.Pool, Device: result.Device, ShareID: &shareID,
			})
		}
		if err := setStatus(&devices[at], s.deviceData(&s.record.Shares[share])); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

// warningsOf returns the warnings about one share and about the claim as a whole, in a new slice.
func (s *claimState) warningsOf(share *placement.Share) []v1alpha1.Warning {
	return slices.Concat(share.Warnings, s.warnings, s.tuningWarnings())
}

// deviceData returns the data of the status entry for one share of the claim.
func (s *claimState) deviceData(share *placement.Share) v1alpha1.DeviceStatus {
	data := v1alpha1.DeviceStatus{
		CPUs:     share.CPUs.String(),
		PoolCPUs: share.Floors().String(),
		Mems:     share.Mems.String(),
		Owner:    s.owner.Name,
		Peers:    share.Peers,
		Warnings: s.warningsOf(share),
	}
	if !share.CPUs.IsZero() {
		data.EffectiveCPUs = s.effective[share.BaseRequest()].CPUs
	}
	if !share.Mems.IsZero() {
		data.EffectiveMems = s.effective[share.BaseRequest()].Mems
	}
	switch fence := s.fences[share.BaseRequest()]; {
	case share.CPUs.IsZero():
		data.Fence = v1alpha1.FenceNone
	case fence.Kind == "" || fence == Fence{Kind: v1alpha1.FenceCPUSet}:
		data.Fence, data.FenceReason = v1alpha1.FenceCPUSet, "no container runs with the request"
	default:
		data.Fence, data.FenceReason = fence.Kind, shorten(fence.Obstacle)
	}
	for i, w := range data.Warnings {
		data.Warnings[i].Message = shorten(w.Message)
	}
	return data
}

func shorten(message string) string {
	if len(message) > maxMessage {
		return strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	return message
}

// setStatus puts data into a status entry, and sets the entry's Ready and Degraded conditions to match. An entry
// that is up to date already is not changed at all, so the caller can tell whether a write is needed.
func setStatus(device *resourceapi.AllocatedDeviceStatus, data v1alpha1.DeviceStatus) error {
	// The stored data is decoded for the comparison, because the API server reorders the keys of JSON objects.
	var stored v1alpha1.DeviceStatus
	if device.Data == nil || json.Unmarshal(device.Data.Raw, &stored) != nil || !reflect.DeepEqual(stored, data) {
		raw, err := json.Marshal(data)
		if err != nil {
			return err
		}
		device.Data = &runtime.RawExtension{Raw: raw}
	}
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Prepared"}
	degraded := metav1.Condition{Type: v1alpha1.ConditionDegraded, Status: metav1.ConditionFalse, Reason: "AsRequested"}
	if i := slices.IndexFunc(data.Warnings, degrades); i >= 0 {
		first := data.Warnings[i]
		degraded.Status, degraded.Reason, degraded.Message = metav1.ConditionTrue, string(first.Reason), first.Message
	}
	meta.SetStatusCondition(&device.Conditions, ready)
	meta.SetStatusCondition(&device.Conditions, degraded)
	return nil
}

// degrades reports whether a warning sets its claim's Degraded condition. Most warnings do. The exceptions are warnings
// about a problem that has been repaired, about one that does not harm the claim's own pod, and about managed
// interrupts, which nearly every machine has.
func degrades(w v1alpha1.Warning) bool {
	return w.Reason != v1alpha1.ReasonDriftRepaired && w.Reason != v1alpha1.ReasonRecovered &&
		w.Reason != v1alpha1.ReasonClaimUnused && w.Reason != v1alpha1.ReasonUnaccounted &&
		w.Reason != v1alpha1.ReasonInterruptsNotMoved
}
