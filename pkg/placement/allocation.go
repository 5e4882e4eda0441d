package placement

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// Allocation is what the scheduler allocated to one claim from this driver's devices on one node.
// [AllocationOf] sets Claim and Results. The caller may fill in the other fields before placing it.
type Allocation struct {
	Claim   grant.ClaimRef
	Results []Result
	// Grouped holds the records of the node's other claims that can affect where this claim is placed; see
	// [Record.IsGrouped]. The [Placer] searches these records for the pod's peers, and for claims with which this claim
	// should not share an L3 cache because of a ClaimConfig's awayFrom.
	Grouped []*Record
	// Member says which AppGroup and workload the claim's pod belongs to, or is nil if the pod is in no AppGroup.
	Member *Member
	// MemberErr, if set, says why Member is missing or incomplete.
	MemberErr error
	// Withheld are the CPUs that the host keeps from all pods at this moment, which the offer may not reflect yet.
	Withheld mask.Set
	// TuningOff says that the node applies no tuning.
	TuningOff bool
}

// HasCPUs reports whether the claim was allocated any exclusive CPUs.
func (a Allocation) HasCPUs() bool {
	return slices.ContainsFunc(a.Results, func(result Result) bool { return result.Amounts.CPUs > 0 })
}

// Result is what one request of a claim was allocated from one device.
type Result struct {
	Request, Device, ShareID string
	Amounts                  offer.Amounts
	Config                   v1alpha1.ClaimConfig
	// ConfigErr, if set, says why the claim's config is invalid. Config then has the defaults.
	ConfigErr error
	// OwnTuning says that the claim's own config sets tuning, which Config leaves out.
	OwnTuning bool
}

// AllocationOf returns what a claim was allocated from this driver's devices on the named node. Its Results are empty
// if the claim has no such device. Results with admin access are left out, because they consume none of a device's
// capacity. AllocationOf fails if a result has amounts that this driver cannot have offered; see [offer.Consumed].
func AllocationOf(claim *resourceapi.ResourceClaim, nodeName string) (Allocation, error) {
	ref := grant.ClaimRef{UID: string(claim.UID), Namespace: claim.Namespace, Name: claim.Name}
	allocation := Allocation{Claim: ref}
	if claim.Status.Allocation == nil {
		return allocation, nil
	}
	devices := claim.Status.Allocation.Devices
	for _, result := range devices.Results {
		ofThisNode := result.Driver == v1alpha1.DriverName && result.Pool == nodeName
		if !ofThisNode || ptr.Deref(result.AdminAccess, false) {
			continue
		}
		r := Result{Request: result.Request, Device: result.Device, ShareID: string(ptr.Deref(result.ShareID, ""))}
		var err error
		if r.Amounts, err = offer.Consumed(result); err != nil {
			return Allocation{}, err
		}
		r.Config, r.ConfigErr = config.ForResult(devices.Config, result)
		r.OwnTuning = config.HasOwnTuning(devices.Config, result)
		allocation.Results = append(allocation.Results, r)
	}
	return allocation, nil
}

// Matches reports whether the record is the placement of this allocation, and not of an earlier allocation of the
// same claim. It can tell because the scheduler gives each result a new ShareID whenever it allocates a claim.
func (a Allocation) Matches(record *Record) bool {
	return slices.EqualFunc(a.Results, record.Shares, func(result Result, share Share) bool {
		return result.Request == share.Request && result.Device == share.Device && result.ShareID == share.ShareID
	})
}
