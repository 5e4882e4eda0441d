package steer

import corev1 "k8s.io/api/core/v1"

// Apply adds the decision to a pod's node affinity, and keeps all that the pod
// had. The API server accepts the change while the pod has a scheduling gate,
// also in the update that removes the gate. Call it once for a pod.
func (d Decision) Apply(pod *corev1.Pod) {
	if len(d.Required) == 0 && len(d.Preferred) == 0 {
		return
	}
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	affinity := pod.Spec.Affinity.NodeAffinity
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, d.Preferred...)
	if len(d.Required) > 0 {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = narrow(affinity.RequiredDuringSchedulingIgnoredDuringExecution, d.Required)
	}
}

// narrow adds the requirements to each term, because terms are alternatives.
func narrow(selector *corev1.NodeSelector, requirements []corev1.NodeSelectorRequirement) *corev1.NodeSelector {
	if selector == nil || len(selector.NodeSelectorTerms) == 0 {
		return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}}
	}
	for i := range selector.NodeSelectorTerms {
		// An empty term matches no node, and would match some with an addition.
		if term := &selector.NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = append(term.MatchExpressions, requirements...)
		}
	}
	return selector
}
