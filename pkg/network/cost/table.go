package cost

import "fmt"

// Domain is the region and the zone that a node's topology labels name. A field is empty for a node that lacks the
// label.
type Domain struct {
	Region, Zone string
}

// Place is a node's name, with the node's region and zone. A Place with an empty Node stands for any node of that zone,
// and never counts as the same node as another Place.
type Place struct {
	Domain
	Node string
}

// Scope says whether a [Link] joins two zones or two regions.
type Scope string

const (
	// Zones is the scope of a [Link] between two zones of one region.
	Zones Scope = "zone"
	// Regions is the scope of a [Link] between two regions.
	Regions Scope = "region"
)

// Link is one direction of the connection between two zones or two regions.
type Link struct {
	Scope    Scope
	From, To string
}

func (l Link) String() string { return fmt.Sprintf("%s %q to %q", l.Scope, l.From, l.To) }

// Crossing returns the link that traffic takes from one [Domain] to another, or false if the two are the same. Traffic
// between regions takes the link between the regions, whatever the zones are.
func Crossing(from, to Domain) (Link, bool) {
	if from.Region != to.Region {
		return Link{Scope: Regions, From: from.Region, To: to.Region}, true
	}
	return Link{Scope: Zones, From: from.Zone, To: to.Zone}, from.Zone != to.Zone
}

// Entry is the cost and the bandwidth of one [Link] in a [Table].
type Entry struct {
	Cost int64
	// Limited means that the link has a bandwidth limit.
	Limited bool
	// Bandwidth is the maximum amount that all AppGroups together may use on the link, if Limited is set.
	Bandwidth int64
}

// Table has the cost and the bandwidth of each [Link] between a cluster's zones or regions. A nil Table is valid, and
// all its links cost [Unknown].
type Table map[Link]Entry

// Lookup returns the entry for a link, or else the entry for the opposite direction. A link
// that is listed in neither direction costs [Unknown], and has no bandwidth limit.
func (t Table) Lookup(link Link) Entry {
	if entry, ok := t[link]; ok {
		return entry
	}
	if entry, ok := t[Link{Scope: link.Scope, From: link.To, To: link.From}]; ok {
		return entry
	}
	return Entry{Cost: Unknown}
}

// Between returns the network cost from one node to another. The cost between different zones is never less than
// [SameZone], whatever the table says. The cost between two nodes that have no zone or region labels is [Unknown].
func (t Table) Between(from, to Place) Cost {
	if from.Node != "" && from.Node == to.Node {
		return Cost{Network: SameNode}
	}
	if link, crosses := Crossing(from.Domain, to.Domain); crosses {
		return Cost{Network: max(t.Lookup(link).Cost, SameZone)}
	}
	if from.Domain == (Domain{}) {
		return Cost{Network: Unknown}
	}
	return Cost{Network: SameZone}
}
