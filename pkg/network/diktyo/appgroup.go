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

// AppGroupSpec is what the user writes of an AppGroup.
type AppGroupSpec struct {
	// NumMembers is required by the schema, and has no effect.
	NumMembers               int32    `json:"numMembers"`
	TopologySortingAlgorithm Sort     `json:"topologySortingAlgorithm"`
	Workloads                []Member `json:"workloads"`
}

// Sort names a way to order the workloads of a group.
type Sort string

// KahnSort and TarjanSort put callers first, and the Reverse sorts put them
// last. The Alternate sorts take from both ends in turn.
const (
	KahnSort        Sort = "KahnSort"
	TarjanSort      Sort = "TarjanSort"
	ReverseKahn     Sort = "ReverseKahn"
	ReverseTarjan   Sort = "ReverseTarjan"
	AlternateKahn   Sort = "AlternateKahn"
	AlternateTarjan Sort = "AlternateTarjan"
)

// Member is a workload and those that it calls.
type Member struct {
	Workload     Workload     `json:"workload"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// Workload refers to a Deployment or the like.
type Workload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Selector is the value of the workload label on its pods.
	Selector   string `json:"selector"`
	APIVersion string `json:"apiVersion,omitempty"`
	// Namespace is the group's if empty.
	Namespace string `json:"namespace,omitempty"`
}

// Dependency is a workload that another calls, and what the calls need.
type Dependency struct {
	Workload     Workload          `json:"workload"`
	MinBandwidth resource.Quantity `json:"minBandwidth,omitzero"`
	// MaxNetworkCost is nil for no bound. Zero asks for the same node.
	MaxNetworkCost *int64 `json:"maxNetworkCost,omitempty"`
}

// AppGroupStatus is what a controller reports of an AppGroup.
type AppGroupStatus struct {
	RunningWorkloads        int32       `json:"runningWorkloads,omitempty"`
	ScheduleStartTime       metav1.Time `json:"scheduleStartTime,omitzero"`
	TopologyCalculationTime metav1.Time `json:"topologyCalculationTime,omitzero"`
	TopologyOrder           []Position  `json:"topologyOrder,omitempty"`
}

// Position is a workload's turn in the order of its group, from 1.
type Position struct {
	Workload Workload `json:"workload"`
	Index    int32    `json:"index"`
}
