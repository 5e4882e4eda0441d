package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/offer"
)

// merged is what the generated claim takes over from the claims that the pod is aligned with. A constraint cannot
// reach from one claim into another, so devices that must share a NUMA node have to be in one claim.
type merged struct {
	requests    []request
	constraints []resourceapi.DeviceConstraint
	config      []resourceapi.DeviceClaimConfiguration
	// originals are the entries of spec.resourceClaims that named those claims.
	originals []originalClaim
	warnings  []string
}

func errAlignWith(err error) error {
	return fmt.Errorf("annotation %s: %w", v1alpha1.AnnotationAlignWith, err)
}

// TemplatesNeeded returns the names of the ResourceClaimTemplates that a pod is to be aligned with. [Pod] needs them.
func TemplatesNeeded(pod corev1.PodTemplateSpec) (names []string) {
	s, _ := settingsOf(pod.Annotations) // [Pod] reports this error and the next.
	for _, name := range s.alignedClaims {
		if entry, err := findEntry(OtherClaims(pod), name); err == nil {
			names = append(names, *entry.ResourceClaimTemplateName)
		}
	}
	return names
}

// checkResources returns an error if a pod is to be aligned with a device plugin's resource that it does not request.
func checkResources(spec *corev1.PodSpec, s settings) error {
	for _, name := range s.alignedResources {
		if amount := peakRequests(Defaulted(spec))[corev1.ResourceName(name)]; amount.IsZero() {
			return errAlignWith(fmt.Errorf("no container asks for the resource %s; "+
				"add it to a container's limits, or correct the name", name))
		}
	}
	return nil
}

// mergeClaims returns the content of the claims that a pod is to be aligned with, and takes those claims out of the
// pod. The given requests are the generated claim's own.
func mergeClaims(
	pod *corev1.PodTemplateSpec, own []request, names []string, templates []resourceapi.ResourceClaimTemplate,
) (m merged, _ error) {
	for _, name := range names {
		entry, err := findEntry(OtherClaims(*pod), name)
		if err != nil {
			return m, err
		}
		if slices.ContainsFunc(m.originals, func(o originalClaim) bool { return o.Name == entry.Name }) {
			continue
		}
		wanted := *entry.ResourceClaimTemplateName
		i := slices.IndexFunc(templates, func(t resourceapi.ResourceClaimTemplate) bool { return t.Name == wanted })
		if i < 0 {
			return m, fmt.Errorf("the ResourceClaimTemplate %.253q is missing; "+
				"provide it before the pod is converted, with the same metadata.namespace as the pod", wanted)
		}
		if err := m.add(&pod.Spec, entry, templates[i].DeepCopy(), own); err != nil {
			return m, err
		}
	}
	return m, removeClaims(pod, m.originals)
}

// findEntry returns the entry of spec.resourceClaims that has the given name, or else the only one whose template has
// that name. It fails unless the entry names a template.
func findEntry(entries []corev1.PodResourceClaim, name string) (corev1.PodResourceClaim, error) {
	matching := slices.DeleteFunc(slices.Clone(entries), func(entry corev1.PodResourceClaim) bool {
		byTemplate := !hasEntry(entries, name) && ptr.Deref(entry.ResourceClaimTemplateName, "") == name
		return entry.Name != name && !byTemplate
	})
	if len(matching) != 1 {
		return corev1.PodResourceClaim{}, fmt.Errorf("spec.resourceClaims has no entry %q; write the name of one, "+
			"or a device plugin's resource with its domain, as in example.com/gpu", name)
	}
	if matching[0].ResourceClaimTemplateName == nil {
		return matching[0], fmt.Errorf("%q names a ResourceClaim, which other pods may use too; "+
			"give it a resourceClaimTemplateName instead", name)
	}
	return matching[0], nil
}

// add takes over the template of an entry of a pod's spec.resourceClaims. It changes the template.
func (m *merged) add(
	pod *corev1.PodSpec, entry corev1.PodResourceClaim, t *resourceapi.ResourceClaimTemplate, own []request,
) error {
	claim := t.Spec.Spec.Devices
	if len(claim.Requests) == 0 {
		return fmt.Errorf("the template %s has no requests; remove %q from the annotation", t.Name, entry.Name)
	}
	names, err := requestNames(entry.Name, claim.Requests, namesOf(slices.Concat(own, m.requests)))
	if err != nil {
		return err
	}
	for _, r := range claim.Requests {
		if r.Exactly != nil && ptr.Deref(r.Exactly.AdminAccess, false) {
			return fmt.Errorf("request %q of the template %s has adminAccess; write such a claim yourself", r.Name, t.Name)
		}
		copied := request{name: names[r.Name], copied: &r, attribute: numaAttribute(claim, r.Name)}
		for _, c := range containersOf(pod) {
			if uses(c, entry.Name, r.Name) {
				copied.users = append(copied.users, c.Name)
			}
		}
		r.Name, m.requests = copied.name, append(m.requests, copied)
	}
	m.originals = append(m.originals, originalClaim{entry, names})
	for _, constraint := range claim.Constraints {
		constraint.Requests = names.of(constraint.Requests)
		m.constraints = append(m.constraints, constraint)
	}
	for _, config := range claim.Config {
		config.Requests = names.of(config.Requests)
		m.config = append(m.config, config)
	}
	if len(t.Spec.Labels)+len(t.Spec.Annotations) > 0 {
		m.warnings = append(m.warnings, "the pod's claim does not get the labels and annotations that the template "+
			t.Name+" has in spec.metadata")
	}
	return checkReferences(pod, entry.Name, names)
}

// numaAttribute returns the attribute by which the devices of one request of a claim name their NUMA node. It is the
// standard one, unless a constraint on that request uses another.
func numaAttribute(claim resourceapi.DeviceClaim, request string) resourceapi.FullyQualifiedName {
	isRequest := func(reference string) bool { return resourceclaim.BaseRequestRef(reference) == request }
	for _, constraint := range claim.Constraints {
		attribute := ptr.Deref(constraint.MatchAttribute, "")
		covers := len(constraint.Requests) == 0 || slices.ContainsFunc(constraint.Requests, isRequest)
		if covers && slices.Contains(offer.NUMANodeAttributes, attribute) {
			return attribute
		}
	}
	return v1alpha1.AttributeNUMANode
}

// checkReferences returns an error if a container names a request that an entry's template lacks. The conversion would
// otherwise drop the reference, and the container would start without the device.
func checkReferences(pod *corev1.PodSpec, entry string, names renaming) error {
	for _, c := range containersOf(pod) {
		for _, r := range c.Resources.Claims {
			if r.Name == entry && r.Request != "" && names[r.Request] == "" {
				return fmt.Errorf("container %q names the request %.63q, which the claim %q lacks; write one of %s",
					c.Name, r.Request, entry, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
			}
		}
	}
	return nil
}

// checkOneRequestOrAll returns an error if a container that uses a copied request does not use the whole claim. The
// reason is at [oneRequestOrAll]. With the mapping, a container that uses nothing but one copied request is refused
// too, because the kubelet then adds a claim's amounts to the limits of every container that names the claim.
func checkOneRequestOrAll(own, copied []request, options Options) error {
	all := slices.Concat(own, copied)
	for _, r := range all {
		for _, name := range r.users {
			n := len(usedBy(name, all))
			if len(copied) > 0 && n < len(all) && (n > 1 || r.copied != nil && options.NodeAllocatableMapping) {
				return fmt.Errorf("with %s, container %q must use all of the pod's claimed CPUs and devices; "+
					"add the aligned claims to its resources.claims and let all containers share the CPUs, "+
					"or write the claim by hand", options.restriction(), name)
			}
		}
	}
	return nil
}

// renaming maps the names of a template's requests to the names that they have in the generated claim.
type renaming map[string]string

// requestNames names the requests of an entry of a pod's spec.resourceClaims. A request keeps its name unless that is
// taken, and then gets the entry's name as a prefix.
func requestNames(entry string, requests []resourceapi.DeviceRequest, taken []string) (renaming, error) {
	names := renaming{}
	for _, r := range requests {
		name := r.Name
		if slices.Contains(taken, name) {
			name = entry + "-" + name
		}
		if slices.Contains(taken, name) || names[r.Name] != "" || len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("the generated claim cannot take the request %.63q of the claim %q; "+
				"give the request a short name of its own", r.Name, entry)
		}
		names[r.Name], taken = name, append(taken, name)
	}
	return names, nil
}

// of returns the new form of a constraint's or a config's list of requests and subrequests. An empty list stands for
// all of the template's requests, and must not come to include the others of the generated claim.
func (n renaming) of(references []string) (renamed []string) {
	if len(references) == 0 {
		return slices.Sorted(maps.Values(n))
	}
	for _, reference := range references {
		request := resourceclaim.BaseRequestRef(reference)
		renamed = append(renamed, cmp.Or(n[request], request)+strings.TrimPrefix(reference, request))
	}
	return renamed
}
