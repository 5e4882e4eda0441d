package steer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

// judge rates nodes for one pod.
type judge struct {
	*Cluster
	strict bool
	ties   []tie
	flows  map[flow]bool
	used   Usage
}

func newJudge(r Request, placed placement, ties []tie) *judge {
	j := &judge{Cluster: r.Cluster, strict: r.Strict, ties: ties, flows: placed.flows(r.Graph), used: Usage{}}
	maps.Copy(j.used, r.Others)
	j.used.add(j.flows)
	return j
}

// tally sums over a pod's peers. A peer counts once for each edge to or from it.
type tally struct {
	cost           int64
	within, beyond int64
}

// count adds peers at a cost, or takes them away if their number is negative.
func (t *tally) count(tie tie, peers int64, each cost.Cost) {
	t.cost += peers * each.Network
	switch {
	case !tie.Bounded:
	case each.Network <= tie.MaxCost:
		t.within += peers
	default:
		t.beyond += peers
	}
}

func (t tally) plus(other tally) tally {
	return tally{cost: t.cost + other.cost, within: t.within + other.within, beyond: t.beyond + other.beyond}
}

// shortage is a link that has less bandwidth left than a pod would add to it.
type shortage struct {
	link       cost.Link
	need, left int64
}

// domainRating holds for every node of a domain that has no peer on it.
type domainRating struct {
	tally
	shortage *shortage
}

// objection is why a node is ruled out.
type objection struct {
	within, beyond int64
	shortage       *shortage
}

func (o objection) String() string {
	if s := o.shortage; s != nil {
		return fmt.Sprintf("minBandwidth needs %s on the link from %s, which has %s left", quantity(s.need), s.link, quantity(s.left))
	}
	return fmt.Sprintf("%d of %d connections to peers would exceed maxNetworkCost", o.beyond, o.within+o.beyond)
}

// quantity writes a number with a binary or a decimal suffix, whichever is shorter.
func quantity(value int64) string {
	binary, decimal := resource.NewQuantity(value, resource.BinarySI).String(), resource.NewQuantity(value, resource.DecimalSI).String()
	if len(binary) < len(decimal) {
		return binary
	}
	return decimal
}

// rating is the verdict on a node.
type rating struct {
	node *node
	// cost is the node's own, and domainCost what it would be with no peer on it.
	cost, domainCost int64
	ruledOut         bool
	objection        objection
}

// rate rates each domain once, and then corrects for the peers on each node.
func (j *judge) rate(nodes []*node) []rating {
	domains := map[cost.Domain]*domainRating{}
	corrections := j.corrections()
	ratings := make([]rating, len(nodes))
	for i, n := range nodes {
		domain := domains[n.place.Domain]
		if domain == nil {
			domain = &domainRating{tally: j.tally(n.place.Domain), shortage: j.shortage(n.place.Domain)}
			domains[n.place.Domain] = domain
		}
		own := domain.plus(corrections[n.index])
		ratings[i] = rating{
			node: n, cost: own.cost, domainCost: domain.cost,
			ruledOut:  domain.shortage != nil || own.beyond > own.within || j.strict && own.beyond > 0,
			objection: objection{within: own.within, beyond: own.beyond, shortage: domain.shortage},
		}
	}
	return ratings
}

// corrections returns, by a node's index, how its tally differs from its domain's.
func (j *judge) corrections() []tally {
	corrections := make([]tally, len(j.nodes))
	for _, tie := range j.ties {
		for _, n := range tie.peers.nodes {
			corrections[n.index].count(tie, -1, j.table.Between(cost.Place{Domain: n.place.Domain}, n.place))
			corrections[n.index].count(tie, 1, cost.Cost{Network: cost.SameNode})
		}
	}
	return corrections
}

func (j *judge) tally(own cost.Domain) (t tally) {
	for _, tie := range j.ties {
		for domain, peers := range tie.peers.inDomain {
			from, to := tie.ends(own, domain)
			t.count(tie, peers, j.table.Between(cost.Place{Domain: from}, cost.Place{Domain: to}))
		}
	}
	return t
}

// shortage returns the first link that a pod in a domain would overdraw, or nil.
func (j *judge) shortage(own cost.Domain) *shortage {
	added := map[flow]bool{}
	for _, tie := range j.ties {
		for domain := range tie.peers.inDomain {
			link, crosses := cost.Crossing(tie.ends(own, domain))
			if f := (flow{tie.Edge, link}); crosses && tie.MinBandwidth > 0 && !j.flows[f] {
				added[f] = true
			}
		}
	}
	need := Usage{}
	need.add(added)
	for _, link := range slices.SortedFunc(maps.Keys(need), compareLinks) {
		entry := j.table.Lookup(link)
		if left := max(entry.Bandwidth-j.used[link], 0); entry.Limited && need[link] > left {
			return &shortage{link: link, need: need[link], left: left}
		}
	}
	return nil
}

func compareLinks(a, b cost.Link) int {
	return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
}

// within returns the ratings of the nodes that are not ruled out.
func within(ratings []rating) []rating {
	return slices.DeleteFunc(slices.Clone(ratings), func(r rating) bool { return r.ruledOut })
}

func cheapest(ratings []rating) rating { return slices.MinFunc(ratings, compareRatings) }

func compareRatings(a, b rating) int {
	if a.cost != b.cost {
		return cmp.Compare(a.cost, b.cost)
	}
	return cmp.Compare(a.node.place.Node, b.node.place.Node)
}
