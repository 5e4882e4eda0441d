package snapshot

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Share is what one allocation result of a claim has of one of the driver's devices.
type Share struct {
	Namespace string `json:"namespace"`
	Claim     string `json:"claim"`
	Request   string `json:"request"`
	Node      string `json:"node"`
	Device    string `json:"device"`
	// Pods are those that the claim is reserved for.
	Pods []string `json:"pods,omitempty"`
	// Amounts has no zeros.
	Amounts map[resourceapi.QualifiedName]resource.Quantity `json:"amounts,omitempty"`
	// Prepared means that the node has reported the fields that follow.
	Prepared              bool `json:"prepared"`
	v1alpha1.DeviceStatus `json:",inline"`
}

// Shares returns a claim's shares. Admin access holds nothing, and is not one.
func Shares(claim *resourceapi.ResourceClaim) []Share {
	if claim.Status.Allocation == nil {
		return nil
	}
	var pods []string
	for _, consumer := range claim.Status.ReservedFor {
		if consumer.APIGroup == "" && consumer.Resource == "pods" {
			pods = append(pods, consumer.Name)
		}
	}
	var shares []Share
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Driver != v1alpha1.DriverName || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		share := Share{
			Namespace: claim.Namespace, Claim: claim.Name, Request: result.Request, Node: result.Pool, Device: result.Device,
			Pods: pods, Amounts: maps.Clone(result.ConsumedCapacity),
		}
		maps.DeleteFunc(share.Amounts, func(_ resourceapi.QualifiedName, amount resource.Quantity) bool { return amount.IsZero() })
		share.DeviceStatus, share.Prepared = statusOf(claim, result)
		shares = append(shares, share)
	}
	return shares
}

func statusOf(claim *resourceapi.ResourceClaim, result resourceapi.DeviceRequestAllocationResult) (v1alpha1.DeviceStatus, bool) {
	for _, device := range claim.Status.Devices {
		var status v1alpha1.DeviceStatus
		if device.Driver == result.Driver && device.Device == result.Device && ptr.Deref(device.ShareID, "") == string(ptr.Deref(result.ShareID, "")) &&
			device.Data != nil && json.Unmarshal(device.Data.Raw, &status) == nil {
			return status, true
		}
	}
	return v1alpha1.DeviceStatus{}, false
}

// DescribeAmounts returns text such as "cpu 4, memory 1Gi".
func (s Share) DescribeAmounts() string {
	var parts []string
	for _, name := range CapacityNames(s.Amounts) {
		parts = append(parts, string(name)+" "+new(s.Amounts[name]).String())
	}
	return strings.Join(parts, ", ")
}

// CapacityNames returns the keys of a map in the order that people write them:
// cpu, memory, hugepages.
func CapacityNames[V any](capacities map[resourceapi.QualifiedName]V) []resourceapi.QualifiedName {
	var first, last []resourceapi.QualifiedName
	for _, name := range slices.Sorted(maps.Keys(capacities)) {
		if strings.HasPrefix(string(name), v1alpha1.CapacityHugepagesPrefix) {
			last = append(last, name)
		} else {
			first = append(first, name)
		}
	}
	return append(first, last...)
}
