package offer

import (
	"fmt"
	"regexp"
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/cpumap"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const (
	// maxNICs is the maximum number of NICs that one device lists. A device has one boolean attribute for each NIC on its
	// NUMA node, and NICs beyond this number get none.
	maxNICs = 16
	// spareEntries is how many hugepage capacities, and attributes for NICs and for device plugins' resources, a device
	// has room for, taken together. The API allows a device 32 attributes and capacities in all, and the driver's other
	// attributes and capacities use 11 of those.
	spareEntries = 21
	// maxIdentifier is the API's limit on the length of an attribute's name, without its domain.
	maxIdentifier = 32
)

// NUMANodeAttributes are the attributes by which a device of any driver can name its NUMA node. This driver's devices
// have them all.
var NUMANodeAttributes = []resourceapi.FullyQualifiedName{v1alpha1.AttributeNUMANode, v1alpha1.AttributeDRANetNUMANode}

var notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9_]`)

// identifier turns the name of a NIC or a resource into a C identifier, as the API requires of an attribute's name.
func identifier(name string) string {
	id := notInIdentifier.ReplaceAllString(name, "_")
	if id[0] >= '0' && id[0] <= '9' {
		return "_" + id
	}
	return id
}

// attachNICs gives each device the names of the NICs that are attached to its NUMA node. A NIC on a
// NUMA node without CPUs counts as being on that NUMA node's home node.
func (b *builder) attachNICs() {
	m := b.machine
	limit := min(maxNICs, spareEntries-len(m.PageSizes))
	byNode, surplus := map[int][]string{}, map[int][]string{}
	for _, nic := range m.NICs {
		if _, located := m.NUMANode(nic.NUMANode); !located {
			continue
		}
		id, numaNode := identifier(nic.Name), m.CPUsNear(mask.Of(nic.NUMANode)).First()
		namesake := func(other machine.NIC) bool { return other != nic && identifier(other.Name) == id }
		ambiguous := id != nic.Name && slices.ContainsFunc(m.NICs, namesake)
		switch {
		case len(id) > maxIdentifier || ambiguous:
			b.warn("NIC %.40q is not published, because its attribute %.40s would be ambiguous or too long; rename it",
				nic.Name, id)
		case len(byNode[numaNode]) >= limit:
			surplus[numaNode] = append(surplus[numaNode], id)
		default:
			byNode[numaNode] = append(byNode[numaNode], id)
		}
	}
	for _, node := range m.NUMANodes {
		if left := surplus[node.ID]; len(left) > 0 {
			b.warn("NUMA node %d has %d NICs, of which the first %d are published; %s is the first that is not",
				node.ID, limit+len(left), limit, left[0])
		}
	}
	for i := range b.offer.Devices {
		b.offer.Devices[i].NICs = byNode[b.offer.Devices[i].NUMANode]
	}
}

// assignRoles gives each device the role that the NodeConfig gives its NUMA node.
func (b *builder) assignRoles() error {
	var taken mask.Set
	for i, role := range b.config.Roles {
		field := fmt.Sprintf("roles[%d].numaNodes", i)
		nodes, err := numaNodesOf(b.machine, field, role.NUMANodes)
		if err != nil {
			return err
		}
		if again := nodes.Intersect(taken); !again.IsZero() {
			return fmt.Errorf("%s: NUMA node %s has an earlier role too; give each NUMA node one at most", field, again)
		}
		taken = taken.Union(nodes)
		for j := range b.offer.Devices {
			if device := &b.offer.Devices[j]; nodes.Has(device.NUMANode) {
				device.Role = role.Name
			}
		}
	}
	return nil
}

// cpuMapsOf returns, by NUMA node id, a text that shows how the NUMA node's CPUs are grouped into L3 caches and
// cores. Package cpumap defines the notation. NUMA nodes without CPUs are left out.
func cpuMapsOf(m *machine.Machine) map[int]string {
	cpuMaps := map[int]string{}
	for _, node := range m.NUMANodes {
		var caches []cpumap.Cache
		left := node.CPUs
		// node.CPUs is appended as if it were one more cache, to collect the CPUs that have no L3 cache.
		for _, cpus := range append(slices.Clip(m.L3Caches), node.CPUs) {
			if cpus = cpus.Intersect(left); cpus.IsZero() {
				continue
			}
			var cache cpumap.Cache
			for i := range m.Cores {
				if m.Cores[i].Overlaps(cpus) {
					cache = append(cache, slices.Collect(m.Cores[i].Intersect(cpus).All()))
				}
			}
			caches, left = append(caches, cache), left.Minus(cpus)
		}
		if len(caches) > 0 {
			cpuMaps[node.ID] = cpumap.Format(caches)
		}
	}
	return cpuMaps
}
