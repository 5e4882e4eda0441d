package diktyo

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NetworkTopology gives the cost and bandwidth between zones and between regions.
type NetworkTopology struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   NetworkTopologySpec   `json:"spec"`
	Status NetworkTopologyStatus `json:"status,omitzero"`
}

// NetworkTopologySpec is the part of a NetworkTopology that the user writes.
type NetworkTopologySpec struct {
	// ConfigmapName has no effect. It exists because the CRD's schema requires it.
	ConfigmapName string    `json:"configmapName"`
	Weights       []Weights `json:"weights"`
}

// Weights is one named set of network costs between zones and between regions. A [NetworkTopology] can have several
// sets, of which the controller uses one.
type Weights struct {
	Name         string     `json:"name"`
	TopologyList []Topology `json:"topologyList"`
}

// Topology holds either the network costs between zones or those between regions. TopologyKey says which: it is
// topology.kubernetes.io/zone or topology.kubernetes.io/region.
type Topology struct {
	TopologyKey string   `json:"topologyKey"`
	OriginList  []Origin `json:"originList"`
}

// Origin holds the network costs from one zone or region to the others.
type Origin struct {
	Origin   string        `json:"origin"`
	CostList []Destination `json:"costList,omitempty"`
}

// Destination gives the network cost and the bandwidth of the link from an [Origin] to one other zone or region.
type Destination struct {
	Destination string `json:"destination"`
	NetworkCost int64  `json:"networkCost"`
	// BandwidthCapacity is the total bandwidth from the origin to this destination. Zero means no limit, because other
	// programs that write a NetworkTopology put "0" for a quantity that is not set.
	BandwidthCapacity resource.Quantity `json:"bandwidthCapacity,omitzero"`
	// BandwidthAllocated is the part of BandwidthCapacity that other traffic takes, and that AppGroups cannot use.
	BandwidthAllocated resource.Quantity `json:"bandwidthAllocated,omitzero"`
}

// NetworkTopologyStatus is the part of a NetworkTopology that the controller writes.
type NetworkTopologyStatus struct {
	NodeCount             int64       `json:"nodeCount,omitempty"`
	WeightCalculationTime metav1.Time `json:"weightCalculationTime,omitzero"`
}
