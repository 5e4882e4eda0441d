package steer

import corev1 "k8s.io/api/core/v1"

// Apply adds the decision to a pod's node affinity, and keeps the rules that the pod already
// has. The API server accepts such a change only while the pod has a scheduling gate, or in
// the update that removes the gate. Apply is not idempotent: call it once for a pod.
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
	preferred := &affinity.PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, d.Preferred...)
	if required := &affinity.RequiredDuringSchedulingIgnoredDuringExecution; len(d.Required) > 0 {
		*required = narrow(*required, d.Required)
	}
}

// narrow returns a selector for the nodes that match both the given selector and the requirements. The terms of a
// selector are ORed, so it adds the requirements to every term.
func narrow(selector *corev1.NodeSelector, requirements []corev1.NodeSelectorRequirement) *corev1.NodeSelector {
	if selector == nil || len(selector.NodeSelectorTerms) == 0 {
		return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: requirements}}}
	}
	for i := range selector.NodeSelectorTerms {
		// Leave an empty term as it is. It matches no node, and adding requirements would make it match some.
		if term := &selector.NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = append(term.MatchExpressions, requirements...)
		}
	}
	return selector
}
