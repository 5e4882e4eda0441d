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

// NetworkTopologySpec is what the user writes of a NetworkTopology.
type NetworkTopologySpec struct {
	// ConfigmapName is required by the schema, and has no effect.
	ConfigmapName string    `json:"configmapName"`
	Weights       []Weights `json:"weights"`
}

// Weights is one named set of costs.
type Weights struct {
	Name         string     `json:"name"`
	TopologyList []Topology `json:"topologyList"`
}

// Topology holds the costs between the values of one node label.
type Topology struct {
	TopologyKey string   `json:"topologyKey"`
	OriginList  []Origin `json:"originList"`
}

// Origin holds the costs from one zone or region.
type Origin struct {
	Origin   string        `json:"origin"`
	CostList []Destination `json:"costList,omitempty"`
}

// Destination describes the link from an origin to one zone or region.
type Destination struct {
	Destination string `json:"destination"`
	NetworkCost int64  `json:"networkCost"`
	// BandwidthCapacity is zero for no limit: other clients write "0" for a
	// quantity that is not set.
	BandwidthCapacity resource.Quantity `json:"bandwidthCapacity,omitzero"`
	// BandwidthAllocated is what traffic outside AppGroups takes.
	BandwidthAllocated resource.Quantity `json:"bandwidthAllocated,omitzero"`
}

// NetworkTopologyStatus is what a controller reports of a NetworkTopology.
type NetworkTopologyStatus struct {
	NodeCount             int64       `json:"nodeCount,omitempty"`
	WeightCalculationTime metav1.Time `json:"weightCalculationTime,omitzero"`
}
