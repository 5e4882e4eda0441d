// Package diktyo has the types of AppGroup and NetworkTopology, the resources
// that the Diktyo project defines, so that its manifests work unchanged.
package diktyo

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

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

// AddToScheme registers both resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(AppGroupVersion, &AppGroup{}, &AppGroupList{})
	scheme.AddKnownTypes(NetworkTopologyVersion, &NetworkTopology{}, &NetworkTopologyList{})
	metav1.AddToGroupVersion(scheme, AppGroupVersion)
	metav1.AddToGroupVersion(scheme, NetworkTopologyVersion)
	return nil
}
