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

// reason is that of a release's Event, and a label of its metric.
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

var reasons = []reason{reasonSteered, reasonNoPeer, reasonUnmet, reasonNoGroup, reasonNoTopology, reasonTimeout, reasonUnsteered}

func (r reason) eventType() string {
	if r == reasonSteered || r == reasonNoPeer {
		return corev1.EventTypeNormal
	}
	return corev1.EventTypeWarning
}

// release is how one pod is let go, and what it is told.
type release struct {
	pod      *corev1.Pod
	decision steer.Decision
	// peers is the value of the pod's annotation, if it is to get one.
	peers   string
	reason  reason
	message string
}

func unsteered(pod *corev1.Pod, why reason, cause string) release {
	return release{pod: pod, reason: why, message: "Released as it is: " + cause}
}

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

// late turns r into a release out of turn. A pod that is not alone, but has other
// gates, is bound to nothing: its peers may have moved by the time it is free.
func (r release) late(timeout time.Duration, alone bool) release {
	r.reason = reasonTimeout
	if alone {
		r.message = fmt.Sprintf("Its turn did not come within %s. %s", timeout, r.message)
	} else {
		r.decision.Required = nil
		r.message = fmt.Sprintf("Released without bounds: it still has another scheduling gate after %s", timeout)
	}
	return r
}

// patch returns a merge patch that does it all at once, so that a crash leaves a
// pod either steered or gated. It fails on any later version of the pod.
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
