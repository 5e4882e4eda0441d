package protection

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/placement"
)

// maxMoves limits how often pods are moved for one claim. A second move is needed if the first left pages behind that
// the kernel cannot migrate.
const maxMoves = 3

// AdmitClaim makes room for what a claim was allocated, and then calls record, which must leave the claim in the
// ledger. When record is called, the pods that could take the claim's memory or hugepages have left its NUMA nodes, as
// far as they fit elsewhere.
//
// AdmitClaim fails, without calling record, if others are using hugepages that the claim needs. The holder would die of
// SIGBUS or fail to map them. Claims with hugepages are admitted one at a time, so no two count on the same pages.
func (g *Guard) AdmitClaim(ctx context.Context, allocation placement.Allocation, record func() error) error {
	var promises []plan.Promise
	var hasHugepages, hasMemory bool
	newcomer := plan.Newcomer{Promised: map[int]int64{}}
	uid, placer := allocation.Claim.UID, g.State.Placer()
	for _, result := range allocation.Results {
		if device, ok := placer.Device(result.Device); ok {
			amounts := plan.AmountsOf(result.Amounts.Memory, result.Amounts.Hugepages)
			promises = append(promises, plan.Promise{ClaimUID: uid, NUMANode: device.NUMANode, Amounts: amounts})
			hasHugepages, hasMemory = hasHugepages || amounts.HasHugepages(), hasMemory || amounts[plan.Memory] > 0
			newcomer.Promised[device.NUMANode] += amounts[plan.Memory]
		}
	}
	if hasHugepages {
		select {
		case g.turn <- struct{}{}:
			defer func() { <-g.turn }()
		case <-ctx.Done():
			return fmt.Errorf("wait for another claim's hugepages to be checked: %w", context.Cause(ctx))
		}
	} else if !hasMemory || !placer.Offer.ProtectMemory {
		return record()
	}
	g.locked(func() { g.pending[uid] = promises })
	defer g.locked(func() { delete(g.pending, uid) })
	if !hasHugepages && g.fitsLeeway(newcomer) {
		return record()
	}

	r, err := g.makeRoom(ctx)
	if err != nil {
		return fmt.Errorf("move other pods off the claim's NUMA nodes, which goes on until the next attempt: %w", err)
	}
	if hasHugepages {
		if err := r.checkHugepages(uid); err != nil {
			return err
		}
	}
	return record()
}

// fitsLeeway admits a newcomer without a round, if the last round has left room for it.
func (g *Guard) fitsLeeway(newcomer plan.Newcomer) (fits bool) {
	g.locked(func() {
		if fits = g.leeway != nil && g.isSettled(g.leewayMovedAt) && g.leeway.Take(newcomer); fits {
			g.newcomers, g.isIdle = append(g.newcomers, newcomer), false
		}
	})
	return fits
}

// makeRoom runs rounds until one finds the pods where it wants them, and returns that round.
func (g *Guard) makeRoom(ctx context.Context) (round, error) {
	for moves := 0; ; moves++ {
		r, err := g.awaitRound(ctx)
		if err != nil || r.wasSettled && r.movedAt.Before(r.at) || moves == maxMoves {
			return r, err
		}
		if err := g.Cgroups.AwaitPass(ctx, r.movedAt); err != nil {
			return r, err
		}
	}
}

// checkHugepages fails if others are using hugepages that a claim needs.
func (r round) checkHugepages(claimUID string) error {
	if r.err != nil {
		return fmt.Errorf("count the free hugepages: %w", r.err)
	}
	for _, f := range r.scene.Shortfalls() {
		if f.ClaimUID == claimUID && f.Kind != plan.Memory && f.Missing() > 0 {
			return fmt.Errorf("with this claim, %s; free those pages and the claim will be tried again, "+
				"or create the pod again to have it placed elsewhere", f)
		}
	}
	return nil
}

// AdmitPod decides the NUMA nodes of a pod whose sandbox has just been made. The caller then sets the pod's cgroup from
// the node state. If ctx ends first, a pod without hugepages is left to the next round. For a pod with hugepages
// AdmitPod then fails, because pages that have been touched may be impossible to move.
func (g *Guard) AdmitPod(ctx context.Context, pod cgroup.Pod) error {
	var isIdle bool
	if g.locked(func() { isIdle = g.isIdle && len(g.pending) == 0 }); isIdle {
		return nil
	}
	placer := g.State.Placer()
	pods, _ := g.Pods()
	src := Sources{Host: g.Host, Machine: placer.Machine, Specs: ByCgroupUID(pods)}
	kinds := slices.Concat(scopeOf(src).kinds, []plan.Kind{plan.Memory})
	src.Records = g.Ledger.Records()
	reading, _ := src.readPod(pod, kinds) // A round reports errors.
	demand, _ := reading.demand()
	_, claimed := reading.claimed()
	hasHugepages := demand.Request.HasHugepages() || claimed.HasHugepages() || reading.limits.HasHugepages()
	if !hasHugepages && (!placer.Offer.ProtectMemory || g.fitsLeeway(newcomerOf(demand))) {
		return nil
	}
	g.locked(func() { g.starting[pod.UID] = true })
	defer g.locked(func() { delete(g.starting, pod.UID) })

	r, err := g.awaitRound(ctx)
	if !hasHugepages {
		return nil
	}
	if err == nil {
		err = g.Cgroups.AwaitPass(ctx, r.hugepagesMovedAt)
	}
	if err != nil {
		return errors.New("dranuma: room is still being made for the pod's hugepages, and the kubelet will try again")
	}
	return nil
}

func newcomerOf(pod plan.Pod) plan.Newcomer {
	n := plan.Newcomer{Request: pod.Request[plan.Memory], Limit: pod.Limit}
	for _, amounts := range pod.Bound {
		n.Request += amounts[plan.Memory]
	}
	return n
}

func (g *Guard) isStarting(podUID string) (is bool) {
	g.locked(func() { is = g.starting[podUID] })
	return is
}

func (g *Guard) locked(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}
