package gate

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/steer"
)

// reason says why a pod was ungated. It is the reason of the pod's Event, and a label of the metric that counts ungated
// pods.
type reason string

const (
	reasonSteered    reason = "NetworkSteered"
	reasonNoPeer     reason = "NetworkNoPeer"
	reasonUnmet      reason = "NetworkBoundsUnmet"
	reasonNoGroup    reason = "NetworkNoGroup"
	reasonNoTopology reason = "NetworkNoTopology"
	reasonTimeout    reason = "NetworkTimeout"
	reasonUnsteered  reason = "NetworkUnsteered"
)

var reasons = []reason{
	reasonSteered, reasonNoPeer, reasonUnmet, reasonNoGroup, reasonNoTopology, reasonTimeout, reasonUnsteered,
}

func (r reason) eventType() string {
	if r == reasonSteered || r == reasonNoPeer {
		return corev1.EventTypeNormal
	}
	return corev1.EventTypeWarning
}

// release is the plan for ungating one pod: the node affinity and annotation to add as its scheduling gate is lifted,
// and the Event to send.
type release struct {
	pod      *corev1.Pod
	decision steer.Decision
	// peers names the workloads that the pod talks to, in the format of the annotation [v1alpha1.AnnotationPeers]. If it
	// is empty, the annotation is not written.
	peers   string
	reason  reason
	message string
}

// unsteered returns a plan to ungate a pod without adding node affinity. The pod's Event has the given reason, and its
// message states the given cause.
func unsteered(pod *corev1.Pod, why reason, cause string) release {
	return release{pod: pod, reason: why, message: "Released as it is: " + cause}
}

// steered returns a plan to ungate a pod with the node affinity that [steer.Decide] chose, and with an Event that
// explains the choice.
func steered(pod *corev1.Pod, graph *appgroup.Graph, decision steer.Decision) release {
	r := release{pod: pod, decision: decision, message: "Released: " + decision.Message}
	switch decision.Outcome {
	case steer.NotMember:
		return unsteered(pod, reasonNoGroup, decision.Message)
	case steer.NoNode:
		r = unsteered(pod, reasonUnsteered, decision.Message)
	case steer.NoPlace:
		r.reason, r.message = reasonUnmet, "Released without bounds, to prefer the cheapest nodes: "+decision.Message
	case steer.NoPeer:
		r.reason = reasonNoPeer
	case steer.Steered:
		r.reason = reasonSteered
	}
	workload, _ := graph.WorkloadOf(pod)
	var peers []string
	for _, edge := range graph.EdgesOf(workload) {
		peers = append(peers, edge.Peer(workload))
	}
	r.peers = v1alpha1.FormatPeers(peers)
	return r
}

// late adapts the plan to a pod that is ungated out of order because its timeout has passed. It returns a copy whose
// Event reports the timeout.
//
// If the pod still has another scheduling gate (onlyGate is false), the copy has no required node affinity. The pod's
// peers may move before that other gate is lifted, and a required affinity would then tie the pod to nodes far from
// them.
func (r release) late(timeout time.Duration, onlyGate bool) release {
	r.reason = reasonTimeout
	if onlyGate {
		r.message = fmt.Sprintf("Its turn did not come within %s. %s", timeout, r.message)
	} else {
		r.decision.Required = nil
		r.message = fmt.Sprintf("Released without bounds: it still has another scheduling gate after %s", timeout)
	}
	return r
}

// patch returns a merge patch that lifts the pod's scheduling gate, and adds the node affinity and the annotation
// [v1alpha1.AnnotationPeers]. These changes are in one patch so that a crash cannot leave the pod ungated without its
// affinity. The API server refuses the patch if the pod has changed since it was read.
func (r release) patch() ([]byte, error) {
	pod := r.pod.DeepCopy()
	r.decision.Apply(pod)
	pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate) bool {
		return gate.Name == v1alpha1.SchedulingGate
	})
	if r.peers != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationPeers, r.peers)
	}
	return client.MergeFromWithOptions(r.pod, client.MergeFromWithOptimisticLock{}).Data(pod)
}
