package placement

import (
	"maps"
	"slices"
	"time"

	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// Record is the placement of one prepared claim. Its JSON form is what the ledger stores. It says
// nothing about the machine's capacity, such as a NUMA node's total memory, because that can differ
// from one boot to the next. A Record is shared between goroutines, and must not be changed.
type Record struct {
	grant.ClaimRef
	PreparedAt time.Time `json:"preparedAt"`
	Shares     []Share   `json:"shares"`
	// Member says which AppGroup and workload the claim's pod belongs to, so that later peers can be
	// placed near it. It is nil unless the claim has exclusive CPUs and its pod is in an AppGroup.
	Member *Member `json:"member,omitempty"`
	// Vacated means that the claim has given up its placement for a new allocation, and is yet to be placed again. The
	// shares then hold nothing, and no container may start with them.
	Vacated bool `json:"vacated,omitempty"`
}

// Member says which AppGroup of its namespace a pod belongs to, and which of that AppGroup's workloads.
type Member struct {
	AppGroup string `json:"appGroup"`
	Workload string `json:"workload"`
	// Peers are the workloads that the pod talks to, sorted.
	Peers []string `json:"peers,omitempty"`
}

// Share is the part of a [Record] for one allocation result: the CPUs and memory that one request
// got from one device.
type Share struct {
	// Request is the name of the claim's request that the share is for. For a subrequest it is "request/subrequest".
	Request string `json:"request"`
	// Device is the name of the device in the allocation result. It is empty in a record that the daemon rebuilt from
	// the grants of running containers, until [Placer.Refit] takes the name from the claim's allocation.
	Device string `json:"device"`
	// ShareID is copied from the allocation result. It is empty while Device is.
	ShareID string `json:"shareID"`
	grant.Resources
	// HugepagesMounts has, for each page size, the path at which containers get a hugetlbfs.
	HugepagesMounts map[hugepage.Size]string `json:"hugepagesMounts,omitempty"`
	// Group is the group that the request's ClaimConfig names. Later claims that ask to be away from this group are
	// kept out of the share's L3 caches. It is set only if the share has exclusive CPUs.
	Group string `json:"group,omitempty"`
	// AwayFrom is the awayFrom list of the request's ClaimConfig. Later claims in these groups are kept out of the
	// share's L3 caches. It is set only if the share has exclusive CPUs.
	AwayFrom []string `json:"awayFrom,omitempty"`
	// Peers says how many of the pod's peers had an L3 cache in common with the share when it was
	// placed. It is nil if the pod had no peers on the node.
	Peers *v1alpha1.PeerStatus `json:"peers,omitempty"`
	// Warnings say which preferences or settings could not be honoured when the share was placed.
	Warnings []v1alpha1.Warning `json:"warnings,omitempty"`
}

// BaseRequest returns the name of the share's request without any subrequest. Containers refer to
// the request by this name.
func (s *Share) BaseRequest() string { return resourceclaim.BaseRequestRef(s.Request) }

// CPUs returns the exclusive CPUs of all shares.
func (r *Record) CPUs() (cpus mask.Set) {
	for i := range r.Shares {
		cpus = cpus.Union(r.Shares[i].CPUs)
	}
	return cpus
}

// HugepagesMounts returns, for each page size, the path at which the containers that name a request get a hugetlbfs.
func (r *Record) HugepagesMounts(request string) map[hugepage.Size]string {
	paths := map[hugepage.Size]string{}
	for i := range r.Shares {
		if r.Shares[i].BaseRequest() == request {
			maps.Copy(paths, r.Shares[i].HugepagesMounts)
		}
	}
	return paths
}

// Vacate returns a vacated record of the same claim. Its shares only name the requests and devices of this record.
func (r *Record) Vacate() *Record {
	vacated := &Record{ClaimRef: r.ClaimRef, PreparedAt: r.PreparedAt, Vacated: true}
	for i := range r.Shares {
		share := &r.Shares[i]
		vacated.Shares = append(vacated.Shares, Share{Request: share.Request, Device: share.Device, ShareID: share.ShareID})
	}
	return vacated
}

// IsRecovered reports whether the record was rebuilt from grants and has not been refitted yet. Such a record lacks
// whatever a grant does not have, such as devices, groups and peers.
func (r *Record) IsRecovered() bool { return len(r.Shares) > 0 && r.Shares[0].Device == "" }

// IsGrouped reports whether the record can affect which L3 caches other claims prefer. That is so
// if its ClaimConfig sets group or awayFrom, or if its pod is in an AppGroup.
func (r *Record) IsGrouped() bool {
	for i := range r.Shares {
		if r.Shares[i].Group != "" || len(r.Shares[i].AwayFrom) > 0 {
			return true
		}
	}
	return r.Member != nil
}

// Grants returns one grant for each of the claim's requests. Each grant is the sum of that request's shares.
func (r *Record) Grants() (grants grant.Set) {
	for i := range r.Shares {
		request := r.Shares[i].BaseRequest()
		at := slices.IndexFunc(grants, func(g grant.Grant) bool { return g.Request == request })
		if at < 0 {
			at, grants = len(grants), append(grants, grant.Grant{Claim: r.ClaimRef, Request: request})
		}
		grants[at].Resources = grants[at].Plus(r.Shares[i].Resources)
	}
	return grants
}

// HeldBy returns the amounts that the claims with these records hold, by device name.
func HeldBy(records []*Record) map[string]offer.Amounts {
	held := map[string]offer.Amounts{}
	for _, record := range records {
		for i := range record.Shares {
			share := &record.Shares[i]
			sum := held[share.Device]
			held[share.Device] = offer.Amounts{
				CPUs: sum.CPUs + share.CPUs.Len(), MilliCPU: sum.MilliCPU + share.Pooled() + share.Reclaimed(),
				Memory: sum.Memory + share.Memory, Hugepages: sum.Hugepages.Plus(share.Hugepages),
			}
		}
	}
	return held
}

// UsageOf returns how much of each device is used by the prepared claims with these records. It leaves
// [transition.Usage.Settled] false, because records do not cover claims that are allocated but not yet prepared.
func UsageOf(records []*Record) transition.Usage {
	usage := transition.Usage{Held: map[string]mask.Set{}, Allocated: map[string]transition.Load{}}
	for _, record := range records {
		if record.Vacated {
			continue
		}
		for i := range record.Shares {
			share := &record.Shares[i]
			if share.Device == "" {
				// A record that was rebuilt from running containers names no device, so skip the share. The caller has to count
				// that claim from its allocation, like a claim that is not yet prepared.
				continue
			}
			usage.Held[share.Device] = usage.Held[share.Device].Union(share.CPUs)
			amounts := offer.Amounts{MilliCPU: share.Pooled(), Memory: share.Memory, Hugepages: share.Hugepages}
			usage.Add(share.Device, amounts)
		}
	}
	return usage
}
