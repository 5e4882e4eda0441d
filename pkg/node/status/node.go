package status

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// SetNodeWarning sets the node's warning for a reason, or removes that warning if message is empty. The metric
// dranuma_node_warning is 1 for the reason while the warning is set. Only a new message is logged and sent as an Event,
// so callers may repeat a call for as long as the problem lasts.
func (r *Reporter) SetNodeWarning(ctx context.Context, reason v1alpha1.Reason, message string) {
	r.mu.Lock()
	before := r.nodeWarnings[reason]
	r.nodeWarnings[reason] = message
	r.mu.Unlock()

	gauge := r.metrics.NodeWarning.WithLabelValues(string(reason))
	if message == "" {
		gauge.Set(0)
		return
	}
	gauge.Set(1)
	if message != before {
		klog.FromContext(ctx).Info("Warning about the node", "reason", reason, "message", message)
		r.metrics.Warnings.WithLabelValues(string(reason)).Inc()
		// Use the Node's name as the UID, as the kubelet's Events do, because "kubectl describe node" looks for Events with
		// that UID.
		node := &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: r.nodeName, UID: types.UID(r.nodeName)}
		r.events.Event(node, corev1.EventTypeWarning, string(reason), message)
	}
}
