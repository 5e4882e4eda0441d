// Package explain is the logic of `kubectl numa explain`. It says why a pod waits, or else where the pod is placed and
// what it did not get, and what the user can change. It works on a snapshot of API objects, and does no I/O.
package explain

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
)

// State says how far a pod has come towards running with its claims.
type State string

const (
	// Pending means that the pod has no node yet.
	Pending State = "Pending"
	// Blocked means that the pod has a node, but cannot start because one of its claims is not ready for it.
	Blocked State = "Blocked"
	// Placed means that the pod has a node, and either is running or has all its claims prepared for it.
	Placed State = "Placed"
	// Finished means that the pod has succeeded or failed.
	Finished State = "Finished"
)

// Report is the explanation of one pod. Its JSON form is the output of `kubectl numa explain -o json`.
type Report struct {
	Namespace string           `json:"namespace"`
	Pod       string           `json:"pod"`
	State     State            `json:"state"`
	Node      string           `json:"node,omitempty"`
	Shares    []snapshot.Share `json:"shares,omitempty"`
	Findings  []Finding        `json:"findings"`
	// Scheduler is the scheduler's own message about a Pending pod.
	Scheduler string `json:"scheduler,omitempty"`
	// Inspect is the command that shows what disturbs a running pod on its node.
	Inspect string `json:"inspect,omitempty"`
	// Partial means that the user may not list the claims of all namespaces. The nodes may then have less room than the
	// report says, because unseen claims were not counted.
	Partial bool `json:"partial"`
}

// Finding is one item of a [Report]: something that keeps the pod from running, or that the pod asked for and did not
// get.
type Finding struct {
	// Cause is one word that classifies the Finding, such as "MissingClaim". It is one of this package's cause constants,
	// a simulate.Cause, a [v1alpha1.Reason], or the kubelet's reason why a container waits or the pod has failed.
	Cause   string `json:"cause"`
	Claim   string `json:"claim,omitempty"`
	Request string `json:"request,omitempty"`
	Message string `json:"message"`
	// Fix says what the user can change to solve the problem. It is empty if Message already gives that advice, or if no
	// change is needed.
	Fix string `json:"fix,omitempty"`
	// Nodes names the nodes on which the problem occurs. It is empty if the problem does not depend on the node.
	Nodes []string `json:"nodes,omitempty"`
	// Pods names, as namespace/name, the pods whose end would make room. It is set only if Cause is "NoPreemption".
	Pods []string `json:"pods,omitempty"`
}

// The values of Finding.Cause that this package adds. docs/user/reference/kubectl.md has their meanings.
const (
	causeGated           = "SchedulingGated"
	causeNoClaim         = "NoClaim"
	causeMissingClaim    = "MissingClaim"
	causeMissingTemplate = "MissingTemplate"
	causeClaimNotCreated = "ClaimNotCreated"
	causeClaimDeleted    = "ClaimDeleted"
	causeClaimInUse      = string(v1alpha1.ReasonClaimInUse)
	causeNotAllocated    = "NotAllocated"
	causeNotPrepared     = "NotPrepared"
	causeFallback        = "Fallback"
	causeNoDriver        = "NoDriver"
	causeNoNode          = "NoNode"
	causeNotTheClaims    = "NotTheClaims"
	causeUnexamined      = "Unexamined"
	causeNoPreemption    = "NoPreemption"
	causeDeviceTainted   = "DeviceTainted"
)

// Pod returns a report on why a pod waits, or on where the pod is placed. For a pod without a node it runs the
// scheduler's allocator on every node, which can take long; if ctx ends first, the report lists the nodes that were not
// examined.
func Pod(ctx context.Context, pod snapshot.Pod, cluster snapshot.Cluster) Report {
	r := Report{Namespace: pod.Namespace, Pod: pod.Name, Node: pod.Spec.NodeName, Partial: cluster.Partial}
	r.Findings = []Finding{} // JSON shows no findings as [], not as null.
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

// Waits reports whether the pod is still waiting for a node or for a claim.
func (r *Report) Waits() bool { return r.State == Pending || r.State == Blocked }

func (r *Report) add(findings ...Finding) { r.Findings = append(r.Findings, findings...) }

// schedulerMessage returns the message of a pod's PodScheduled condition, or "" if the scheduler has set none.
func schedulerMessage(pod snapshot.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Message
		}
	}
	return ""
}

// noClaim returns the [Finding] that tells the user that the pod has no claims, and how it could get one.
func noClaim(pod snapshot.Pod) Finding {
	f := Finding{Cause: causeNoClaim, Message: "the pod has no claim, so it shares the CPUs that nobody holds"}
	switch {
	case pod.Labels[v1alpha1.LabelAlign] == "true":
		f.Message += "; it is labelled " + v1alpha1.LabelAlign + ", but was not converted when it was created"
		f.Fix = "check that the chart's controller is enabled and running, then create the pod again; " +
			"`kubectl numa convert` shows whether it qualifies"
	case pod.Spec.NodeName == "":
		f.Message = "the pod has no claim, so it does not wait for " + v1alpha1.DriverName
	default:
		f.Fix = "for CPUs of its own, give it a claim; `kubectl numa convert -f FILE` writes one"
	}
	return f
}

// shortList abridges lists of names, such as the nodes of a [Finding], so that they stay on one line.
var shortList = cli.ShortList{Max: 5, And: " and "}
