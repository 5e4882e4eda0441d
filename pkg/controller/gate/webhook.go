package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Admit is the mutating webhook that adds the scheduling gate to a new pod of an AppGroup. If a new pod arrives with
// that gate, but names no AppGroup or already has a node, Admit removes the gate. Admit makes no API calls.
//
// Admit never denies a pod, because network-aware placement must not stop pods from being created. The webhook's
// failurePolicy of Ignore would not help: it applies to failed calls, and not to denials.
func Admit(_ context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Allowed("").WithWarnings(fmt.Sprintf("the pod is not steered by its AppGroup: decode it: %v", err))
	}
	const path = "/spec/schedulingGates"
	gate := corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate}
	// Do not gate a pod that already has a node: the API server refuses spec.nodeName together with a scheduling gate.
	wanted := pod.Labels[v1alpha1.LabelAppGroup] != "" && pod.Spec.NodeName == ""
	switch at := slices.Index(pod.Spec.SchedulingGates, gate); {
	case wanted == (at >= 0):
		return admission.Allowed("")
	case !wanted:
		return admission.Patched("", jsonpatch.NewOperation("remove", fmt.Sprintf("%s/%d", path, at), nil))
	default:
		return admission.Patched("", jsonpatch.NewOperation("add", path, append(pod.Spec.SchedulingGates, gate)))
	}
}

func gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: v1alpha1.SchedulingGate})
}
