package doctor

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/daemon"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/pin"
)

const (
	fixRestart = "restart the daemon, which rebuilds it and disturbs no pod"
	fixDaemon  = "the daemon repairs this within seconds; start it if it is down, or else read its log"
)

// findings collects what one look at the node shows.
type findings []Finding

func (f *findings) add(fix, format string, args ...any) {
	*f = append(*f, Finding{Problem: fmt.Sprintf(format, args...), Fix: fix})
}

// compare returns the ledger's claims, and where anything else departs from them.
func compare(paths daemon.Paths) ([]*ledger.Claim, findings) {
	var f findings
	claims, damaged, err := ledger.Read(paths.LedgerDir())
	if err != nil {
		return nil, findings{findingOf(err.Error())}
	}
	for _, damage := range damaged {
		f.add(fixRestart, "ledger record %s is damaged: %v", damage.Path, damage.Err)
	}
	specs, err := paths.CDI().Read()
	if err != nil {
		f.add(fixRestart, "a CDI spec is damaged: %v", err)
	}
	f.specs(claims, specs)

	node := paths.Node()
	state, err := node.Roster.Node()
	if err != nil {
		f.add("start the daemon, or point --run-dir at its run directory", "no daemon has served this node since it booted: %v", err)
		return claims, f
	}
	state = f.roster(claims, node, state)
	f.cgroups(node, state)
	return claims, f
}

func (f *findings) specs(claims, specs []*ledger.Claim) {
	for _, claim := range claims {
		if spec := find(specs, claim.UID); spec == nil {
			f.add(fixRestart, "claim %s has no CDI spec, so its containers cannot start", claim)
		} else if !reflect.DeepEqual(spec.Grants(), claim.Grants()) {
			f.add(fixRestart, "the CDI spec of claim %s differs from its record", claim)
		}
	}
	for _, spec := range specs {
		if find(claims, spec.UID) == nil {
			f.add(fixRestart, "claim %s has a CDI spec for CPUs %q, but no record", spec, spec.CPUs())
		}
	}
}

// roster returns the node's state as the ledger would have it.
func (f *findings) roster(claims []*ledger.Claim, node pin.Node, state enforce.Node) enforce.Node {
	var held mask.Set
	for _, claim := range claims {
		held = held.Union(claim.CPUs())
		if _, err := node.Roster.Owner(claim.UID); err != nil {
			f.add(fixRestart, "the hook would refuse claim %s: %v", claim, err)
		}
		if offline := claim.CPUs().Minus(state.Online); !offline.IsZero() {
			f.add("bring them back online, or delete the claim's pod", "CPUs %s of claim %s are offline", offline, claim)
		}
	}
	if open := state.Unclaimed.Intersect(held); !open.IsZero() {
		f.add(fixDaemon, "held CPUs %s are listed as unclaimed", open)
		state.Unclaimed = state.Unclaimed.Minus(held)
	}
	tenants, err := node.Roster.AllTenants()
	if err != nil {
		f.add("delete the pod whose UID is in the file's name", "the roster cannot be read: %v", err)
	}
	for _, tenant := range tenants {
		for _, claim := range tenant.Grants.Claims() {
			if find(claims, claim.UID) == nil {
				f.add(fixRestart, "pod %s/%s runs with claim %s, which has no record", tenant.Namespace, tenant.Name, claim)
			}
		}
	}
	return state
}

func (f *findings) cgroups(node pin.Node, state enforce.Node) {
	const fixAccess = "run doctor in the daemon's pod, or as root on the node"
	pods, err := node.Cgroups.Pods()
	if err != nil {
		f.add(fixAccess, "the pods' cgroups cannot be listed: %v", err)
	}
	for _, pod := range pods {
		changes, err := node.Check(state, pod)
		if err != nil {
			f.add(fixAccess, "the cgroups of pod %s cannot be read: %v", pod.UID, err)
		}
		for _, c := range changes {
			fix := fixDaemon
			if c.File == cgroup.FilePartition {
				fix += "; if the kernel refuses, fenceReason in the claim's status says why"
			}
			f.add(fix, "%s of %s is %q, and should be %q", c.File, c.Path, c.From, c.To)
		}
	}
	stale, err := node.StaleExclusive()
	if err != nil {
		f.add(fixAccess, "the exclusive CPUs cannot be read: %v", err)
	}
	for _, s := range stale {
		f.add(fixDaemon, "%s still lists CPUs %s as exclusive", s.Path, s.CPUs)
	}
}

func find(claims []*ledger.Claim, uid string) *ledger.Claim {
	if i := slices.IndexFunc(claims, func(c *ledger.Claim) bool { return c.UID == uid }); i >= 0 {
		return claims[i]
	}
	return nil
}
