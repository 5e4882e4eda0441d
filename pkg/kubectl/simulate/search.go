package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// search finds nodes for the pods of one demand.
type search struct {
	*cluster
	demand   Demand
	requests corev1.ResourceList
	// amounts are those of the demand's claims, and rejected is the entry for the claims' shape in [cluster.byShape].
	amounts  []resource.Quantity
	rejected rejections
	// full and served have, by number, the nodes that have refused one of the pods, and those that have their one pod of
	// a DaemonSet. Nothing is ever freed, so neither needs to be asked again.
	full, served map[int]bool
}

func (c *cluster) searchFor(d Demand) (search, error) {
	shape, amounts, err := shapeOf(d.Claims)
	if c.byShape[shape] == nil {
		c.byShape[shape] = rejections{}
	}
	return search{c, d, requestsOf(d.Pod, nil), amounts, c.byShape[shape], map[int]bool{}, map[int]bool{}}, err
}

// next returns the node for one more pod, with the allocator's result there. If no node takes the pod, next returns nil
// and the reason.
func (s search) next(ctx context.Context) (_ *node, _ trial, reason string) {
	d := s.demand
	if i := slices.IndexFunc(d.Claims, func(c Claim) bool { return s.inUse[c.ResourceClaim] }); i >= 0 {
		return nil, trial{}, fmt.Sprintf("another pod has the ResourceClaim %q, and a claim serves one pod at a time; "+
			"use a ResourceClaimTemplate", d.Claims[i].Name)
	}
	if d.Obstacle != "" {
		return nil, trial{}, d.Obstacle
	}
	// The reason comes from the most preferred node, or from one on which the allocator fails.
	var best *node
	var onBest *trial
	for _, n := range s.nodes {
		if s.served[n.number] {
			continue
		}
		best = cmp.Or(best, n)
		if s.full[n.number] || s.rejected.rulesOut(n.usage, s.amounts) || lacking(n.left, s.requests) != "" {
			continue
		}
		t := n.try(ctx, d)
		if n.takes(d, t) {
			s.served[n.number] = d.OnEachNode
			return n, t, ""
		}
		if t.err != nil {
			best, onBest = n, &t
			break
		}
		if n == best {
			onBest = &t
		}
		if s.full[n.number] = true; !t.fits {
			s.rejected.add(n.usage, s.amounts)
		}
	}
	if onBest == nil {
		onBest = new(best.try(ctx, d))
	}
	if reason = best.whyNot(ctx, d, *onBest); len(s.nodes) > 1 {
		reason = fmt.Sprintf("on node %d, for example: %s", best.number, reason)
	}
	return nil, trial{}, reason
}
