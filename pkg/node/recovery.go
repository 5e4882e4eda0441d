// Package recovery rebuilds what is missing from the ledger and the roster. A
// damaged or absent record never means that nothing is held: every way in which
// a container can get CPUs leaves a grant behind, in a CDI spec, in the roster or
// in the container's own hooks.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/report"
)

// Recovery restores one node, before the daemon serves it.
type Recovery struct {
	Ledger   *ledger.Ledger
	CDI      cdi.Dir
	Node     pin.Node
	Reporter *report.Reporter

	findings []string
}

// FromFiles records the claims that have a CDI spec or a tenant, but no record.
// An error means that the ledger could not be written.
func (r *Recovery) FromFiles(ctx context.Context, damaged []ledger.Damage) error {
	for _, damage := range damaged {
		r.findings = append(r.findings, fmt.Sprintf("a record is damaged (%v) and was kept as %s", damage.Err, damage.Path))
	}
	claims, specErr := r.CDI.Read()
	tenants, rosterErr := r.Node.Roster.AllTenants()
	if err := errors.Join(specErr, rosterErr); err != nil {
		r.findings = append(r.findings, fmt.Sprintf("some evidence cannot be read: %v", err))
	}
	for _, tenant := range tenants {
		claims = append(claims, claimsOf(tenant.Grants)...)
	}
	return r.record(ctx, claims)
}

// FromContainers records the claims of running containers that have no record.
func (r *Recovery) FromContainers(ctx context.Context, running []pin.Arrival) error {
	byClaim := map[string]grant.Set{}
	for _, arrival := range running {
		for _, g := range arrival.Holder.Grants {
			byClaim[g.Claim.UID] = byClaim[g.Claim.UID].With(g)
		}
	}
	var claims []*ledger.Claim
	for _, grants := range byClaim {
		claims = append(claims, claimsOf(grants)...)
	}
	return r.record(ctx, claims)
}

// record adds the claims that the ledger lacks. Their shares have no device until
// the plugin has fitted them to the claim's allocation.
func (r *Recovery) record(ctx context.Context, claims []*ledger.Claim) error {
	for _, claim := range claims {
		if r.Ledger.Get(claim.UID) != nil {
			continue
		}
		if taken := claim.CPUs().Intersect(r.Ledger.Held()); !taken.IsZero() {
			r.findings = append(r.findings, fmt.Sprintf("claim %s was not recovered, because another holds its CPUs %s; delete its pod", claim, taken))
			if err := r.CDI.Remove(claim.UID); err != nil {
				return err
			}
			continue
		}
		claim.PreparedAt = time.Now().UTC().Truncate(time.Second)
		if _, err := r.Ledger.Add(func(mask.Set, []*ledger.Claim) (*ledger.Claim, error) { return claim, nil }); err != nil {
			return fmt.Errorf("recover claim %s: %w", claim, err)
		}
		r.findings = append(r.findings, fmt.Sprintf("claim %s was recovered", claim))
		r.Reporter.Track(claim)
		r.Reporter.Warn(claim.UID, v1alpha1.ReasonRecovered, "the claim's record on the node was damaged or missing, and was rebuilt from its CDI spec or its containers")
	}
	r.Reporter.SetNode(ctx, v1alpha1.ReasonRecovered, strings.Join(r.findings, "; "))
	return nil
}

// claimsOf returns what grants prove. They do not say where hugepages are mounted.
func claimsOf(grants grant.Set) []*ledger.Claim {
	var claims []*ledger.Claim
	for _, id := range grants.Claims() {
		claim := &ledger.Claim{Claim: id}
		for _, g := range grants.Of(id.UID) {
			share := ledger.Share{Request: g.Request, Resources: g.Resources, HugepagesMounts: map[hugepage.Size]string{}}
			for size := range g.Hugepages {
				share.HugepagesMounts[size] = v1alpha1.DefaultClaimConfig().HugepagesMount(size.String())
			}
			claim.Shares = append(claim.Shares, share)
		}
		claims = append(claims, claim)
	}
	return claims
}
