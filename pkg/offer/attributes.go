package allocatable

import (
	"regexp"
	"slices"

	"github.com/dranuma/dranuma/pkg/topology"
)

const (
	// maxNICs is the most NICs of a device.
	maxNICs = 16
	// spareEntries is what the API's 32 attributes and capacities of a device leave
	// for its NICs and its sizes of hugepages.
	spareEntries = 21
	// maxNICName is the API's limit for the name of an attribute.
	maxNICName = 32
)

var notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9_]`)

// identifier returns a NIC's name as the API lets an attribute be called.
func identifier(name string) string {
	id := notInIdentifier.ReplaceAllString(name, "_")
	if id[0] >= '0' && id[0] <= '9' {
		return "_" + id
	}
	return id
}

// attachNICs tells each device which NICs are next to it.
func (d *division) attachNICs() error {
	m := d.machine
	room := min(maxNICs, spareEntries-len(m.PageSizes))
	byNode, surplus := map[int][]string{}, map[int][]string{}
	for _, nic := range m.NICs {
		node, located := m.NUMANode(nic.NUMANode)
		if !located {
			continue
		}
		if node.CPUs.IsZero() {
			node.ID = m.HomeNode(node)
		}
		id := identifier(nic.Name)
		namesake := func(other topology.NIC) bool { return other != nic && identifier(other.Name) == id }
		switch {
		case len(id) > maxNICName || id != nic.Name && slices.ContainsFunc(m.NICs, namesake):
			d.warn("NIC %.40q is not published, because its attribute %.40s would be ambiguous or too long; rename it", nic.Name, id)
		case len(byNode[node.ID]) >= room:
			surplus[node.ID] = append(surplus[node.ID], id)
		default:
			byNode[node.ID] = append(byNode[node.ID], id)
		}
	}
	for _, node := range m.NUMANodes {
		if left := surplus[node.ID]; len(left) > 0 {
			d.warn("NUMA node %d has %d NICs, of which the first %d are published; %s is the first that is not", node.ID, room+len(left), room, left[0])
		}
	}
	for i := range d.offer.Devices {
		d.offer.Devices[i].NICs = byNode[d.offer.Devices[i].NUMANode]
	}
	return nil
}
