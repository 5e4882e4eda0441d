package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
)

// podReader makes a [Demand] of each Pod and pod template in the user's manifests.
type podReader struct {
	input   *Input
	defined *definitions

	demands  []Demand
	warnings []string
	// named has the claims and templates that are simulated as part of a pod, and so not by themselves.
	named map[manifest.ID]bool
	// minReplicas has the minimum of each object that a HorizontalPodAutoscaler scales.
	minReplicas map[manifest.ID]int
	// labelled says that one of the pods is labelled for the controller.
	labelled bool
	// pods is the sum of the demands' replicas.
	pods int
}

func (r *podReader) warn(w manifest.Workload, format string, args ...any) {
	r.warnings = append(r.warnings, w.Errorf(format, args...).Error())
}

// read adds the demands of all objects. It passes over an object whose controller is among them, such as a Deployment's
// ReplicaSet, because the pods are counted for the controller. A Pod counts only for itself, whatever it controls.
func (r *podReader) read(objects []manifest.Object) error {
	workloads, strays := make([][]manifest.Workload, len(objects)), make([][]string, len(objects))
	makesPods := map[manifest.Reference]bool{}
	for i, object := range objects {
		if object.Kind == "PodTemplate" {
			continue
		}
		if workloads[i], strays[i] = object.Workloads(); len(workloads[i]) > 0 && object.Kind != "Pod" {
			makesPods[object.Reference()] = true
		}
		if target, minReplicas := object.Autoscaled(); minReplicas > 0 {
			r.minReplicas[target] = minReplicas
		}
	}
	for i, object := range objects {
		for _, path := range strays[i] {
			r.warnings = append(r.warnings, object.Errorf("%s: the containers at %.200q are not simulated, because they are "+
				"not in a pod template", object.ID(), path).Error())
		}
		if len(workloads[i]) == 0 || makesPods[object.Controller()] {
			continue
		}
		if !slices.ContainsFunc(workloads[i], hasKnownReplicas) {
			r.warn(workloads[i][0], " has no field such as replicas, so each of its pod templates counts as one pod")
		}
		for _, w := range workloads[i] {
			d := Demand{Workload: w.ID, OnEachNode: w.OnEachNode(), position: i}
			if len(workloads[i]) > 1 {
				d.Path = w.Path
			}
			if err := r.add(w, d); err != nil {
				return err
			}
		}
	}
	return nil
}

func hasKnownReplicas(w manifest.Workload) bool {
	_, known, err := w.Replicas()
	return known || err != nil
}

// add completes the demand of a workload, and adds it. A malformed pod is an error only if it may have a claim.
func (r *podReader) add(w manifest.Workload, d Demand) error {
	pod, podErr := w.Pod()
	replicas, _, err := w.Replicas()
	label, _ := w.Label()
	switch err = cmp.Or(podErr, err); {
	case err != nil && (w.NamesClaims() || label == "true"):
		return err
	case err != nil:
		r.warn(w, " is not simulated: %w", err)
		return nil
	case len(pod.Spec.Containers) == 0 && !w.NamesClaims():
		return nil // This is a patch, or a part of a manifest.
	}
	switch phase := w.Phase(); {
	case d.OnEachNode:
		d.Replicas = max(r.input.Nodes, 1)
	case phase == corev1.PodSucceeded || phase == corev1.PodFailed:
		d.Replicas = 0
	case phase != "":
		d.Replicas, pod.Spec.NodeName = 1, "" // The scheduler of the pod's cluster has set the name.
	case replicas > 0: // An autoscaler leaves a workload alone that has been scaled to zero.
		d.Replicas = max(replicas, r.minReplicas[w.ID])
	}
	if r.pods += d.Replicas; r.pods > manifest.MaxPods {
		return w.Errorf(" takes the files beyond the limit of %d pods; simulate fewer at a time", manifest.MaxPods)
	}
	for _, entry := range pod.Spec.ResourceClaims {
		if found, ok := r.defined.find(manifest.Source(entry, w.Namespace), d.position); ok {
			r.named[found.id] = true // Conversion may replace it, or merge it into the generated claim.
		}
	}
	var generated *resourceapi.ResourceClaimTemplate
	if r.isLabelled(w, pod) {
		r.labelled = true
		if result, err := r.admit(w, pod, d.position); err != nil {
			d.Obstacle = fmt.Sprintf("the pod is labelled %s, and the controller would refuse it: %v", v1alpha1.LabelAlign, err)
		} else {
			pod, generated = result.Pod, result.Needs
		}
	}
	d.Pod = convert.Defaulted(&pod.Spec)
	r.addClaims(w, &d, generated)
	if left := unsimulated(w, d.Pod); len(left) > 0 {
		r.warn(w, ": the simulation leaves out %s, so fewer pods may fit", shortList.Join(left))
	}
	r.demands = append(r.demands, d)
	return nil
}

// isLabelled reports whether the controller would convert a pod. It warns of a label that the controller would not see,
// or would ignore.
func (r *podReader) isLabelled(w manifest.Workload, pod corev1.PodTemplateSpec) bool {
	label, onPod := pod.Labels[v1alpha1.LabelAlign]
	nearest, _ := w.Label()
	wanted, _ := strconv.ParseBool(nearest)
	switch {
	case onPod && label != "true" && label != "false":
		r.warn(w, ": %s", convert.LabelWarning(label))
	case !onPod && wanted && !slices.ContainsFunc(pod.Spec.ResourceClaims, convert.IsGenerated):
		r.warn(w, ": the controller sees the label %s only on pods; move it to the pod template", v1alpha1.LabelAlign)
	}
	return label == "true"
}

// admit converts a labelled pod as the controller's webhook would. An error says why the webhook would deny the pod.
func (r *podReader) admit(w manifest.Workload, pod corev1.PodTemplateSpec, position int) (convert.Result, error) {
	var templates []resourceapi.ResourceClaimTemplate
	var warnings []string
	for _, entry := range convert.OtherClaims(pod) {
		found, ok := r.defined.find(manifest.Source(entry, w.Namespace), position)
		if !ok {
			continue
		}
		if manifest.UsesDriver(found.claim.Spec.Devices.Requests, r.defined.selectors) {
			return convert.Result{}, fmt.Errorf("its claim %.63q uses the driver already; remove that claim, or the label",
				entry.Name)
		}
		warnings = append(warnings, convert.ClaimWarnings(entry.Name, found.claim.Spec.Devices.Requests)...)
		templates = append(templates, resourceapi.ResourceClaimTemplate{
			Name: found.id.Name,
			Spec: resourceapi.ResourceClaimTemplateSpec{Spec: found.claim.Spec},
		})
	}
	options := convert.Options{NodeAllocatableMapping: r.input.Config.NodeAllocatableMapping}
	result, err := convert.Pod(pod, options, templates...)
	for _, warning := range slices.Concat(result.Warnings, warnings) {
		r.warn(w, ": %s", warning)
	}
	return result, err
}

// addClaims gives a demand the claims that its pod names. The last argument is the template that the controller would
// create for the pod, or nil.
func (r *podReader) addClaims(w manifest.Workload, d *Demand, generated *resourceapi.ResourceClaimTemplate) {
	for _, entry := range d.Pod.ResourceClaims {
		source := manifest.Source(entry, w.Namespace)
		switch found, ok := r.defined.find(source, d.position); {
		case ok && found.claim.Single && slices.Contains(d.Claims, found.claim): // The pod names it twice.
		case ok:
			r.named[found.id], d.Claims = true, append(d.Claims, found.claim)
		case generated != nil && convert.IsGenerated(entry):
			d.Claims = append(d.Claims, Claim{ResourceClaim: claimFrom(source, generated.Spec.Spec)})
		default:
			d.Obstacle = cmp.Or(d.Obstacle, fmt.Sprintf("the %s is not in the files; add it with -f", source))
		}
	}
}

// unsimulated names those demands of a pod that limit how many pods a node takes, and that the simulation leaves out.
func unsimulated(w manifest.Workload, pod *corev1.PodSpec) []string {
	left := convert.ExtendedResources(pod)
	if w.HasHostPort() {
		left = append(left, "host ports")
	}
	anti := ptr.Deref(pod.Affinity, corev1.Affinity{}).PodAntiAffinity
	if anti != nil && len(anti.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		left = append(left, "podAntiAffinity")
	}
	isRequired := func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }
	if slices.ContainsFunc(pod.TopologySpreadConstraints, isRequired) {
		left = append(left, "topologySpreadConstraints")
	}
	return left
}
