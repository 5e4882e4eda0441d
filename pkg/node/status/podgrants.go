package status

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// podSpecWarnings compares a claim with the spec of its pod. It always returns one warning for each reason that it
// checks, with an empty message if nothing is wrong. The given grants must include those of all the pod's claims; any
// other grants are ignored.
func podSpecWarnings(
	pod *corev1.Pod, grants grant.Set, claim *resourceapi.ResourceClaim, record *placement.Record,
) []v1alpha1.Warning {
	p := newPodGrants(pod, grants)
	return []v1alpha1.Warning{
		{Reason: v1alpha1.ReasonClaimUnused, Message: p.unused(string(claim.UID))},
		{Reason: v1alpha1.ReasonUnaccounted, Message: p.unaccounted()},
		{Reason: v1alpha1.ReasonClaimMismatch, Message: p.mismatch(claim)},
		{Reason: v1alpha1.ReasonVolumeHidden, Message: p.hiddenVolumes(record)},
	}
}

// OnlyReclaimed reports whether all the app containers and sidecars in a pod's spec run on reclaimed CPU time alone,
// given the grants of the pod's claims. Init containers that run to completion are not considered.
func OnlyReclaimed(pod *corev1.Pod, grants grant.Set) bool {
	return !slices.ContainsFunc(newPodGrants(pod, grants).containers, func(c Container) bool {
		return c.LongRunning && !c.Grants.Total().OnlyReclaimed()
	})
}

// Containers returns a pod's init containers and then its other containers. The given records must include those of the
// pod's claims; any others are ignored.
func Containers(pod *corev1.Pod, records []*placement.Record) []Container {
	return podGrantsOf(pod, records).containers
}

func podGrantsOf(pod *corev1.Pod, records []*placement.Record) *podGrants {
	var grants grant.Set
	for _, record := range RecordsOf(pod, records) {
		grants = append(grants, record.Grants()...)
	}
	return newPodGrants(pod, grants)
}

// RecordsOf returns those of the records that belong to a pod's claims.
func RecordsOf(pod *corev1.Pod, all []*placement.Record) (records []*placement.Record) {
	for _, ref := range pod.Spec.ResourceClaims {
		name, _, _ := resourceclaim.Name(pod, &ref) // nil if no claim has been created from the template
		for _, record := range all {
			if name != nil && record.Name == *name && record.Namespace == pod.Namespace && !slices.Contains(records, record) {
				records = append(records, record)
			}
		}
	}
	return records
}

// podGrants is a pod, with the grants of its claims matched to the containers that name them.
type podGrants struct {
	pod *corev1.Pod
	// all holds the grants of all the pod's claims, whether or not a container names them.
	all grant.Set
	// claimNames maps a claim's UID to the name that the claim has in the pod's spec.resourceClaims.
	claimNames map[string]string
	containers []Container
	// schedulerCounts is true if the scheduler adds the claims to the pod's requests by itself, as it does on a node whose
	// NodeConfig sets nodeAllocatableMapping. The pod's own requests then need not cover the claims.
	schedulerCounts bool
}

// Container is a container's spec, with the grants that its resources.claims name.
type Container struct {
	*corev1.Container
	Grants grant.Set
	// LongRunning is true for app containers and sidecars, and false for init containers that run to completion.
	LongRunning bool
}

func newPodGrants(pod *corev1.Pod, grants grant.Set) *podGrants {
	p := &podGrants{pod: pod, claimNames: map[string]string{}}
	p.schedulerCounts = len(pod.Status.NodeAllocatableResourceClaimStatuses) > 0
	byName := map[string]grant.Set{}
	for _, ref := range pod.Spec.ResourceClaims {
		name, _, _ := resourceclaim.Name(pod, &ref) // nil if no claim has been created from the template
		for _, g := range grants {
			if g.Claim.Name == ptr.Deref(name, "") {
				byName[ref.Name], p.all, p.claimNames[g.Claim.UID] = byName[ref.Name].With(g), p.all.With(g), ref.Name
			}
		}
	}
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		sidecar := ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		c := Container{Container: &spec, LongRunning: sidecar || i >= len(pod.Spec.InitContainers)}
		for _, ref := range spec.Resources.Claims {
			for _, g := range byName[ref.Name] {
				if ref.Request == "" || ref.Request == g.Request {
					c.Grants = c.Grants.With(g)
				}
			}
		}
		p.containers = append(p.containers, c)
	}
	return p
}

// unused returns the message of a ClaimUnused warning, or "" if every request of the claim is named by a container.
func (p *podGrants) unused(claimUID string) string {
	var idle []string
	requests := p.all.Of(claimUID)
	for _, g := range requests {
		namesRequest := func(c Container) bool { return hasRequest(c.Grants.Of(claimUID), g.Request) }
		if !slices.ContainsFunc(p.containers, namesRequest) {
			idle = append(idle, g.Request)
		}
	}
	switch len(idle) {
	case 0:
		return ""
	case len(requests):
		return fmt.Sprintf("no container of pod %s names the claim, so what it holds lies idle; "+
			"add {name: %s} to a container's resources.claims", p.pod.Name, p.claimNames[claimUID])
	}
	return fmt.Sprintf("no container of pod %s names request %s, so what it holds lies idle; lower the pod's resources "+
		"if it was converted, and otherwise add {name: %s, request: %s} to a container's resources.claims",
		p.pod.Name, strings.Join(idle, " or "), p.claimNames[claimUID], idle[0])
}

func hasRequest(grants grant.Set, request string) bool {
	return slices.ContainsFunc(grants, func(g grant.Grant) bool { return g.Request == request })
}
