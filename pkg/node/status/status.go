package report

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
	"github.com/dranuma/dranuma/pkg/ledger"
)

// maxMessage keeps a device's data within the API's 10 KiB.
const maxMessage = 500

// harmless are the warnings that leave a claim with all that it should have.
var harmless = []v1alpha1.Reason{v1alpha1.ReasonDriftRepaired, v1alpha1.ReasonRecovered, v1alpha1.ReasonClaimUnused, v1alpha1.ReasonUnaccounted}

// describes reports whether the record is of the claim's present allocation.
func (s *claimState) describes(claim *resourceapi.ResourceClaim) bool {
	return slices.ContainsFunc(claim.Status.Allocation.Devices.Results, func(result resourceapi.DeviceRequestAllocationResult) bool {
		return string(ptr.Deref(result.ShareID, "")) == s.record.Shares[0].ShareID
	})
}

// devices returns the claim's device statuses with ours brought up to date. It
// leaves those of other drivers alone.
func (s *claimState) devices(claim *resourceapi.ResourceClaim) ([]resourceapi.AllocatedDeviceStatus, error) {
	devices := claim.Status.DeepCopy().Devices
	for _, result := range claim.Status.Allocation.Devices.Results {
		shareID := string(ptr.Deref(result.ShareID, ""))
		share := slices.IndexFunc(s.record.Shares, func(share ledger.Share) bool { return share.ShareID == shareID })
		if result.Driver != v1alpha1.DriverName || share < 0 {
			continue
		}
		at := slices.IndexFunc(devices, func(d resourceapi.AllocatedDeviceStatus) bool {
			return d.Driver == result.Driver && ptr.Deref(d.ShareID, "") == shareID
		})
		if at < 0 {
			at = len(devices)
			devices = append(devices, resourceapi.AllocatedDeviceStatus{Driver: result.Driver, Pool: result.Pool, Device: result.Device, ShareID: &shareID})
		}
		if err := setStatus(&devices[at], s.data(&s.record.Shares[share])); err != nil {
			return nil, err
		}
	}
	return devices, nil
}

func (s *claimState) data(share *ledger.Share) v1alpha1.DeviceStatus {
	data := v1alpha1.DeviceStatus{
		CPUs:     share.CPUs.String(),
		PoolCPUs: share.Floors().String(),
		Mems:     share.Mems.String(),
		Owner:    s.owner.Name,
		Peers:    share.Peers,
		Warnings: slices.Concat(share.Warnings, s.warnings),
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

func setStatus(device *resourceapi.AllocatedDeviceStatus, data v1alpha1.DeviceStatus) error {
	// The API server orders the keys its own way, so bytes cannot be compared.
	var stored v1alpha1.DeviceStatus
	if device.Data == nil || json.Unmarshal(device.Data.Raw, &stored) != nil || !reflect.DeepEqual(stored, data) {
		raw, err := json.Marshal(data)
		if err != nil {
			return err
		}
		device.Data = &runtime.RawExtension{Raw: raw}
	}
	degraded := metav1.Condition{Type: v1alpha1.ConditionDegraded, Status: metav1.ConditionFalse, Reason: "AsRequested"}
	if i := slices.IndexFunc(data.Warnings, func(w v1alpha1.Warning) bool {
		return !slices.Contains(harmless, w.Reason)
	}); i >= 0 {
		degraded.Status, degraded.Reason, degraded.Message = metav1.ConditionTrue, string(data.Warnings[i].Reason), data.Warnings[i].Message
	}
	meta.SetStatusCondition(&device.Conditions, metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Prepared"})
	meta.SetStatusCondition(&device.Conditions, degraded)
	return nil
}
