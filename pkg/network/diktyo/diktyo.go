// Package diktyo has the types of AppGroup and NetworkTopology, the resources
// that the Diktyo project defines, so that its manifests work unchanged.
package diktyo

import "k8s.io/apimachinery/pkg/runtime/schema"

const (
	// DefaultTopology is the usual name of the NetworkTopology.
	DefaultTopology = "nt-default"
	// DefaultWeights is the usual name of the weights in it.
	DefaultWeights = "UserDefined"
)

// The API groups, and the resources in them.
var (
	AppGroupVersion        = schema.GroupVersion{Group: "appgroup.diktyo.x-k8s.io", Version: "v1alpha1"}
	NetworkTopologyVersion = schema.GroupVersion{Group: "networktopology.diktyo.x-k8s.io", Version: "v1alpha1"}

	AppGroups         = AppGroupVersion.WithResource("appgroups")
	NetworkTopologies = NetworkTopologyVersion.WithResource("networktopologies")
)
