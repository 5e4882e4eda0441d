// Package audit compares a pod's spec with what its claims hold. It is pure.
package audit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/grant"
)

// rounding is what the scheduler may have added to the memory of one request, which
// it rounds up to a mebibyte on each NUMA node.
const rounding = 1 << 20

// Findings returns one warning for each reason that it checks a claim for. The
// message is empty where nothing is wrong. Grants that are not of the pod's
// claims are ignored.
func Findings(pod *corev1.Pod, grants grant.Set, claim *resourceapi.ResourceClaim) []v1alpha1.Warning {
	s := newSubject(pod, grants)
	return []v1alpha1.Warning{
		{Reason: v1alpha1.ReasonClaimUnused, Message: s.unused(string(claim.UID))},
		{Reason: v1alpha1.ReasonUnaccounted, Message: s.unaccounted()},
		{Reason: v1alpha1.ReasonClaimMismatch, Message: s.mismatch(claim)},
	}
}

// OnlyReclaimed reports whether every container of a pod, but for init containers
// that end, runs on reclaimed time alone.
func OnlyReclaimed(pod *corev1.Pod, grants grant.Set) bool {
	return !slices.ContainsFunc(newSubject(pod, grants).containers, func(c container) bool { return c.lasting && !c.grants.Total().OnlyReclaimed() })
}

// subject is a pod with its grants.
type subject struct {
	pod  *corev1.Pod
	held grant.Set
	// names are those by which containers refer to claims, by the claims' UIDs.
	names      map[string]string
	containers []container
	// mapped says that the scheduler has added the claims to the pod's requests.
	mapped bool
}

type container struct {
	*corev1.Container
	grants grant.Set
	// lasting is false for an init container that ends before the app starts.
	lasting bool
}

func newSubject(pod *corev1.Pod, grants grant.Set) *subject {
	s := &subject{pod: pod, names: map[string]string{}, mapped: len(pod.Status.NodeAllocatableResourceClaimStatuses) > 0}
	byName := map[string]grant.Set{}
	for _, entry := range pod.Spec.ResourceClaims {
		name, _, _ := resourceclaim.Name(pod, &entry) // nil for a claim that was never made
		for _, g := range grants {
			if g.Claim.Name == ptr.Deref(name, "") {
				byName[entry.Name], s.held, s.names[g.Claim.UID] = byName[entry.Name].With(g), s.held.With(g), entry.Name
			}
		}
	}
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		c := container{Container: &spec, lasting: i >= len(pod.Spec.InitContainers) || ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways}
		for _, ref := range spec.Resources.Claims {
			for _, g := range byName[ref.Name] {
				if ref.Request == "" || ref.Request == g.Request {
					c.grants = c.grants.With(g)
				}
			}
		}
		s.containers = append(s.containers, c)
	}
	return s
}

func (s *subject) unused(claimUID string) string {
	var idle []string
	requests := s.held.Of(claimUID)
	for _, g := range requests {
		if !slices.ContainsFunc(s.containers, func(c container) bool {
			return slices.ContainsFunc(c.grants.Of(claimUID), func(o grant.Grant) bool { return o.Request == g.Request })
		}) {
			idle = append(idle, g.Request)
		}
	}
	switch len(idle) {
	case 0:
		return ""
	case len(requests):
		return fmt.Sprintf("no container of pod %s names the claim, so what it holds lies idle; add {name: %s} to a container's resources.claims",
			s.pod.Name, s.names[claimUID])
	default:
		return fmt.Sprintf("no container of pod %s names request %s, so what it holds lies idle; lower the pod's resources if it was converted, and otherwise add {name: %s, request: %s} to a container's resources.claims",
			s.pod.Name, strings.Join(idle, " or "), s.names[claimUID], idle[0])
	}
}

func (s *subject) unaccounted() string {
	if s.mapped {
		return ""
	}
	requests := resourcehelper.PodRequests(s.pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true})
	held := s.held.Total()
	var short []string
	cpus := resource.NewQuantity(int64(held.CPUs.Len()), resource.DecimalSI)
	for _, c := range s.containers {
		if c.lasting && c.grants.Total().CPUs.IsZero() {
			cpus.Add(*c.Resources.Requests.Cpu())
		}
	}
	if requests.Cpu().Cmp(*cpus) < 0 {
		short = append(short, "cpu: "+cpus.String())
	}
	if slack := rounding * int64(len(s.held)*held.Mems.Len()); held.Memory > 0 && requests.Memory().CmpInt64(max(held.Memory-slack, 1)) < 0 {
		short = append(short, "memory: "+resource.NewQuantity(held.Memory, resource.BinarySI).String())
	}
	switch {
	case len(short) == 0:
		return ""
	case s.pod.Status.QOSClass == corev1.PodQOSBestEffort:
		return fmt.Sprintf("pod %s requests nothing, so it is BestEffort and first to be evicted, and the scheduler fills the node as if its claims were free; put {%s} in its requests and limits",
			s.pod.Name, strings.Join(short, ", "))
	default:
		return fmt.Sprintf("pod %s requests less than its claims and its other containers take, so the scheduler can overcommit the node; request {%s} in all, or start the pod again with a smaller claim",
			s.pod.Name, strings.Join(short, ", "))
	}
}
