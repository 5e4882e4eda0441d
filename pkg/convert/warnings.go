package convert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

var (
	// policyLabel matches the key of a node label that tells of the kubelet's CPU Manager, such as KubeVirt's "cpumanager"
	// or an admin's "example.com/cpu-manager-policy".
	policyLabel = regexp.MustCompile(`(?i)cpu[-_.]?(manager|policy)`)
	// rivalName matches a DeviceClass or a capacity of dra-driver-cpu or dra-driver-memory.
	rivalName = regexp.MustCompile(`^dra\.(cpu|memory|hugepages-\w+)(/|$)`)
)

// podWarnings tells a pod's author what worked under the kubelet's managers, and does not work with a claim.
func podWarnings(p plan, s settings) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	spec := p.spec
	if spec.PriorityClassName != "" && ptr.Deref(spec.PreemptionPolicy, "") != corev1.PreemptNever {
		warn("the pod has the priority class %.80q, but Kubernetes preempts no pod to make room for a claim; "+
			"if the pod stays Pending, `kubectl numa explain` names the pods to end", spec.PriorityClassName)
	}
	for _, name := range ExtendedResources(spec) {
		if !slices.Contains(s.alignedResources, name) {
			warn("the devices of %.100q may be on another NUMA node than the pod's CPUs, because the Topology Manager does "+
				"not align them with a claim; name the resource in the annotation %s", name, v1alpha1.AnnotationAlignWith)
		}
	}
	claimsPages := func(name corev1.ResourceName) bool { return isHugepages(name) && !new(p.memory[name]).IsZero() }
	if !ptr.Deref(spec.HostUsers, true) && slices.ContainsFunc(namesIn(p.memory), claimsPages) {
		warn("the pod will not start, because the hugetlbfs of its claimed hugepages cannot be mounted in a user " +
			"namespace; remove hostUsers: false, or the hugepages")
	}
	if key, found := staticPolicyLabel(spec); found {
		warn("the pod selects nodes by the label %.100q, which marks the kubelet's static CPU policy, and the driver does "+
			"not run on such nodes; remove that selector, or the pod stays Pending", key)
	}
	return warnings
}

// ExtendedResources returns the sorted names of the extended resources that a pod asks for. Most come from device
// plugins.
func ExtendedResources(spec *corev1.PodSpec) (names []string) {
	for _, c := range containersOf(spec) {
		for name, amount := range c.Resources.Limits {
			if offer.IsExtended(name) && !amount.IsZero() {
				names = append(names, string(name))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// staticPolicyLabel returns the label by which a pod demands a node under the kubelet's static CPU policy, if it does.
func staticPolicyLabel(spec *corev1.PodSpec) (key string, found bool) {
	isStatic := func(value string) bool { return strings.EqualFold(value, "true") || strings.EqualFold(value, "static") }
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		if policyLabel.MatchString(key) && isStatic(spec.NodeSelector[key]) {
			return key, true
		}
	}
	affinity := ptr.Deref(ptr.Deref(spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	required := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{})
	demandsStatic := func(e corev1.NodeSelectorRequirement) bool {
		allowsOther := slices.ContainsFunc(e.Values, func(value string) bool { return !isStatic(value) })
		return policyLabel.MatchString(e.Key) && e.Operator == corev1.NodeSelectorOpIn && !allowsOther
	}
	// A node has to match only one of the terms, so each term must demand the policy.
	for _, term := range required.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, demandsStatic)
		if i < 0 {
			return "", false
		}
		key, found = term.MatchExpressions[i].Key, true
	}
	return key, found
}

// ClaimWarnings returns a warning if one of a pod's [OtherClaims], which has the given name and requests, asks another
// driver for CPUs or memory.
func ClaimWarnings(name string, requests []resourceapi.DeviceRequest) []string {
	for _, request := range requests {
		for _, option := range deviceclass.Options(request) {
			rival := rivalName.MatchString(option.DeviceClassName)
			for capacity := range ptr.Deref(option.Capacity, resourceapi.CapacityRequirements{}).Requests {
				rival = rival || rivalName.MatchString(string(capacity))
			}
			if rival {
				return []string{fmt.Sprintf("the pod's claim %.63q asks another driver for CPUs or memory, with the class "+
					"%.80q, so the pod would claim them twice; remove that claim, or do not convert the pod",
					name, option.DeviceClassName)}
			}
		}
	}
	return nil
}

// RepeatedClaim returns a container that names one claim several times, and that claim. Server-side apply refuses a pod
// with such a container.
func RepeatedClaim(spec *corev1.PodSpec) (container, claim string, found bool) {
	for _, c := range containersOf(spec) {
		seen := map[string]bool{}
		for _, reference := range c.Resources.Claims {
			if seen[reference.Name] {
				return c.Name, reference.Name, true
			}
			seen[reference.Name] = true
		}
	}
	return "", "", false
}

// LabelWarning tells the author of a pod that the label [v1alpha1.LabelAlign] has a value other than "true" or
// "false".
func LabelWarning(value string) string {
	return fmt.Sprintf(`the controller ignores the label %s with the value %.63q; write "true" or "false"`,
		v1alpha1.LabelAlign, value)
}
