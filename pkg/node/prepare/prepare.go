package prepare

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/placement"
)

// prepare makes a claim ready for its containers, and returns its record. The record is
// nil if the claim has nothing on this node. The caller holds the claim's lock.
func (p *Plugin) prepare(ctx context.Context, claim *resourceapi.ResourceClaim) (*placement.Record, error) {
	// 1. Read what the scheduler allocated to the claim on this node, and its pod's AppGroup.
	allocation, err := placement.AllocationOf(claim, p.NodeName)
	if err != nil || len(allocation.Results) == 0 {
		return nil, err
	}
	p.addAppGroup(ctx, &allocation, claim)

	// 2. If the ledger already has a record for the claim, keep that placement where possible.
	if record, err := p.reuse(ctx, allocation); record != nil || err != nil {
		return record, err
	}

	// 3. Choose the CPUs, and store the record durably. The ledger passes in the held CPUs, and the records of the claims
	// that a new claim may want to be near to or away from.
	if err := p.checkHugepages(allocation); err != nil {
		return nil, err
	}
	withheld := p.addWithheld(ctx, &allocation)
	record, err := p.Ledger.Add(func(held mask.Set, grouped []*placement.Record) (*placement.Record, error) {
		allocation.Grouped = grouped
		return p.State.Placer().Place(allocation, held, time.Now())
	})
	if err != nil {
		return nil, p.explainFull(err, withheld)
	}

	// 4. Hand the record's grants to the hook, so that containers can start.
	if err := p.expose(ctx, record); err != nil {
		return nil, errors.Join(err, p.unprepare(context.WithoutCancel(ctx), record.UID))
	}
	p.Reporter.TrackPrepared(record, claim.Status.ReservedFor)
	klog.FromContext(ctx).Info("Prepared", "claim", klog.KObj(claim), "cpus", record.CPUs().String())
	return record, nil
}

// expose lets containers start with a claim that is in the ledger. It takes the claim's CPUs away from ordinary pods by
// updating the node state. It then lists the claim in the roster, and writes the CDI spec. A reboot removes everything
// that expose writes. Calling expose again is harmless.
func (p *Plugin) expose(ctx context.Context, record *placement.Record) error {
	if err := p.State.Commit(); err != nil {
		return err
	}
	// The device metadata comes before the CDI spec, so that no container starts with new grants and old metadata.
	if err := p.updateMetadata(ctx, record); err != nil {
		return err
	}
	if err := p.Host.Roster.AddClaim(record.UID, record.Grants()); err != nil {
		return fmt.Errorf("list the claim for the hook: %w", err)
	}
	return p.CDI.Write(record)
}

// unprepare undoes the steps of [Plugin.prepare] in reverse order, so that the claim's record exists for as long as a
// container could use the claim. The caller holds the claim's lock.
func (p *Plugin) unprepare(ctx context.Context, claimUID string) error {
	record := p.Ledger.Get(claimUID)
	if err := p.Host.Release(ctx, claimUID); err != nil {
		return err
	}
	if err := p.CDI.Remove(claimUID); err != nil {
		return err
	}
	if err := p.Ledger.Remove(claimUID); err != nil {
		return err
	}
	p.Reporter.Forget(claimUID)
	if record != nil {
		klog.FromContext(ctx).Info("Unprepared",
			"claim", klog.KRef(record.Namespace, record.Name), "cpus", record.CPUs().String())
	}
	return p.State.Commit()
}

// reuse returns the claim's existing record if that record was made for this allocation. Otherwise it tries to replace
// the record with one that has the allocation's devices and the same grants, and returns the replacement. If the
// allocation cannot give those grants, reuse unprepares the claim. It returns nil if the claim must be placed anew.
func (p *Plugin) reuse(ctx context.Context, allocation placement.Allocation) (*placement.Record, error) {
	record := p.Ledger.Get(allocation.Claim.UID)
	if record == nil {
		return nil, nil
	}
	if allocation.Matches(record) {
		return record, p.restore(ctx, record)
	}
	// The record does not match the allocation, for one of two reasons. It may be a recovered record, which names no
	// devices yet. Or the claim was allocated again without an unprepare, as when its pod is deleted by force and another
	// pod names the claim. In both cases, keep the same CPUs if they fit the allocation.
	if refitted, err := p.refit(ctx, allocation, record); refitted != nil || err != nil {
		return refitted, err
	}
	err := p.unprepare(ctx, record.UID)
	if err != nil {
		err = fmt.Errorf("the claim was allocated again, and differently, but its earlier placement cannot end: %w", err)
		p.Reporter.SetWarning(record.UID, v1alpha1.ReasonAllocationChanged, err.Error())
	}
	return nil, err
}

// restore puts a record that is already in the ledger into effect. It lets containers start with the claim (see
// [Plugin.expose]), and has p.Reporter keep the claim's status up to date.
func (p *Plugin) restore(ctx context.Context, record *placement.Record) error {
	p.Reporter.Track(record)
	p.reportOfflineCPUs(record)
	return p.expose(ctx, record)
}

// explainFull extends a [placement.FullError] with its possible causes, and returns any other error as it is. The
// scheduler never allocates more than a device has. So either the host has withheld CPUs since then, or a claim on the
// device has ended and is still waiting for its unprepare. explainFull also asks for a garbage collection, to free such
// a claim.
func (p *Plugin) explainFull(err error, withheld []string) error {
	full, ok := errors.AsType[*placement.FullError](err)
	if !ok {
		return err
	}
	p.requestGC()
	var holders []string
	for _, record := range p.Ledger.Records() {
		if record.CPUs().Overlaps(full.Device.CPUs) {
			holders = append(holders, record.String())
		}
	}
	if len(withheld) > 0 {
		err = fmt.Errorf("%w; %s; if the host took them after the claim was allocated, give them back or delete the pod",
			err, strings.Join(withheld, "; "))
		if len(holders) == 0 {
			return err
		}
	}
	return fmt.Errorf("%w; a claim that has ended keeps its CPUs until its containers have stopped, "+
		"and the kubelet will try again (holders: %.500s)", err, strings.Join(holders, ", "))
}
