package report

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// SetNode reports a lasting condition of the node, in the log, an Event and a
// gauge. It is announced when its message is new; an empty one says it is over.
func (r *Reporter) SetNode(ctx context.Context, reason v1alpha1.Reason, message string) {
	r.mu.Lock()
	before := r.node[reason]
	r.node[reason] = message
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
		// The name stands in for the UID, as in the kubelet's Events, which is
		// how "kubectl describe node" finds them.
		r.events.Event(&corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: r.nodeName, UID: types.UID(r.nodeName)},
			corev1.EventTypeWarning, string(reason), message)
	}
}
