package diktyo

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

const (
	// maxLinkCost is the highest networkCost that a NetworkTopology may give. With this limit, adding up the costs from
	// one pod to all pods of a cluster cannot overflow.
	maxLinkCost = 1_000_000_000
	// maxBandwidth is the highest bandwidth that an AppGroup or NetworkTopology may give. With this limit, adding up
	// bandwidths does not overflow.
	maxBandwidth = 1e14
)

var scopes = map[string]cost.Scope{
	corev1.LabelTopologyRegion: cost.Regions,
	corev1.LabelTopologyZone:   cost.Zones,
}

// Table returns the costs and bandwidths between zones and between regions, from the entry of spec.weights with the
// given name. An error names the field to correct.
func (t *NetworkTopology) Table(weights string) (cost.Table, error) {
	var names []string
	for _, w := range t.Spec.Weights {
		names = append(names, w.Name)
	}
	i := slices.Index(names, weights)
	if i < 0 {
		return nil, fmt.Errorf("spec.weights has no entry named %q, only %q; add one, or use one of those", weights, names)
	}
	table := cost.Table{}
	for _, topology := range t.Spec.Weights[i].TopologyList {
		if err := topology.addTo(table); err != nil {
			return nil, fmt.Errorf("weights %q: %w", weights, err)
		}
	}
	return table, nil
}

func (t Topology) addTo(table cost.Table) error {
	scope, ok := scopes[t.TopologyKey]
	if !ok {
		return fmt.Errorf("topologyKey is %q; use %s or %s",
			t.TopologyKey, corev1.LabelTopologyRegion, corev1.LabelTopologyZone)
	}
	for _, origin := range t.OriginList {
		for _, destination := range origin.CostList {
			link := cost.Link{Scope: scope, From: origin.Origin, To: destination.Destination}
			entry, err := destination.entry()
			if err != nil {
				return fmt.Errorf("%s: %w", link, err)
			}
			if earlier, ok := table[link]; ok && earlier != entry {
				return fmt.Errorf("%s is listed twice, with different figures; remove one", link)
			}
			table[link] = entry
		}
	}
	return nil
}

func (d Destination) entry() (cost.Entry, error) {
	if d.NetworkCost < 0 || d.NetworkCost > maxLinkCost {
		return cost.Entry{}, fmt.Errorf("networkCost is %d; use 0 to %d", d.NetworkCost, maxLinkCost)
	}
	capacity, err := Bandwidth(d.BandwidthCapacity)
	if err != nil {
		return cost.Entry{}, fmt.Errorf("bandwidthCapacity %w", err)
	}
	allocated, err := Bandwidth(d.BandwidthAllocated)
	if err != nil {
		return cost.Entry{}, fmt.Errorf("bandwidthAllocated %w", err)
	}
	return cost.Entry{Cost: d.NetworkCost, Limited: capacity > 0, Bandwidth: max(capacity-allocated, 0)}, nil
}

// Bandwidth converts a quantity to a number, and fails if it is negative or above 100T. The
// error has no subject, as in "is -1; use 0 to 100T", so the caller must put the field's name
// before it.
func Bandwidth(q resource.Quantity) (int64, error) {
	if q.IsZero() {
		return 0, nil
	}
	// The range check is approximate, because an exact comparison would expand a huge exponent
	// into all of its digits.
	if value := q.AsApproximateFloat64(); value < 0 || value > maxBandwidth {
		return 0, fmt.Errorf("is %g; use 0 to 100T", value)
	}
	return q.Value(), nil
}
