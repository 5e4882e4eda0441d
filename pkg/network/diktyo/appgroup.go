package diktyo

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AppGroup lists the workloads of an application, and which of them call which.
type AppGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   AppGroupSpec   `json:"spec"`
	Status AppGroupStatus `json:"status,omitzero"`
}

// AppGroupSpec is the part of an AppGroup that the user writes.
type AppGroupSpec struct {
	// NumMembers has no effect. It exists because the CRD's schema requires it.
	NumMembers               int32    `json:"numMembers"`
	TopologySortingAlgorithm Sort     `json:"topologySortingAlgorithm"`
	Workloads                []Member `json:"workloads"`
}

// Sort names a way to order an AppGroup's workloads. Their pods are ungated in that order.
type Sort string

// The values of [Sort].
const (
	// KahnSort puts a workload before the workloads that it calls, going breadth first.
	KahnSort Sort = "KahnSort"
	// TarjanSort puts a workload before the workloads that it calls, going depth first.
	TarjanSort Sort = "TarjanSort"
	// ReverseKahn is the order of [KahnSort], backwards.
	ReverseKahn Sort = "ReverseKahn"
	// ReverseTarjan is the order of [TarjanSort], backwards.
	ReverseTarjan Sort = "ReverseTarjan"
	// AlternateKahn takes the first workload in the order of [KahnSort], then the last, then the second, and so on.
	AlternateKahn Sort = "AlternateKahn"
	// AlternateTarjan takes the first workload in the order of [TarjanSort], then the last, then the second, and so on.
	AlternateTarjan Sort = "AlternateTarjan"
)

// Member is an entry of an AppGroup's spec.workloads: a workload, with the workloads that it calls.
type Member struct {
	Workload     Workload     `json:"workload"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// Workload refers to a Deployment or the like.
type Workload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Selector is the value of the label appgroup.diktyo.x-k8s.io.workload on the workload's
	// pods.
	Selector   string `json:"selector"`
	APIVersion string `json:"apiVersion,omitempty"`
	// Namespace is the workload's namespace, by default that of the AppGroup. Workloads of other namespaces are ignored.
	Namespace string `json:"namespace,omitempty"`
}

// Dependency names a workload that another workload calls. It also gives the bandwidth that those calls need, and the
// highest network cost that they may have. A Dependency is listed under the calling workload, in a [Member].
type Dependency struct {
	Workload     Workload          `json:"workload"`
	MinBandwidth resource.Quantity `json:"minBandwidth,omitzero"`
	// MaxNetworkCost is the highest cost, in the units of the [NetworkTopology], that there should be between the nodes of
	// the calling and the called pods. Nil means no limit, and zero asks for the same node.
	MaxNetworkCost *int64 `json:"maxNetworkCost,omitempty"`
}

// AppGroupStatus is the part of an AppGroup that the controller writes.
type AppGroupStatus struct {
	RunningWorkloads        int32       `json:"runningWorkloads,omitempty"`
	ScheduleStartTime       metav1.Time `json:"scheduleStartTime,omitzero"`
	TopologyCalculationTime metav1.Time `json:"topologyCalculationTime,omitzero"`
	TopologyOrder           []Position  `json:"topologyOrder,omitempty"`
}

// Position is a workload's place in the order in which an AppGroup's pods are ungated. The first Index is 1.
type Position struct {
	Workload Workload `json:"workload"`
	Index    int32    `json:"index"`
}
