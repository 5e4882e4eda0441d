package steer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

// rater works out, for the pod of a [Request], the network cost from each node to the pod's peers, and whether there is
// enough bandwidth to them.
type rater struct {
	Request
	edges []peerEdge
	// flows is the traffic between zones or regions for which this AppGroup's scheduled pods already take bandwidth. A pod
	// that joins one of these flows needs no further bandwidth for it.
	flows map[flow]bool
	// used is the bandwidth that all AppGroups, including this one, take on each link between zones or regions.
	used Usage
}

func newRater(request Request, placed placedPods, edges []peerEdge) *rater {
	r := &rater{Request: request, edges: edges, flows: placed.flows(request.Graph), used: Usage{}}
	maps.Copy(r.used, request.Others)
	r.used.add(r.flows)
	return r
}

// totals sums up the network costs between a pod and its peers. A peer that both calls the pod and is called by it
// counts twice, once for each direction.
type totals struct {
	// cost is the sum of the network costs between the pod and each of its peers.
	cost int64
	// within counts the peers whose network cost is at most the AppGroup's maxNetworkCost. It leaves out the peers for
	// which the AppGroup sets no maxNetworkCost.
	within int64
	// beyond counts the peers whose network cost exceeds the AppGroup's maxNetworkCost.
	beyond int64
}

// count adds the given number of peers to the totals. The peers are all at the other end of one edge, and each is at
// the given cost from the pod. A negative number takes peers out of the totals.
func (t *totals) count(edge peerEdge, peers int64, each cost.Cost) {
	t.cost += peers * each.Network
	switch {
	case !edge.Bounded:
	case each.Network <= edge.MaxCost:
		t.within += peers
	default:
		t.beyond += peers
	}
}

func (t totals) plus(other totals) totals {
	return totals{cost: t.cost + other.cost, within: t.within + other.within, beyond: t.beyond + other.beyond}
}

// shortage says that a link between two zones or regions has less unused bandwidth than a pod would need on it.
type shortage struct {
	link       cost.Link
	need, left int64
}

// quantity formats a number with a binary or a decimal suffix, whichever is shorter.
func quantity(value int64) string {
	binary := resource.NewQuantity(value, resource.BinarySI).String()
	decimal := resource.NewQuantity(value, resource.DecimalSI).String()
	if len(binary) < len(decimal) {
		return binary
	}
	return decimal
}

// rating says how well a node suits the pod that is about to be ungated. It gives the network cost from that node to
// the pod's peers, and says whether there is enough bandwidth to them.
type rating struct {
	totals
	node *node
	// domainCost is the total network cost from the node's zone to the pod's peers. Unlike totals.cost, it gives no
	// discount for the peers that run on the node itself.
	domainCost int64
	// shortage names a link between zones or regions that would lack bandwidth if the pod ran on the node. It is nil if
	// there is no such link.
	shortage *shortage
}

// whyRuledOut explains, for the pod's Event, which of the AppGroup's limits the node would break: minBandwidth or
// maxNetworkCost.
func (r rating) whyRuledOut() string {
	if s := r.shortage; s != nil {
		return fmt.Sprintf("minBandwidth needs %s on the link from %s, which has %s left",
			quantity(s.need), s.link, quantity(s.left))
	}
	return fmt.Sprintf("%d of %d connections to peers would exceed maxNetworkCost", r.beyond, r.within+r.beyond)
}

// rate returns a [rating] for each node. To stay fast in a large cluster, it rates each zone only once. It then
// corrects the zone's rating for each node that runs some of the pod's peers, because nothing else makes the nodes of a
// zone differ.
func (r *rater) rate(nodes []*node) []rating {
	domains := map[cost.Domain]*rating{}
	corrections := r.corrections()
	ratings := make([]rating, len(nodes))
	for i, n := range nodes {
		domain := domains[n.place.Domain]
		if domain == nil {
			domain = &rating{totals: r.totalsIn(n.place.Domain), shortage: r.shortageIn(n.place.Domain)}
			domains[n.place.Domain] = domain
		}
		own := domain.plus(corrections[n.index])
		ratings[i] = rating{totals: own, node: n, domainCost: domain.cost, shortage: domain.shortage}
	}
	return ratings
}

// corrections returns, for each node, the difference between the node's [totals] and its zone's totals. The slice is in
// the order of Cluster.nodes. A node differs from its zone if it runs peers of the pod, because the network cost to
// those peers is only [cost.SameNode].
func (r *rater) corrections() []totals {
	corrections := make([]totals, len(r.Cluster.nodes))
	for _, edge := range r.edges {
		for _, n := range edge.peers.nodes {
			corrections[n.index].count(edge, -1, r.Cluster.table.Between(cost.Place{Domain: n.place.Domain}, n.place))
			corrections[n.index].count(edge, 1, cost.Cost{Network: cost.SameNode})
		}
	}
	return corrections
}

// totalsIn returns the [totals] that the pod would have in the given zone, on a node that runs none of the pod's peers.
func (r *rater) totalsIn(own cost.Domain) (t totals) {
	for _, edge := range r.edges {
		for domain, peers := range edge.peers.inDomain {
			from, to := edge.ends(own, domain)
			t.count(edge, peers, r.Cluster.table.Between(cost.Place{Domain: from}, cost.Place{Domain: to}))
		}
	}
	return t
}

// shortageIn returns the first link between zones or regions that would lack bandwidth if the pod ran in the given
// zone, or nil if every link has enough.
func (r *rater) shortageIn(own cost.Domain) *shortage {
	added := map[flow]bool{}
	for _, edge := range r.edges {
		for domain := range edge.peers.inDomain {
			link, crosses := cost.Crossing(edge.ends(own, domain))
			if f := (flow{edge.Edge, link}); crosses && edge.MinBandwidth > 0 && !r.flows[f] {
				added[f] = true
			}
		}
	}
	need := Usage{}
	need.add(added)
	for _, link := range slices.SortedFunc(maps.Keys(need), compareLinks) {
		entry := r.Cluster.table.Lookup(link)
		if left := max(entry.Bandwidth-r.used[link], 0); entry.Limited && need[link] > left {
			return &shortage{link: link, need: need[link], left: left}
		}
	}
	return nil
}

func compareLinks(a, b cost.Link) int {
	return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
}

// ruledOut reports whether the pod should be kept off a node. A node is ruled out if the pod would lack bandwidth to
// its peers there, or if more peers would be beyond maxNetworkCost than within it. With [Request.Strict], one peer
// beyond maxNetworkCost is enough.
func (r Request) ruledOut(node rating) bool {
	return node.shortage != nil || node.beyond > node.within || r.Strict && node.beyond > 0
}

func compareRatings(a, b rating) int {
	return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.node.place.Node, b.node.place.Node))
}
