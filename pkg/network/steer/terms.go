package steer

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

// domainWeights are for the cheapest domains, the next cheapest, and the third.
//
// The scheduler scales the weights so that the best node with room gets 200
// points, and its spreading scores give an empty node up to about as many.
// Weights in proportion to cost would often lose to them. With each a tenth of
// the last, the cheapest domain that has room leads the next by 180 points.
var domainWeights = [...]int32{100, 10, 1}

const (
	// nodeWeight is for nodes with peers. It is small, as their saving is, and
	// so that it takes little from the lead of their domain.
	nodeWeight = 10
	// maxPreferredNodes limits the length of that term.
	maxPreferredNodes = 8
)

// require returns requirements that, of the usable nodes, match the allowed
// ones. It names zones and regions where that is exact, so that new nodes match
// too, and else the nodes.
func require(allowed []rating, usable []*node) []corev1.NodeSelectorRequirement {
	if len(allowed) == len(usable) {
		return nil
	}
	domains := map[cost.Domain]bool{}
	for _, r := range allowed {
		domains[r.node.place.Domain] = true
	}
	a := enclose(domains)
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

// prefer returns terms for the cheapest of the candidates.
func prefer(candidates []rating) []corev1.PreferredSchedulingTerm {
	tiers := map[int64]map[cost.Domain]bool{}
	for _, r := range candidates {
		if tiers[r.domainCost] == nil {
			tiers[r.domainCost] = map[cost.Domain]bool{}
		}
		tiers[r.domainCost][r.node.place.Domain] = true
	}
	costs := slices.Sorted(maps.Keys(tiers))

	var terms []corev1.PreferredSchedulingTerm
	add := func(weight int32, requirements []corev1.NodeSelectorRequirement) {
		if len(requirements) > 0 {
			terms = append(terms, corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{MatchExpressions: requirements}})
		}
	}
	// The dearest tier needs no term to come last.
	for i, c := range costs[:min(len(costs)-1, len(domainWeights))] {
		add(domainWeights[i], enclose(tiers[c]).requirements())
	}
	add(nodeWeight, byHostname(nearest(candidates, costs[0])))
	return terms
}

// nearest returns the cheapest nodes that their peers make cheaper than limit.
func nearest(candidates []rating, limit int64) []rating {
	best := cheapest(candidates).cost
	if best >= limit {
		return nil
	}
	var nodes []rating
	for _, r := range candidates {
		// One term has one weight, so it leaves out nodes that save much less.
		if 2*(limit-r.cost) >= limit-best {
			nodes = append(nodes, r)
		}
	}
	slices.SortFunc(nodes, compareRatings)
	return nodes[:min(len(nodes), maxPreferredNodes)]
}

// area is the nodes that are in one of its regions and in one of its zones.
// That is all that one term can say, and a gated pod can gain no second term.
type area struct {
	regions, zones values
}

// values is a set of a label's values. The empty one stands for no label.
type values map[string]bool

func enclose(domains map[cost.Domain]bool) area {
	a := area{regions: values{}, zones: values{}}
	for domain := range domains {
		a.regions[domain.Region], a.zones[domain.Zone] = true, true
	}
	return a
}

func (a area) contains(domain cost.Domain) bool {
	return a.regions.admit(domain.Region) && a.zones.admit(domain.Zone)
}

func (a area) requirements() []corev1.NodeSelectorRequirement {
	return append(a.regions.requirement(corev1.LabelTopologyRegion), a.zones.requirement(corev1.LabelTopologyZone)...)
}

// admit reports whether the requirement of v matches a value.
func (v values) admit(value string) bool { return v[""] || v[value] }

// requirement returns none if v has the empty value, which In cannot match.
func (v values) requirement(key string) []corev1.NodeSelectorRequirement {
	if len(v) == 0 || v[""] {
		return nil
	}
	return []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: slices.Sorted(maps.Keys(v))}}
}

func byHostname(ratings []rating) []corev1.NodeSelectorRequirement {
	hostnames := values{}
	for _, r := range ratings {
		hostnames[r.node.hostname()] = true
	}
	delete(hostnames, "")
	return hostnames.requirement(corev1.LabelHostname)
}
