package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Options describe the nodes that the pod will run on.
type Options struct {
	// NodeAllocatableMapping says that the scheduler counts a claim's CPUs and memory as part of the pod's requests. It
	// must equal the field of that name in the nodes' NodeConfig.
	NodeAllocatableMapping bool
}

// Result is a converted pod, with the ResourceClaimTemplate for its claim.
type Result struct {
	// Pod is a copy of the original pod, rewritten to get its claim from the ResourceClaimTemplate [Result.Needs].
	Pod corev1.PodTemplateSpec
	// Needs is the ResourceClaimTemplate that the converted pod names. It is never nil, and has no namespace. The
	// template's name is a hash of its spec, so pods with equal claims share a template.
	//
	// The caller may have to create the template even for a pod that was converted earlier: the pod may have been copied
	// to another namespace, or the template may have been deleted.
	Needs *resourceapi.ResourceClaimTemplate
	// Template is the same ResourceClaimTemplate as [Result.Needs] if the conversion changed the pod. It is nil if the pod
	// was converted already.
	Template *resourceapi.ResourceClaimTemplate
	// Copied names the template's requests that are copied from the templates that the pod is aligned with.
	Copied []string
	// Resources names the device plugins' resources that the pod is aligned with. The alignment is certain only on a node
	// where one NUMA node has all the devices of a resource, which the conversion cannot know.
	Resources []string
	// Warnings tell the pod's author what the pod loses by the conversion.
	Warnings []string
}

// Pod returns a converted copy of a pod. Converting the result again changes nothing, and a pod that was edited since
// its conversion is converted afresh. An error tells the pod's author why the pod cannot be converted, and what to
// change. The given templates are those of the pod's [TemplatesNeeded] that exist.
func Pod(pod corev1.PodTemplateSpec, options Options, templates ...resourceapi.ResourceClaimTemplate) (Result, error) {
	out := pod.DeepCopy()
	settings, err := settingsOf(out.Annotations)
	if err != nil {
		return Result{}, err
	}
	if err := checkConvertible(&out.Spec); err != nil {
		return Result{}, err
	}
	if err := cmp.Or(restoreResources(out), restoreClaims(out), checkResources(&out.Spec, settings)); err != nil {
		return Result{}, err
	}
	p, requests, err := ownRequests(out, settings, options)
	if err != nil {
		return Result{}, err
	}
	others, err := mergeClaims(out, requests, settings.alignedClaims, templates)
	if err == nil && options.NodeAllocatableMapping {
		err = checkOneRequestOrAll(requests, others.requests)
	}
	if err != nil {
		return Result{}, errAlignWith(err)
	}
	requests = searchOrder(requests, others.requests, settings)
	template, err := templateOf(p, requests, others, settings)
	if err != nil {
		return Result{}, err
	}
	refer(&out.Spec, template.Name, requests)

	result := Result{
		Pod: *out, Needs: template, Copied: namesOf(others.requests), Resources: settings.alignedResources,
		Warnings: slices.Concat(others.warnings, priorityWarnings(&out.Spec), searchWarnings(settings)),
	}
	switch {
	case equality.Semantic.DeepEqual(*out, pod):
		return result, nil
	case out.Spec.NodeName != "":
		return Result{}, errors.New("spec.nodeName bypasses the scheduler, so nothing would allocate the claim; " +
			"remove it, or use a nodeSelector on " + corev1.LabelHostname)
	}
	result.Template = template
	return result, nil
}

// ownRequests plans a pod's requests for this driver's devices. With [Options.NodeAllocatableMapping], it also takes
// their amounts out of the pod's containers.
func ownRequests(pod *corev1.PodTemplateSpec, s settings, options Options) (plan, []request, error) {
	// A sharer of a claim that spans NUMA nodes would name several requests but not all, which the mapping forbids.
	withSharers := !options.NodeAllocatableMapping || s.numaNodes <= 1
	p, err := planOf(defaulted(&pod.Spec), withSharers)
	if err != nil {
		return p, nil, err
	}
	requests := divide(p, s.numaNodes, options)
	if !options.NodeAllocatableMapping {
		return p, requests, nil
	}
	if requests, err = oneRequestOrAll(p, requests, s); err != nil {
		return p, nil, err
	}
	return p, requests, moveResources(pod, p, requests)
}

// priorityWarnings returns a warning if a pod's priority class would have let it preempt other pods.
func priorityWarnings(spec *corev1.PodSpec) []string {
	if spec.PriorityClassName == "" || ptr.Deref(spec.PreemptionPolicy, "") == corev1.PreemptNever {
		return nil
	}
	return []string{fmt.Sprintf("the pod has the priority class %.80q, but Kubernetes preempts no pod to make room for a "+
		"claim; if the pod stays Pending, `kubectl numa explain` names the pods to end", spec.PriorityClassName)}
}

func checkConvertible(spec *corev1.PodSpec) error {
	if spec.OS != nil && spec.OS.Name == corev1.Windows {
		return errors.New("the driver runs on Linux only; leave Windows pods as they are")
	}
	for _, claim := range spec.ResourceClaims {
		if claim.Name == v1alpha1.PodClaimName && !IsGenerated(claim) {
			return fmt.Errorf("spec.resourceClaims has an entry %q, the name that the conversion uses; "+
				"rename it, or remove it if it claims CPUs or memory", claim.Name)
		}
	}
	return checkContainers(spec)
}

// IsGenerated reports whether an entry of spec.resourceClaims was added by [Pod], and not by the pod's author.
func IsGenerated(claim corev1.PodResourceClaim) bool {
	if claim.Name != v1alpha1.PodClaimName || claim.ResourceClaimTemplateName == nil {
		return false
	}
	hash, ok := strings.CutPrefix(*claim.ResourceClaimTemplateName, v1alpha1.TemplateNamePrefix)
	return ok && len(hash) == hashDigits && strings.Trim(hash, "0123456789abcdef") == ""
}

// refer adds the named ResourceClaimTemplate to the pod's spec.resourceClaims, and lists in each container's
// resources.claims the requests that the container uses. It replaces the entries of any earlier conversion.
func refer(spec *corev1.PodSpec, template string, requests []request) {
	spec.ResourceClaims = replace(spec.ResourceClaims, IsGenerated,
		corev1.PodResourceClaim{Name: v1alpha1.PodClaimName, ResourceClaimTemplateName: &template})
	for _, c := range containersOf(spec) {
		var references []corev1.ResourceClaim
		for _, r := range requests {
			if slices.Contains(r.users, c.Name) {
				references = append(references, corev1.ResourceClaim{Name: v1alpha1.PodClaimName, Request: r.name})
			}
		}
		if len(references) == len(requests) {
			// The container uses every request, so write one entry without a request name, which covers the whole claim. An
			// entry for each request would name the claim several times. Server-side apply refuses that. It also keeps the pod
			// from being bound when [Options.NodeAllocatableMapping] is on (see [oneRequestOrAll]).
			references = []corev1.ResourceClaim{{Name: v1alpha1.PodClaimName}}
		}
		isOld := func(r corev1.ResourceClaim) bool { return r.Name == v1alpha1.PodClaimName }
		c.Resources.Claims = replace(c.Resources.Claims, isOld, references...)
	}
}

// replace removes the list's elements for which isOld is true, and inserts the given items where the first removed
// element was. If it removes nothing, it appends the items.
func replace[T any](list []T, isOld func(T) bool, items ...T) []T {
	at := slices.IndexFunc(list, isOld)
	if at < 0 {
		return append(list, items...)
	}
	return slices.Insert(slices.DeleteFunc(list, isOld), at, items...)
}
