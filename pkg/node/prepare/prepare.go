package prepare

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// tuningTimeout is less than the 45 seconds for which the kubelet waits for an answer.
const tuningTimeout = 40 * time.Second

// prepare makes a claim ready for its containers, and returns its record. The record is
// nil if the claim has nothing on this node. The caller holds the claim's lock.
func (p *Plugin) prepare(ctx context.Context, claim *resourceapi.ResourceClaim) (*placement.Record, error) {
	// 1. Read what the scheduler allocated to the claim on this node, and its pod's AppGroup.
	allocation, err := p.allocationOf(claim)
	if err != nil || len(allocation.Results) == 0 {
		return nil, err
	}
	p.addAppGroup(ctx, &allocation, claim)

	// 2. If the ledger already has a record for the claim, keep that placement where possible, or else move the claim.
	if earlier := p.Ledger.Get(allocation.Claim.UID); earlier != nil {
		record, err := p.reuse(ctx, allocation, earlier)
		if record == nil && err == nil {
			record, err = p.move(ctx, allocation, earlier, claim.Status.ReservedFor)
		}
		if err != nil {
			return nil, err
		}
		return record, p.writeMetadata(claim, record)
	}

	// 3. If the node admits the claim's pod, make room for the memory, choose the CPUs, and store the record durably.
	if err := p.checkAccounted(ctx, claim); err != nil {
		return nil, err
	}
	record, err := p.place(ctx, allocation)
	if err != nil {
		return nil, err
	}

	// 4. Hand the record's grants to the hook, and write the device metadata, so that containers can start.
	p.Reporter.TrackPrepared(record, claim.Status.ReservedFor)
	if err = p.expose(ctx, record); err == nil {
		err = p.writeMetadata(claim, record)
	}
	if err != nil {
		return nil, errors.Join(err, p.unprepare(context.WithoutCancel(ctx), record.ClaimRef))
	}
	klog.FromContext(ctx).Info("Prepared", "claim", klog.KObj(claim), "cpus", record.CPUs().String())
	return record, nil
}

func (p *Plugin) allocationOf(claim *resourceapi.ResourceClaim) (placement.Allocation, error) {
	allocation, err := placement.AllocationOf(claim, p.NodeName)
	allocation.TuningOff = !p.Tuning
	return allocation, err
}

// place makes room for a claim's memory and hugepages, chooses its CPUs, and adds its record to the ledger. The ledger
// passes in the held CPUs, and the records of the claims that this claim may want to be near to or away from.
func (p *Plugin) place(ctx context.Context, allocation placement.Allocation) (record *placement.Record, err error) {
	err = p.AdmitClaim(ctx, allocation, func() (err error) {
		withheld := p.addWithheld(ctx, &allocation)
		record, err = p.Ledger.Add(func(held mask.Set, grouped []*placement.Record) (*placement.Record, error) {
			allocation.Grouped = grouped
			return p.State.Placer().Place(allocation, held, time.Now())
		})
		return p.explainFull(err, withheld)
	})
	return record, err
}

// expose lets containers start with a claim that is in the ledger. It takes the claim's CPUs away from ordinary pods by
// updating the node state, and tunes them. It then lists the claim in the roster, and writes the CDI spec. A reboot
// removes everything that expose writes. Calling expose again is harmless.
func (p *Plugin) expose(ctx context.Context, record *placement.Record) error {
	if err := p.follow(ctx, record); err != nil {
		return err
	}
	if err := p.Host.Roster.AddClaim(record.UID, record.Grants()); err != nil {
		return fmt.Errorf("list the claim for the hook: %w", err)
	}
	return p.CDI.Write(record)
}

// unprepare undoes the steps of [Plugin.prepare] in reverse order, so that the claim's record exists for as long as a
// container could use the claim. The caller holds the claim's lock.
func (p *Plugin) unprepare(ctx context.Context, claim grant.ClaimRef) error {
	record := p.Ledger.Get(claim.UID)
	if err := p.withdraw(ctx, claim.UID); err != nil {
		return err
	}
	if err := p.removeMetadata(claim); err != nil {
		return fmt.Errorf("remove the device metadata: %w", err)
	}
	if err := p.Ledger.Remove(claim.UID); err != nil {
		return err
	}
	p.Reporter.Forget(claim.UID)
	if record != nil {
		klog.FromContext(ctx).Info("Unprepared",
			"claim", klog.KRef(record.Namespace, record.Name), "cpus", record.CPUs().String())
	}
	return p.follow(ctx, record)
}

// follow brings the node state and the host's tuned settings up to date, after a record has entered or left the ledger.
// The record may be nil.
func (p *Plugin) follow(ctx context.Context, record *placement.Record) error {
	if err := p.State.Commit(); err != nil || !record.TunesHost() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tuningTimeout)
	defer cancel()
	if err := p.AwaitTuning(ctx); err != nil {
		return fmt.Errorf("wait for the host's settings, which a silent irqbalance can delay: %w", err)
	}
	return nil
}

// withdraw takes a claim off the roster and removes its CDI specs, so that no container can start with the claim. It
// fails while a container is running with the claim.
func (p *Plugin) withdraw(ctx context.Context, claimUID string) error {
	if err := p.Host.Release(ctx, claimUID); err != nil {
		return err
	}
	return p.CDI.Remove(claimUID)
}

// restore puts a record that is already in the ledger into effect. It has p.Reporter keep the claim's status up to
// date, and lets containers start with the claim (see [Plugin.expose]) unless the record is vacated.
func (p *Plugin) restore(ctx context.Context, record *placement.Record) error {
	p.Reporter.Track(record)
	if record.Vacated {
		return nil
	}
	p.reportOfflineCPUs(record)
	return p.expose(ctx, record)
}

// explainFull extends a [placement.FullError] with its possible causes, and returns any other error as it is. The
// scheduler never allocates more than a device has. So either the host has withheld CPUs since then, or a claim on the
// device has ended and is still waiting for its unprepare.
func (p *Plugin) explainFull(err error, withheld []string) error {
	full, ok := errors.AsType[*placement.FullError](err)
	if !ok {
		return err
	}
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
		"and this claim will be tried again (holders: %.500s)", err, strings.Join(holders, ", "))
}
