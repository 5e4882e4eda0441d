// Package diktyo has the Go types of AppGroup and NetworkTopology. They use the field names of the
// Diktyo project, so that manifests written for that project work unchanged.
package diktyo

import "k8s.io/apimachinery/pkg/runtime/schema"

const (
	// DefaultTopology is the name of the [NetworkTopology] that the controller reads by default.
	DefaultTopology = "nt-default"
	// DefaultWeights names the set of costs that the controller uses by default, among those in a NetworkTopology's
	// spec.weights.
	DefaultWeights = "UserDefined"
)

// The API versions and resources of AppGroup and NetworkTopology.
var (
	AppGroupVersion        = schema.GroupVersion{Group: "appgroup.diktyo.x-k8s.io", Version: "v1alpha1"}
	NetworkTopologyVersion = schema.GroupVersion{Group: "networktopology.diktyo.x-k8s.io", Version: "v1alpha1"}

	AppGroups         = AppGroupVersion.WithResource("appgroups")
	NetworkTopologies = NetworkTopologyVersion.WithResource("networktopologies")
)
