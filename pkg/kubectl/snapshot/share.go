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

// Share is the part of one of this driver's devices that one request of a claim was given. It combines two parts of the
// claim's status: the scheduler's allocation result, and the device status that the daemon wrote for that result.
type Share struct {
	Namespace string `json:"namespace"`
	Claim     string `json:"claim"`
	Request   string `json:"request"`
	Node      string `json:"node"`
	Device    string `json:"device"`
	// Pods names the pods that the claim is reserved for.
	Pods []string `json:"pods,omitempty"`
	// Amounts is how much the share consumes of each capacity. Capacities of which it consumes nothing are left out.
	Amounts map[resourceapi.QualifiedName]resource.Quantity `json:"amounts,omitempty"`
	// Prepared means that the daemon has prepared the claim and reported on it. Until then, DeviceStatus is empty.
	Prepared              bool `json:"prepared"`
	v1alpha1.DeviceStatus `json:",inline"`
}

// Shares returns a [Share] for each of a claim's allocation results on this driver's devices. It leaves out results
// with admin access, which hold nothing, and returns nil for a claim that is not allocated.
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
		maps.DeleteFunc(share.Amounts, func(_ resourceapi.QualifiedName, q resource.Quantity) bool { return q.IsZero() })
		share.readStatus(claim.Status.Devices, string(ptr.Deref(result.ShareID, "")))
		shares = append(shares, share)
	}
	return shares
}

// readStatus searches a claim's device statuses for the one that has s.Device and the given share ID. If that status
// exists and parses, readStatus copies it into s and sets s.Prepared.
func (s *Share) readStatus(devices []resourceapi.AllocatedDeviceStatus, shareID string) {
	for _, d := range devices {
		var status v1alpha1.DeviceStatus
		sameShare := d.Driver == v1alpha1.DriverName && d.Device == s.Device && ptr.Deref(d.ShareID, "") == shareID
		if sameShare && d.Data != nil && json.Unmarshal(d.Data.Raw, &status) == nil {
			s.DeviceStatus, s.Prepared = status, true
			return
		}
	}
}

// DescribeAmounts returns the share's amounts as text such as "cpu 4, memory 1Gi".
func (s *Share) DescribeAmounts() string {
	var parts []string
	for _, name := range CapacityNames(s.Amounts) {
		parts = append(parts, string(name)+" "+new(s.Amounts[name]).String())
	}
	return strings.Join(parts, ", ")
}

// CapacityNames returns the keys of a map of capacities in the order in which reports show them: cpu, memory, and then
// the sizes of hugepages.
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
