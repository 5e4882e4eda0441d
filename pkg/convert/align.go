package convert

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// numaAttributes are the attributes by which another driver's device can name its NUMA node. The first is the default.
var numaAttributes = []resourceapi.FullyQualifiedName{v1alpha1.AttributeNUMANode, v1alpha1.AttributeDRANetNUMANode}

// merged is what the generated claim takes over from the claims that the pod is aligned with. A constraint cannot
// reach from one claim into another, so devices that must share a NUMA node have to be in one claim.
type merged struct {
	requests    []request
	constraints []resourceapi.DeviceConstraint
	config      []resourceapi.DeviceClaimConfiguration
	warnings    []string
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
		if amount := peakRequests(defaulted(spec))[corev1.ResourceName(name)]; amount.IsZero() {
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
	var entries []corev1.PodResourceClaim
	for _, name := range names {
		entry, err := findEntry(OtherClaims(*pod), name)
		if err != nil {
			return m, err
		}
		if hasEntry(entries, entry.Name) {
			continue
		}
		wanted := *entry.ResourceClaimTemplateName
		i := slices.IndexFunc(templates, func(t resourceapi.ResourceClaimTemplate) bool { return t.Name == wanted })
		if i < 0 {
			return m, fmt.Errorf("the ResourceClaimTemplate %.253q is missing; put it before the pod, in the pod's namespace",
				wanted)
		}
		if err := m.add(&pod.Spec, entry.Name, templates[i].DeepCopy(), own); err != nil {
			return m, err
		}
		entries = append(entries, entry)
	}
	return m, removeClaims(pod, entries)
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

// add takes over the template of the named entry of a pod's spec.resourceClaims. It changes the template.
func (m *merged) add(pod *corev1.PodSpec, entry string, t *resourceapi.ResourceClaimTemplate, own []request) error {
	claim := t.Spec.Spec.Devices
	if len(claim.Requests) == 0 {
		return fmt.Errorf("the template %s has no requests; remove %q from the annotation", t.Name, entry)
	}
	names, err := requestNames(entry, claim.Requests, namesOf(slices.Concat(own, m.requests)))
	if err != nil {
		return err
	}
	for _, r := range claim.Requests {
		if r.Exactly != nil && ptr.Deref(r.Exactly.AdminAccess, false) {
			return fmt.Errorf("request %q of the template %s has adminAccess; write such a claim yourself", r.Name, t.Name)
		}
		users := containersUsing(pod, entry, r.Name)
		r.Name = names.of(r.Name)
		m.requests = append(m.requests, request{name: r.Name, users: users, copied: &r, attribute: numaAttribute(claim)})
	}
	for _, constraint := range claim.Constraints {
		constraint.Requests = names.ofAll(constraint.Requests)
		m.constraints = append(m.constraints, constraint)
	}
	for _, config := range claim.Config {
		config.Requests = names.ofAll(config.Requests)
		m.config = append(m.config, config)
	}
	if len(t.Spec.Labels)+len(t.Spec.Annotations) > 0 {
		m.warnings = append(m.warnings, "the pod's claim does not get the labels and annotations that the template "+
			t.Name+" has in spec.metadata")
	}
	return checkReferences(pod, entry, names)
}

// numaAttribute returns the attribute by which a claim's devices name their NUMA node. It is the standard one, unless
// a constraint of the claim uses another.
func numaAttribute(claim resourceapi.DeviceClaim) resourceapi.FullyQualifiedName {
	for _, constraint := range claim.Constraints {
		if attribute := ptr.Deref(constraint.MatchAttribute, ""); slices.Contains(numaAttributes, attribute) {
			return attribute
		}
	}
	return numaAttributes[0]
}

// containersUsing returns the names of the containers that use one request of an entry of a pod's spec.resourceClaims.
func containersUsing(pod *corev1.PodSpec, entry, request string) (users []string) {
	for _, c := range containersOf(pod) {
		if slices.ContainsFunc(c.Resources.Claims, func(r corev1.ResourceClaim) bool {
			return r.Name == entry && (r.Request == "" || r.Request == request)
		}) {
			users = append(users, c.Name)
		}
	}
	return users
}

// checkReferences returns an error if a container names a request that an entry's template lacks. The conversion would
// otherwise drop the reference, and the container would start without the device.
func checkReferences(pod *corev1.PodSpec, entry string, names renaming) error {
	for _, c := range containersOf(pod) {
		for _, r := range c.Resources.Claims {
			if r.Name == entry && r.Request != "" && !slices.Contains(names.from, r.Request) {
				return fmt.Errorf("container %q names the request %.63q, which the claim %q lacks; write one of %s",
					c.Name, r.Request, entry, strings.Join(names.from, ", "))
			}
		}
	}
	return nil
}

// checkOneRequestOrAll returns an error if a container that uses a copied request does not use the whole claim. The
// reason is at [oneRequestOrAll]. A container that uses nothing but one copied request is refused too, because the
// kubelet adds a claim's amounts to the limits of every container that names the claim.
func checkOneRequestOrAll(own, copied []request) error {
	all := slices.Concat(own, copied)
	for _, r := range all {
		for _, name := range r.users {
			n := len(usedBy(name, all))
			if len(copied) > 0 && n < len(all) && (n > 1 || r.copied != nil) {
				return fmt.Errorf("with nodeAllocatableMapping, container %q must use all of the pod's claimed CPUs and devices; "+
					"let all containers share them, or write the claim by hand", name)
			}
		}
	}
	return nil
}

// renaming has the names of a template's requests, and those that the requests have in the generated claim.
type renaming struct{ from, to []string }

// requestNames names the requests of an entry of a pod's spec.resourceClaims. A request keeps its name unless that is
// taken, and then gets the entry's name as a prefix.
func requestNames(entry string, requests []resourceapi.DeviceRequest, taken []string) (names renaming, _ error) {
	for _, r := range requests {
		name := r.Name
		if slices.Contains(taken, name) {
			name = entry + "-" + name
		}
		if slices.Contains(taken, name) || len(validation.IsDNS1123Label(name)) > 0 {
			return names, fmt.Errorf("the generated claim cannot take the request %.63q of the claim %q; "+
				"give the request a short name of its own", r.Name, entry)
		}
		names.from, names.to, taken = append(names.from, r.Name), append(names.to, name), append(taken, name)
	}
	return names, nil
}

// of returns the new form of a reference to a request or to "request/subrequest". It leaves an unknown name as it is.
func (n renaming) of(reference string) string {
	request, _, _ := strings.Cut(reference, "/")
	if i := slices.Index(n.from, request); i >= 0 {
		return n.to[i] + strings.TrimPrefix(reference, request)
	}
	return reference
}

// ofAll returns the new form of a constraint's or a config's list of requests. An empty list stands for all of the
// template's requests, and must not come to include the others of the generated claim.
func (n renaming) ofAll(references []string) (renamed []string) {
	if len(references) == 0 {
		return n.to
	}
	for _, reference := range references {
		renamed = append(renamed, n.of(reference))
	}
	return renamed
}
