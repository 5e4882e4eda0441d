package doctor

import (
	"reflect"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	fixRestart = "restart the daemon, which rebuilds it and disturbs no pod"
	fixAccess  = "run doctor in the daemon's pod, or as root on the node"
	fixDaemon  = "the daemon repairs this within seconds; start it if it is down, or else read its log"
)

// compare reads the node once, and reports each way in which the CDI specs, the roster or the cgroups differ from
// what the ledger's records require.
func compare(paths node.Paths) (r Report) {
	records, damaged, err := ledger.Read(paths.LedgerDir())
	if err != nil {
		r.addErrors(err)
		return r
	}
	r.Claims = len(records)
	for _, damage := range damaged {
		r.add(fixRestart, "ledger record %s is damaged: %v", damage.Path, damage.Err)
	}
	isVacated := func(record *placement.Record) bool { return record.Vacated }
	for _, record := range records {
		if isVacated(record) {
			const fix = "start the daemon if it is down, or else read the claim's AllocationChanged Event"
			r.add(fix, "claim %s was allocated again, and is yet to be placed on its new devices", record)
		}
	}
	records = slices.DeleteFunc(records, isVacated)
	specs, err := paths.CDI().Read()
	if err != nil {
		r.add(fixRestart, "a CDI spec is damaged: %v", err)
	}
	r.compareSpecs(records, specs)

	host := paths.Host()
	nodeState, err := host.Roster.NodeState()
	if err != nil {
		const fix = "start the daemon, or point --run-dir at its run directory"
		r.add(fix, "no daemon has served this node since it booted: %v", err)
		return r
	}
	r.compareRoster(records, host, &nodeState)
	r.compareCgroups(host, nodeState)
	return r
}

// compareSpecs checks that the ledger's records and the CDI specs cover the same claims, with the same grants.
func (r *Report) compareSpecs(records, specs []*placement.Record) {
	for _, record := range records {
		if spec := find(specs, record.UID); spec == nil {
			r.add(fixRestart, "claim %s has no CDI spec, so its containers cannot start", record)
		} else if !reflect.DeepEqual(spec.Grants(), record.Grants()) {
			r.add(fixRestart, "the CDI spec of claim %s differs from its record", record)
		}
	}
	for _, spec := range specs {
		if find(records, spec.UID) == nil {
			r.add(fixRestart, "claim %s has a CDI spec for CPUs %q, but no record", spec, spec.CPUs())
		}
	}
}

// compareRoster checks the roster, and the node state that was read from it, against the ledger's records. It takes
// held CPUs out of nodeState.Unclaimed, so that the cgroups are then judged by the ledger and not by a stale roster.
func (r *Report) compareRoster(records []*placement.Record, host pinning.Host, nodeState *desired.NodeState) {
	var held mask.Set
	for _, record := range records {
		held = held.Union(record.CPUs())
		if _, err := host.Roster.Owner(record.UID); err != nil {
			r.add(fixRestart, "the hook would refuse claim %s: %v", record, err)
		}
		if offline := record.CPUs().Minus(nodeState.Online); !offline.IsZero() {
			r.add("bring them back online, or delete the claim's pod", "CPUs %s of claim %s are offline", offline, record)
		}
	}
	if open := nodeState.Unclaimed.Intersect(held); !open.IsZero() {
		r.add(fixDaemon, "held CPUs %s are listed as unclaimed", open)
		nodeState.Unclaimed = nodeState.Unclaimed.Minus(held)
	}
	for _, record := range records {
		if refusal, err := host.Roster.Refusal(record.UID); refusal != nil && err == nil {
			r.add("remove the cause that the message names, and create the pod again if its restartPolicy is Never",
				"pod %s/%s cannot start with claim %s: %s", refusal.Namespace, refusal.PodName, record, refusal.Message)
		}
	}
	entries, err := host.Roster.Pods()
	if err != nil {
		r.add("delete the pod whose UID is in the file's name", "the roster cannot be read: %v", err)
	}
	for _, entry := range entries {
		for _, claim := range entry.Grants.Claims() {
			if find(records, claim.UID) == nil {
				r.add(fixRestart, "pod %s/%s runs with claim %s, which has no record", entry.Namespace, entry.Name, claim)
			}
		}
	}
}

// compareCgroups reports each cgroup value that the daemon would change to bring the node to nodeState, and each holder
// to which the kernel gives other CPUs or NUMA nodes than it was granted.
func (r *Report) compareCgroups(host pinning.Host, nodeState desired.NodeState) {
	pods, err := host.Cgroups.Pods()
	if err != nil {
		r.add(fixAccess, "the pods' cgroups cannot be listed: %v", err)
	}
	for _, pod := range pods {
		changes, readings, err := host.Check(nodeState, pod)
		if err != nil {
			r.add(fixAccess, "the cgroups of pod %s cannot be read: %v", pod.UID, err)
		}
		for i := range readings {
			// compareRoster has reported offline CPUs already.
			if problem := readings[i].Problem; problem != nil && !problem.Offline {
				r.add(problem.Fix, "in pod %s, %s", pod.UID, problem.Cause)
			}
		}
		for _, c := range changes {
			fix := fixDaemon
			if c.File == cgroup.FilePartition {
				fix += "; if the kernel refuses, fenceReason in the claim's status says why"
			}
			r.add(fix, "%s of %s is %q, and should be %q", c.File, c.Path, c.From, c.To)
		}
	}
	stale, err := host.StaleExclusive()
	if err != nil {
		r.add(fixAccess, "the exclusive CPUs cannot be read: %v", err)
	}
	for _, s := range stale {
		const fix = "; if the kernel refuses, remove the claims' CPUs from the cpusets of the cgroup's siblings"
		r.add(fixDaemon+fix, "%s still lists CPUs %s as exclusive", s.Path, s.CPUs)
	}
}

// find returns the record of the claim with the given UID, or nil.
func find(records []*placement.Record, uid string) *placement.Record {
	if i := slices.IndexFunc(records, func(r *placement.Record) bool { return r.UID == uid }); i >= 0 {
		return records[i]
	}
	return nil
}
