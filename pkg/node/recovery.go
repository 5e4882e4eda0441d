package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// recovery rebuilds the records that the ledger has lost, before the daemon serves the
// kubelet. That is always possible, because a container cannot get CPUs without leaving
// a grant behind: in a CDI spec, in the roster, or in the container's own hooks.
type recovery struct {
	Ledger   *ledger.Ledger
	CDI      cdi.Dir
	Host     pinning.Host
	Reporter *status.Reporter

	// findings has a message for each damaged file and each recovered claim. Joined together, they are the text
	// of the Node's Recovered warning.
	findings []string
}

// fromFiles recovers the claims that are in a CDI spec or in the roster, but have no record. It first sets the damaged
// CDI specs aside. An error means that the ledger could not be written.
func (r *recovery) fromFiles(ctx context.Context, damaged []ledger.Damage) error {
	for _, damage := range damaged {
		r.notef("a record is damaged (%v) and was kept as %s", damage.Err, damage.Path)
	}
	damagedSpecs, asideErr := r.CDI.SetDamagedAside()
	for _, damage := range damagedSpecs {
		r.notef("a CDI spec is damaged (%v) and was kept as %s", damage.Err, damage.Path)
	}
	records, specErr := r.CDI.Read()
	entries, rosterErr := r.Host.Roster.Pods()
	if err := errors.Join(asideErr, specErr, rosterErr); err != nil {
		r.notef("some evidence cannot be read: %v", err)
	}
	for _, entry := range entries {
		records = append(records, recordsOf(entry.Grants)...)
	}
	return r.add(ctx, records)
}

// fromContainers recovers the claims that running containers hold, but that have no record.
func (r *recovery) fromContainers(ctx context.Context, running []pinning.NewContainer) error {
	byClaim := map[string]grant.Set{}
	for _, container := range running {
		for _, g := range container.Holder.Grants {
			byClaim[g.Claim.UID] = byClaim[g.Claim.UID].With(g)
		}
	}
	var records []*placement.Record
	for _, grants := range byClaim {
		records = append(records, recordsOf(grants)...)
	}
	return r.add(ctx, records)
}

// add stores rebuilt records in the ledger, and skips the claims that have a record already. A rebuilt record's shares
// name no device until the kubelet plugin has read the claim's allocation from the API server.
func (r *recovery) add(ctx context.Context, records []*placement.Record) error {
	for _, record := range records {
		if r.Ledger.Get(record.UID) != nil {
			continue
		}
		if taken := record.CPUs().Intersect(r.Ledger.Held()); !taken.IsZero() {
			r.notef("claim %s was not recovered, because another claim holds its CPUs %s; delete its pod", record, taken)
			if err := r.CDI.Remove(record.UID); err != nil {
				return err
			}
			continue
		}
		record.PreparedAt = time.Now().UTC().Truncate(time.Second)
		asItWas := func(mask.Set, []*placement.Record) (*placement.Record, error) { return record, nil }
		if _, err := r.Ledger.Add(asItWas); err != nil {
			return fmt.Errorf("recover claim %s: %w", record, err)
		}
		r.notef("claim %s was recovered", record)
		r.Reporter.Track(record)
		r.Reporter.EmitWarning(record.UID, v1alpha1.ReasonRecovered,
			"the claim's record on the node was damaged or missing, and was rebuilt from its CDI spec or its containers")
	}
	r.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonRecovered, strings.Join(r.findings, "; "))
	return nil
}

func (r *recovery) notef(format string, args ...any) {
	r.findings = append(r.findings, fmt.Sprintf(format, args...))
}

// recordsOf returns a record for each claim that has any of the given grants. Grants say only where a shared hugetlbfs
// is mounted, so any other hugetlbfs gets the default mount point.
func recordsOf(grants grant.Set) []*placement.Record {
	var records []*placement.Record
	for _, id := range grants.Claims() {
		record := &placement.Record{ClaimRef: id}
		for _, g := range grants.Of(id.UID) {
			share := placement.Share{Request: g.Request, Resources: g.Resources, HugepagesMounts: map[hugepage.Size]string{}}
			for size := range g.Hugepages {
				share.HugepagesMounts[size] = v1alpha1.DefaultClaimConfig().HugepagesMount(size.String())
			}
			maps.Copy(share.HugepagesMounts, g.SharedMounts)
			record.Shares = append(record.Shares, share)
		}
		records = append(records, record)
	}
	return records
}
