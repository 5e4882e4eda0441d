package cost

import "fmt"

// Domain is a zone of a region. A part is empty where a node lacks the label.
type Domain struct {
	Region, Zone string
}

// Place is a node. Without the node's name, it stands for any node of the
// domain other than the one it is compared with.
type Place struct {
	Domain
	Node string
}

// Scope says what a link joins.
type Scope string

// The scopes of a link.
const (
	Zones   Scope = "zone"
	Regions Scope = "region"
)

// Link is one direction of the connection between two zones or two regions.
type Link struct {
	Scope    Scope
	From, To string
}

func (l Link) String() string { return fmt.Sprintf("%s %q to %q", l.Scope, l.From, l.To) }

// Crossing returns the link that traffic between two domains takes, and false
// if they are the same. Between regions, zones do not matter.
func Crossing(from, to Domain) (Link, bool) {
	if from.Region != to.Region {
		return Link{Scope: Regions, From: from.Region, To: to.Region}, true
	}
	return Link{Scope: Zones, From: from.Zone, To: to.Zone}, from.Zone != to.Zone
}

// Entry is what is known about a link.
type Entry struct {
	Cost int64
	// Limited says that the link has only Bandwidth to give to AppGroups.
	Limited   bool
	Bandwidth int64
}

// Table describes the links of a cluster. In a nil table all are unknown.
type Table map[Link]Entry

// Lookup returns a link's entry, or else that of its other direction. A link
// with neither costs [Unknown], and has no limit.
func (t Table) Lookup(link Link) Entry {
	if entry, ok := t[link]; ok {
		return entry
	}
	if entry, ok := t[Link{Scope: link.Scope, From: link.To, To: link.From}]; ok {
		return entry
	}
	return Entry{Cost: Unknown}
}

// Between returns the cost from one node to another. No link is cheaper than
// staying in a zone, whatever the table says.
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
