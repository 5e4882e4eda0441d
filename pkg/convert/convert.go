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

// Options describe the nodes that the pod will run on, and how the pod gets to the cluster.
type Options struct {
	// NodeAllocatableMapping says that the scheduler counts a claim's CPUs and memory as part of the pod's requests. It
	// must equal the field of that name in the nodes' NodeConfig.
	NodeAllocatableMapping bool
	// ServerSide says that the pod is for server-side apply, which refuses a container that names one claim twice.
	ServerSide bool
	// TemplateSuffix is appended to the template's name, to give a workload a template that no other workload shares.
	TemplateSuffix string

	// sameNUMANode keeps the claim's memory on the NUMA node of its CPUs, even if that NUMA node has none. See
	// [numaConstraints].
	sameNUMANode bool
}

// Result is a converted pod, with the ResourceClaimTemplate for its claim.
type Result struct {
	// Pod is a copy of the original pod, rewritten to get its claim from the ResourceClaimTemplate [Result.Needs].
	Pod corev1.PodTemplateSpec
	// Needs is the ResourceClaimTemplate that the converted pod names. It is never nil, and has no namespace. The
	// template's name has a hash of its spec, so pods with equal claims can share a template.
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
	if generatedName(&pod.Spec) != "" && !options.ServerSide {
		// Accept a pod as converted even if it was converted for server-side apply, or by a release that did not know of
		// homeNode. Its claim works, and a new template's name would roll the workload out again.
		serverSide, earlier := options, options
		serverSide.ServerSide, earlier.sameNUMANode = true, true
		for _, other := range []Options{serverSide, earlier} {
			if result, err := rewrite(pod, other, templates); err == nil && result.Template == nil {
				return result, nil
			}
		}
	}
	return rewrite(pod, options, templates)
}

// rewrite does the work of [Pod], with exactly the given options.
func rewrite(
	pod corev1.PodTemplateSpec, options Options, templates []resourceapi.ResourceClaimTemplate,
) (Result, error) {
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
	if err == nil && options.namesClaimOnce() {
		err = checkOneRequestOrAll(requests, others.requests, options)
	}
	if err != nil {
		return Result{}, errAlignWith(err)
	}
	requests = searchOrder(requests, others.requests, settings)
	template, err := templateOf(p, requests, others, settings, options)
	if err != nil {
		return Result{}, err
	}
	if name := generatedName(&pod.Spec); strings.Contains(name, template.Name) {
		template.Name = name // Keep the prefix or suffix that the name has been given, as by kustomize.
	}
	refer(&out.Spec, template.Name, requests)

	result := Result{
		Pod: *out, Needs: template, Copied: namesOf(others.requests), Resources: settings.alignedResources,
		Warnings: slices.Concat(others.warnings, podWarnings(p, settings), searchWarnings(settings)),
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
	p, err := planOf(Defaulted(&pod.Spec), withSharers)
	if err != nil {
		return p, nil, err
	}
	requests := divide(p, s.numaNodes, options)
	if options.namesClaimOnce() {
		requests, err = oneRequestOrAll(p, requests, s, options)
	}
	if err == nil && options.NodeAllocatableMapping {
		err = moveResources(pod, p, requests)
	}
	return p, requests, err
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
	return claim.Name == v1alpha1.PodClaimName && hashedName.MatchString(ptr.Deref(claim.ResourceClaimTemplateName, ""))
}

// generatedName returns the name of the template that an earlier conversion gave a pod, or "" if there was none.
func generatedName(spec *corev1.PodSpec) string {
	if i := slices.IndexFunc(spec.ResourceClaims, IsGenerated); i >= 0 {
		return *spec.ResourceClaims[i].ResourceClaimTemplateName
	}
	return ""
}

// TemplatePrefix returns what has been put before the name of a converted pod's template, as by kustomize's namePrefix.
func TemplatePrefix(spec *corev1.PodSpec) string { return hashedName.Split(generatedName(spec), 2)[0] }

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
			// entry for each request would name the claim several times, which is not always allowed ([oneRequestOrAll]).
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
