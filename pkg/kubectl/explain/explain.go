// Package explain says why a pod waits, or where it is placed and what it did not
// get, and what to change. It works on a snapshot, and does no I/O.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/snapshot"
)

// State is how far a pod has come.
type State string

// The states.
const (
	// Pending is a pod without a node.
	Pending State = "Pending"
	// Blocked is a pod that has a node, and waits there for a claim.
	Blocked State = "Blocked"
	// Placed is a pod that has a node, and all its claims.
	Placed State = "Placed"
	// Finished is a pod that has succeeded or failed.
	Finished State = "Finished"
)

// Report is what there is to say about a pod.
type Report struct {
	Namespace string           `json:"namespace"`
	Pod       string           `json:"pod"`
	State     State            `json:"state"`
	Node      string           `json:"node,omitempty"`
	Shares    []snapshot.Share `json:"shares,omitempty"`
	Findings  []Finding        `json:"findings"`
	// Scheduler is the scheduler's own message about a Pending pod.
	Scheduler string `json:"scheduler,omitempty"`
	// Partial means that claims may be missing, so that what is free is an upper bound.
	Partial bool `json:"partial"`
}

// Finding is one obstacle or shortcoming.
type Finding struct {
	// Cause is one of the constants below, a simulate.Cause, a [v1alpha1.Reason], or
	// the reason for which a container waits or the pod has failed.
	Cause   string `json:"cause"`
	Claim   string `json:"claim,omitempty"`
	Request string `json:"request,omitempty"`
	Message string `json:"message"`
	// Fix is empty if Message says what to change, or if nothing needs to.
	Fix string `json:"fix,omitempty"`
	// Nodes are those that the finding is true of, if that depends on the node.
	Nodes []string `json:"nodes,omitempty"`
}

const (
	causeGated           = "SchedulingGated"
	causeNoClaim         = "NoClaim"
	causeMissingClaim    = "MissingClaim"
	causeMissingTemplate = "MissingTemplate"
	causeClaimNotCreated = "ClaimNotCreated"
	causeClaimDeleted    = "ClaimDeleted"
	causeNotAllocated    = "NotAllocated"
	causeNotPrepared     = "NotPrepared"
	causeFallback        = "Fallback"
	causeNoDriver        = "NoDriver"
	causeNoNode          = "NoNode"
	causeNotTheClaims    = "NotTheClaims"
	causeUnexamined      = "Unexamined"
)

// Pod explains a pod. The search for a fit can be long, and ends with ctx.
func Pod(ctx context.Context, pod snapshot.Pod, cluster snapshot.Cluster) Report {
	r := Report{Namespace: pod.Namespace, Pod: pod.Name, Node: pod.Spec.NodeName, Findings: []Finding{}, Partial: cluster.Partial}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		r.State = Finished
		if pod.Status.Reason != "" {
			r.add(Finding{Cause: pod.Status.Reason, Message: cmp.Or(pod.Status.Message, "the pod's status says no more")})
		}
		return r
	case r.Node == "":
		r.State, r.Scheduler = Pending, schedulerMessage(pod)
		r.add(whyPending(ctx, pod, cluster)...)
	default:
		r.describePlacement(pod, cluster)
	}
	if len(pod.Claims) == 0 {
		r.add(noClaim(pod))
	}
	return r
}

// Waits reports whether the pod is kept from running.
func (r *Report) Waits() bool { return r.State == Pending || r.State == Blocked }

func (r *Report) add(findings ...Finding) { r.Findings = append(r.Findings, findings...) }

func schedulerMessage(pod snapshot.Pod) string {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }); i >= 0 {
		return pod.Status.Conditions[i].Message
	}
	return ""
}

func noClaim(pod snapshot.Pod) Finding {
	f := Finding{Cause: causeNoClaim, Message: "the pod has no claim, so it shares the CPUs that nobody holds"}
	switch {
	case pod.Labels[v1alpha1.LabelAlign] == "true":
		f.Message += "; it is labelled " + v1alpha1.LabelAlign + ", but was not converted when it was created"
		f.Fix = "check that the chart's controller is enabled and running, then create the pod again; `kubectl numa convert` shows whether it qualifies"
	case pod.Spec.NodeName == "":
		f.Message = "the pod has no claim, so it does not wait for " + v1alpha1.DriverName
	default:
		f.Fix = "for CPUs of its own, give it a claim; `kubectl numa convert -f FILE` writes one"
	}
	return f
}

// maxListed keeps a list of nodes or pods on one line.
const maxListed = 5

func shortList(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
