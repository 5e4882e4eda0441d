package ledger

import (
	"strings"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Claim is the placement of one prepared claim. It holds no totals of the
// machine, which can differ from one boot to the next. It is never changed.
type Claim struct {
	grant.Claim
	PreparedAt time.Time `json:"preparedAt"`
	Shares     []Share   `json:"shares"`
	// Member is nil unless the claim has CPUs, and its pod is in an AppGroup.
	Member *Member `json:"member,omitempty"`
}

// Member is a pod's place in an AppGroup of its namespace.
type Member struct {
	AppGroup string `json:"appGroup"`
	Workload string `json:"workload"`
	// Peers are the workloads that the pod talks to, sorted.
	Peers []string `json:"peers,omitempty"`
}

// Share is the placement of one allocation result.
type Share struct {
	// Request is the result's request, with its subrequest if it has one.
	Request string `json:"request"`
	// Device and ShareID are empty in a recovered record, until it has been
	// fitted to the claim's allocation.
	Device  string `json:"device"`
	ShareID string `json:"shareID"`
	grant.Resources
	// HugepagesMounts says where containers get a hugetlbfs of each page size.
	HugepagesMounts map[hugepage.Size]string `json:"hugepagesMounts,omitempty"`
	// Group and AwayFrom are those of the share's config, if it has CPUs.
	Group    string   `json:"group,omitempty"`
	AwayFrom []string `json:"awayFrom,omitempty"`
	// Peers says how near the CPUs came to those of the pod's peers, if it had any.
	Peers *v1alpha1.PeerStatus `json:"peers,omitempty"`
	// Warnings are those that arose when the share was placed.
	Warnings []v1alpha1.Warning `json:"warnings,omitempty"`
}

// BaseRequest returns the name by which containers refer to the share.
func (s *Share) BaseRequest() string {
	name, _, _ := strings.Cut(s.Request, "/")
	return name
}

// CPUs returns every CPU that the claim holds.
func (c *Claim) CPUs() mask.Set {
	var cpus mask.Set
	for i := range c.Shares {
		cpus = cpus.Union(c.Shares[i].CPUs)
	}
	return cpus
}

// IsGrouped reports whether the claim is in a group or an AppGroup, or keeps away
// from a group.
func (c *Claim) IsGrouped() bool {
	for i := range c.Shares {
		if c.Shares[i].Group != "" || len(c.Shares[i].AwayFrom) > 0 {
			return true
		}
	}
	return c.Member != nil
}

// Grants returns one grant for each of the claim's requests.
func (c *Claim) Grants() grant.Set {
	var grants grant.Set
	index := map[string]int{}
	for i := range c.Shares {
		share := &c.Shares[i]
		at, seen := index[share.BaseRequest()]
		if !seen {
			at = len(grants)
			index[share.BaseRequest()] = at
			grants = append(grants, grant.Grant{Claim: c.Claim, Request: share.BaseRequest()})
		}
		grants[at].Resources = grants[at].Plus(share.Resources)
	}
	return grants
}
