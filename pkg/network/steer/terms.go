package steer

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

// domainWeights are the weights of the preferred node affinity terms for the zones with the lowest, second lowest and
// third lowest network cost to the pod's peers.
//
// The weights fall steeply so that they outweigh the scheduler's wish to spread pods. The scheduler scales affinity
// weights so that the best node with room for the pod gets 200 points. For spreading, it gives an empty node up to
// about 200 points too. If the weights were in proportion to cost, an empty node in a distant zone would therefore
// often beat the cheapest zone. Because each weight is a tenth of the one before, the cheapest zone with room for the
// pod gets 180 points more than the next zone.
var domainWeights = [...]int32{100, 10, 1}

const (
	// nodeWeight is the weight of the preferred node affinity term for the nodes that run the pod's peers. It is small
	// because sharing a node with a peer saves little network cost. A large weight would also weaken the preference for
	// the cheapest zone (see domainWeights), because the scheduler divides each node's total weight by the highest total
	// of any node.
	nodeWeight = 10
	// A pod's preferred node affinity names the nodes on which its peers run. maxPreferredNodes limits how many.
	maxPreferredNodes = 8
)

// require returns the node affinity requirements that confine a pod to the allowed nodes. The slice of usable nodes has
// every node that the pod could run on without these requirements. Where possible, the requirements name zones and
// regions, so that nodes added later match too. If those zones and regions would let in a usable node that is not
// allowed, the requirements list the allowed nodes by hostname instead.
func require(allowed []rating, usable []*node) []corev1.NodeSelectorRequirement {
	if len(allowed) == len(usable) {
		return nil
	}
	a := enclose(allowed)
	matched := 0
	for _, n := range usable {
		if a.contains(n.place.Domain) {
			matched++
		}
	}
	if matched == len(allowed) {
		return a.requirements()
	}
	return byHostname(allowed)
}

// prefer returns the preferred node affinity terms for a pod. Up to three terms select the zones with the lowest
// network costs to the pod's peers. One more term selects nodes that run those peers. The terms are chosen from the
// candidates, of which there must be at least one.
func prefer(candidates []rating) []corev1.PreferredSchedulingTerm {
	byCost := map[int64][]rating{}
	for _, r := range candidates {
		byCost[r.domainCost] = append(byCost[r.domainCost], r)
	}
	costs := slices.Sorted(maps.Keys(byCost))

	var terms []corev1.PreferredSchedulingTerm
	add := func(weight int32, requirements []corev1.NodeSelectorRequirement) {
		if len(requirements) > 0 {
			term := corev1.NodeSelectorTerm{MatchExpressions: requirements}
			terms = append(terms, corev1.PreferredSchedulingTerm{Weight: weight, Preference: term})
		}
	}
	// Add one term for the cheapest zones, one for the next cheapest, and so on. The most costly zones never need a term,
	// because a node that matches no term already ranks last.
	for i, c := range costs[:min(len(costs)-1, len(domainWeights))] {
		add(domainWeights[i], enclose(byCost[c]).requirements())
	}
	add(nodeWeight, byHostname(nearest(candidates, costs[0])))
	return terms
}

// nearest returns the nodes that are worth preferring by hostname, because they run the pod's peers. The limit must be
// the lowest domainCost of the candidates, so only a node that runs peers can have a network cost below the limit. Of
// such nodes, nearest returns the cheapest few.
func nearest(candidates []rating, limit int64) []rating {
	best := slices.MinFunc(candidates, compareRatings).cost
	if best >= limit {
		return nil
	}
	// All nodes in an affinity term get the same weight, so a node that is barely below the limit would rank as high as
	// the cheapest node. Keep only the nodes that are at least half as far below the limit as the cheapest node is.
	nodes := slices.DeleteFunc(slices.Clone(candidates), func(r rating) bool { return 2*(limit-r.cost) < limit-best })
	slices.SortFunc(nodes, compareRatings)
	return nodes[:min(len(nodes), maxPreferredNodes)]
}

// area is a set of nodes, given by a set of regions and a set of zones. A node is in the area if both its region and
// its zone are listed. One node selector term can express this. A list of exact pairs of region and zone would need a
// term for each pair, and the API server does not let a gated pod add to the required terms that it already has.
type area struct {
	regions, zones values
}

// values is a set of values of a node label. The empty string stands for nodes without the
// label.
type values map[string]bool

// enclose returns the smallest [area] that contains the given nodes: it has their regions and their zones.
func enclose(ratings []rating) area {
	a := area{regions: values{}, zones: values{}}
	for _, r := range ratings {
		a.regions[r.node.place.Region], a.zones[r.node.place.Zone] = true, true
	}
	return a
}

func (a area) contains(domain cost.Domain) bool {
	return a.regions.admit(domain.Region) && a.zones.admit(domain.Zone)
}

func (a area) requirements() []corev1.NodeSelectorRequirement {
	return append(a.regions.requirement(corev1.LabelTopologyRegion), a.zones.requirement(corev1.LabelTopologyZone)...)
}

// admit reports whether a node with the given label value matches the requirement that [values.requirement] builds from
// v. If v contains the empty string, no requirement is built, so every node matches.
func (v values) admit(value string) bool { return v[""] || v[value] }

// requirement returns a node selector requirement that the label with the given key has one of the values in v. It
// returns nothing if v is empty. It also returns nothing if v contains the empty string, because that value stands for
// nodes without the label, and the operator In cannot match such nodes.
func (v values) requirement(key string) []corev1.NodeSelectorRequirement {
	if len(v) == 0 || v[""] {
		return nil
	}
	sorted := slices.Sorted(maps.Keys(v))
	return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: sorted}}
}

func byHostname(ratings []rating) []corev1.NodeSelectorRequirement {
	hostnames := values{}
	for _, r := range ratings {
		hostnames[r.node.hostname()] = true
	}
	delete(hostnames, "")
	return hostnames.requirement(corev1.LabelHostname)
}
