package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
)

// warningsOf returns the warnings about a workload that has been converted. Beside those of [convert.Pod], they cover
// what only the files show, and what cannot be known without a cluster.
func (c *converter) warningsOf(w Workload, result convert.Result) []string {
	warnings := slices.Clone(result.Warnings)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	for _, name := range convert.Annotations {
		if w.object.annotation(name) != "" && result.Pod.Annotations[name] == "" {
			warn("the annotation %s has no effect here; move it to the pod template", name)
		}
	}
	for _, resource := range result.Resources {
		warn("the alignment with %s is certain only on nodes where one NUMA node has all of its devices; "+
			"on others, give each NUMA node's devices a resource name of their own", resource)
	}
	for _, claim := range convert.OtherClaims(result.Pod) {
		source := Source(claim, w.Namespace)
		if known, ok := c.claims[source]; ok {
			warnings = append(warnings, convert.ClaimWarnings(claim.Name, known.requests)...)
		} else {
			warn("the %s is not in the files; if it claims CPUs or memory, the pod would claim them twice", source)
		}
	}
	if container, claim, found := convert.RepeatedClaim(&result.Pod.Spec); found {
		fix := "let it name the whole claim once"
		if claim == v1alpha1.PodClaimName {
			fix = "for Flux, Argo CD, Helm 4 or kubectl apply --server-side, convert with --server-side"
		}
		warn("server-side apply would refuse the pod, because container %q names the claim %.63q several times; %s",
			container, claim, fix)
	}
	template := c.claims[ID{KindTemplate, w.Namespace, result.Needs.Name}].object
	if annotation, found := appliedEarly(w.object); found && template.annotation(annotation) == "" {
		warn("because of the annotation %s, the pod would wait for a ResourceClaimTemplate that is applied after it; "+
			"give the template the same annotation, or do not convert the pod", annotation)
	}
	return warnings
}

// warnOfReplaced warns of each generated template in the files that the conversion has left without a pod. The template
// is not dropped, because a pod in another file may name it.
func (c *converter) warnOfReplaced() {
	for _, id := range c.replaced {
		if known, present := c.claims[id]; present && !c.named[id] {
			c.named[id] = true // Warn only once.
			c.Warnings = append(c.Warnings, known.object.Errorf("%s has been replaced, and no pod in the files names it "+
				"any more; delete it from the output", id).Error())
		}
	}
}

func (o Object) annotation(name string) string { return o.text("metadata", "annotations", name) }

// appliedEarly returns the annotation because of which Helm or Argo CD applies an object, and waits for it, before the
// objects without such an annotation.
func appliedEarly(o Object) (annotation string, found bool) {
	for _, early := range []struct{ annotation, mark string }{
		{"helm.sh/hook", "pre-install"},
		{"helm.sh/hook", "pre-upgrade"},
		{"argocd.argoproj.io/hook", "PreSync"},
		{"argocd.argoproj.io/sync-wave", "-"},
	} {
		if strings.Contains(o.annotation(early.annotation), early.mark) {
			return early.annotation, true
		}
	}
	return "", false
}
