package manifest

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
	"github.com/dranuma/dranuma/pkg/convert"
)

// Options steer [Convert].
type Options struct {
	// Options are passed to [convert.Pod]. With ServerSide, each object also gets templates of its own.
	convert.Options
	// SkipIneligible turns each refusal into a warning.
	SkipIneligible bool
}

// Conversion is the result of [Convert].
type Conversion struct {
	// Objects holds all input objects, converted or not, in their original order. Each new ResourceClaimTemplate comes
	// just before the first workload that names it.
	Objects []Object
	// Refusals has the reason for each pod that has to be converted, but cannot be.
	Refusals []error
	Warnings []string
	Tally    Tally
}

// Convert uses [convert.Pod] to give claims to the Pods and pod templates in the given objects, and keeps everything
// else. A pod that cannot be converted stays as it is, and the reason goes into the result's Refusals or Warnings. An
// error means that an object is malformed.
func Convert(objects []Object, options Options) (Conversion, error) {
	claims, err := claimsIn(objects)
	c := converter{Conversion: Conversion{Tally: Tally{}}, options: options, claims: claims, named: map[ID]bool{}}
	for i := 0; i < len(objects) && err == nil; i++ {
		err = c.addObject(objects[i])
	}
	c.warnOfReplaced()
	return c.Conversion, err
}

// converter builds a [Conversion].
type converter struct {
	Conversion
	options Options
	// claims has the ResourceClaims and ResourceClaimTemplates of the input, and the templates generated so far.
	claims map[ID]knownClaim
	// replaced has the templates that pods named before their conversion, and named has those that pods name in the end.
	replaced []ID
	named    map[ID]bool
}

func (c *converter) warn(w Workload, format string, args ...any) {
	c.Warnings = append(c.Warnings, w.Errorf(format, args...).Error())
}

// addObject adds an object to the result, with its pods converted, after the templates that they need.
func (c *converter) addObject(object Object) error {
	workloads, strays := object.Workloads()
	pods, podErrs := make([]corev1.PodTemplateSpec, len(workloads)), make([]error, len(workloads))
	for i, w := range workloads {
		pods[i], podErrs[i] = w.Pod() // This comes before the copy, because it corrects amounts such as "2 Gi".
	}
	root, err := object.standalone() // A malformed object is bad input, even if it only passes through.
	if err != nil {
		return err
	}
	for i, w := range workloads {
		o, err := c.convert(w, pods[i], podErrs[i], root)
		if err != nil {
			return err
		}
		for _, claim := range pods[i].Spec.ResourceClaims {
			if source := Source(claim, w.Namespace); o == converted && convert.IsGenerated(claim) {
				c.replaced = append(c.replaced, source)
			} else {
				c.named[source] = true
			}
		}
		if c.Tally[o]++; o == converted || o == convertedAlready {
			object.root = decode.Value{Node: root}
		}
	}
	for _, path := range strays {
		c.Tally[notATemplate]++
		if label, _ := object.label(); label != "false" {
			c.Warnings = append(c.Warnings, object.Errorf("%s stays as it is at %.200q, which is not in a pod template; "+
				"have its pods labelled %s=true for the controller", object.ID(), path, v1alpha1.LabelAlign).Error())
		}
	}
	c.Objects = append(c.Objects, object)
	return nil
}

// convert gives one workload a claim, by editing root, which is a copy of the workload's object. The arguments in
// between are the results of [Workload.Pod].
func (c *converter) convert(w Workload, pod corev1.PodTemplateSpec, podErr error, root *yaml.Node) (outcome, error) {
	if c.optsOut(w) {
		return optedOut, nil
	}
	// A template that is known by its shape alone may be no pod's, as in a policy's pattern. Unless its label asks for a
	// claim, it does not keep the other objects from being converted.
	_, labelled := w.Label()
	required := (!w.byShape || labelled) && !c.options.SkipIneligible
	switch {
	case podErr != nil && required:
		return "", podErr
	case podErr != nil:
		c.warn(w, " stays as it is: %w", podErr)
		return ineligible, nil
	}
	for _, claim := range convert.OtherClaims(pod) {
		// Conversion would add a second claim for the same containers, and the pod would take twice the CPUs that it needs.
		if c.claims[Source(claim, w.Namespace)].usesDriver {
			c.warn(w, " stays as it is, since its claim %.63q uses the driver already", claim.Name)
			return hasOwnClaim, nil
		}
	}
	templates, err := alignedTemplates(pod, w.Namespace, c.claims)
	if err != nil {
		return "", err
	}
	result, err := convert.Pod(pod, c.optionsFor(w, pod), templates...)
	switch {
	case err != nil && required:
		c.Refusals = append(c.Refusals, w.Errorf(" cannot be converted: %w", err))
		return outcomeOf(err), nil
	case err != nil:
		c.warn(w, " stays as it is: %w", err)
		return outcomeOf(err), nil
	}
	for _, warning := range c.warningsOf(w, result) {
		c.warn(w, ": %s", warning)
	}
	if err := c.addTemplate(result.Needs, w.Namespace); err != nil || result.Template == nil {
		return convertedAlready, err
	}
	return converted, w.edit(root, pod, result.Pod)
}

// optsOut reports whether a workload's label keeps it from being converted. A value that is not clearly true does.
func (c *converter) optsOut(w Workload) bool {
	label, found := w.Label()
	wanted, _ := strconv.ParseBool(label)
	switch {
	case !found || label == "true" || label == "false":
	case wanted:
		c.warn(w, ": %s", convert.LabelWarning(label))
	default:
		c.warn(w, " stays as it is, because of its label: %s", convert.LabelWarning(label))
	}
	return found && !wanted
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// optionsFor returns the options for converting one workload.
//
// For server-side apply, a template is named after its workload's object. Two files that are converted separately then
// have no object in common, which kustomize would refuse, and which a GitOps tool would prune along with either file.
func (c *converter) optionsFor(w Workload, pod corev1.PodTemplateSpec) convert.Options {
	options := c.options.Options
	if options.ServerSide {
		// If kustomize has given a prefix to a converted workload and its template, the template keeps its name.
		name := strings.TrimPrefix(w.Name, convert.TemplatePrefix(&pod.Spec))
		suffix := notInName.ReplaceAllString(strings.ToLower("-"+w.Kind+"-"+name), "-")
		options.TemplateSuffix = strings.TrimRight(suffix[:min(len(suffix), 128)], "-")
	}
	return options
}

// addTemplate adds a generated ResourceClaimTemplate to the result, unless the namespace has it already.
func (c *converter) addTemplate(template *resourceapi.ResourceClaimTemplate, namespace string) error {
	id := ID{KindTemplate, namespace, template.Name}
	c.named[id] = true
	if _, present := c.claims[id]; present {
		return nil
	}
	template.Namespace = namespace
	object, err := templateObject(template)
	c.claims[id], c.Objects = knownClaim{object: object, usesDriver: true}, append(c.Objects, object)
	return err
}
