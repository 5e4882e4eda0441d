package simulate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
)

// MaxNodes is the most nodes that can be simulated. It is the most that Kubernetes supports in one cluster.
const MaxNodes = 5000

// Input describes the nodes that [Run] simulates, and what it tries on them.
type Input struct {
	// Config is the nodes' configuration, whose pools, roles and reclaimed time decide which DeviceClasses exist.
	Config v1alpha1.NodeConfig
	// Nodes is the number of equal nodes. 0 stands for 1.
	Nodes int
	// Allocatable is each Node's status.allocatable; see [AllocatableOf].
	Allocatable corev1.ResourceList
	// Classes are the DeviceClasses that the manifests define.
	Classes []*resourceapi.DeviceClass
	// Demands are in the order of the user's manifests.
	Demands []Demand
}

// Demand is the equal pods of one workload, or a claim that no pod names.
type Demand struct {
	// Workload is the object that has the pods. Path leads to their template, if the object has several.
	Workload manifest.ID
	Path     string
	// Pod has the API server's defaults. It is nil for a claim that no pod names.
	Pod *corev1.PodSpec
	// Replicas is the number of pods. It is 1 for a claim that no pod names.
	Replicas int
	// OnEachNode says that a node gets one of the pods at most.
	OnEachNode bool
	// Claims are those of one pod.
	Claims []Claim
	// Obstacle says why none of the pods could be scheduled on any node, if that is so.
	Obstacle string

	// position is the object's index among all objects of the files.
	position int
}

// Claim is a claim that is valid, has the API server's defaults, and is not allocated. It has the name and the
// namespace of the object that it comes from.
type Claim struct {
	*resourceapi.ResourceClaim
	// Single says that the object is a ResourceClaim, and no template from which each pod gets a claim.
	Single bool
}

// Read sets the input's Classes and Demands from the objects of the user's manifests, and returns warnings of what the
// simulation leaves out. Config and Nodes must be set already. An error means that an object is invalid.
func (in *Input) Read(objects []manifest.Object) (warnings []string, _ error) {
	defined, err := definitionsIn(objects)
	if err != nil {
		return nil, err
	}
	r := podReader{input: in, defined: defined, named: map[manifest.ID]bool{}, minReplicas: map[manifest.ID]int{}}
	if err := r.read(objects); err != nil {
		return nil, err
	}
	in.Classes, in.Demands = defined.classes, r.demands
	for _, d := range defined.all {
		if !r.named[d.id] {
			in.Demands = append(in.Demands, Demand{Replicas: 1, Claims: []Claim{d.claim}, position: d.position})
		}
	}
	slices.SortStableFunc(in.Demands, func(a, b Demand) int { return cmp.Compare(a.position, b.position) })
	if len(defined.all) == 0 && !r.labelled {
		r.warnings = append(r.warnings, "the files hold no ResourceClaim or ResourceClaimTemplate, and no pod labelled "+
			v1alpha1.LabelAlign+"=true; to give pods a claim, pipe them through convert")
	}
	return r.warnings, nil
}

func (d Demand) resourceClaims() (claims []*resourceapi.ResourceClaim) {
	for _, claim := range d.Claims {
		claims = append(claims, claim.ResourceClaim)
	}
	return claims
}
