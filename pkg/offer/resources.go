package offer

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// displayEntries is the room that the attributes cpuList and cpuMap take on a device.
const displayEntries = 2

// PluginResource is a resource of a device plugin, such as "example.com/gpu".
type PluginResource struct {
	Name string `json:"name"`
	// NUMANodes is the number of NUMA nodes that have devices of the resource, or 0 if that is unknown.
	NUMANodes int `json:"numaNodes"`
}

// IsExtended reports whether a resource can be a device plugin's. Kubernetes' own resources have no domain, or one that
// ends in kubernetes.io.
func IsExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// ResourceAttribute returns the name of the attribute for a device plugin's resource. A name that is too long for an
// attribute is cut, and ends with a hash.
func ResourceAttribute(resource string) string {
	id := identifier(resource)
	if len(id) > maxIdentifier {
		hash := sha256.Sum256([]byte(resource))
		id = fmt.Sprintf("%.23s_%x", id, hash[:4])
	}
	return v1alpha1.AttributeResourcePrefix + id
}

// attachResources gives each device the device plugins' resources that its NUMA node has. A resource whose NUMA nodes
// are unknown goes to all devices, so that a pod which is aligned with it can be scheduled. The attributes get the room
// that [builder.attachNICs] has left.
func (b *builder) attachResources() {
	located, anywhere, numaNodes := b.locateResources()
	var surplus []string
	for i := range b.offer.Devices {
		device := &b.offer.Devices[i]
		add := func(r PluginResource, room int) {
			if len(b.machine.PageSizes)+len(device.NICs)+len(device.Resources) < room {
				device.Resources = append(device.Resources, r)
			} else if !slices.Contains(surplus, r.Name) {
				surplus = append(surplus, r.Name)
			}
		}
		for _, r := range located {
			if numaNodes[r.Name].Has(device.NUMANode) {
				add(r, spareEntries)
			}
		}
		for _, r := range anywhere {
			add(r, spareEntries-displayEntries)
		}
	}
	if len(surplus) > 0 {
		b.warn("the devices have no room for the attributes of %d resources of device plugins, such as %s, "+
			"so no pod can be aligned with those", len(surplus), surplus[0])
	}
}

// locateResources sorts the kubelet's resources into those whose NUMA nodes are known, and the others. It also returns
// those NUMA nodes by resource. A device on a NUMA node without CPUs counts as being on that NUMA node's home node.
func (b *builder) locateResources() (located, anywhere []PluginResource, numaNodes map[string]mask.Set) {
	m, names := b.machine, slices.Sorted(maps.Keys(b.kubelet.Resources))
	numaNodes = map[string]mask.Set{}
	all := m.CPUsNear(m.NUMANodeIDs())
	for _, name := range names {
		namesake := func(other string) bool { return other != name && ResourceAttribute(other) == ResourceAttribute(name) }
		if numaNodes[name] = m.CPUsNear(b.kubelet.Resources[name]); all.Len() == 1 {
			numaNodes[name] = all
		}
		switch r := (PluginResource{Name: name, NUMANodes: numaNodes[name].Len()}); {
		case slices.ContainsFunc(names, namesake):
			b.warn("the resource %s is not published, because another has the attribute %s too; rename one of them",
				name, ResourceAttribute(name))
		case r.NUMANodes > 0:
			located = append(located, r)
		default:
			anywhere = append(anywhere, r)
		}
	}
	return located, anywhere, numaNodes
}
