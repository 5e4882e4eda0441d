package explain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
)

// warningFixes has the advice to the user about each kind of warning that the daemon puts in a claim's status.
var warningFixes = map[v1alpha1.Reason]string{
	v1alpha1.ReasonInvalidConfig:          "correct the ClaimConfig; the defaults apply meanwhile",
	v1alpha1.ReasonNothingRequested:       "add capacity.requests to the request",
	v1alpha1.ReasonPlacementNotIdeal:      "claim whole cores, or use a less fragmented node",
	v1alpha1.ReasonMemoryExceedsClaim:     "lower the pod's memory limits, or claim more",
	v1alpha1.ReasonHugepagesAtRisk:        "free the pages, or create the pod again on another NUMA node or node",
	v1alpha1.ReasonMemoryAtRisk:           "free the memory, or create the pod again on another NUMA node or node",
	v1alpha1.ReasonClaimUnused:            "name the claim in a container's resources.claims",
	v1alpha1.ReasonUnaccounted:            "repeat the claim's amounts in the pod's resources",
	v1alpha1.ReasonClaimMismatch:          "ask for as many CPUs in the pod's resources as in the claim",
	v1alpha1.ReasonSqueezed:               "use a pool or exclusive CPUs if the pod cannot wait",
	v1alpha1.ReasonEvicted:                "use a pool or exclusive CPUs if the pod must stay",
	v1alpha1.ReasonEnforcementFailed:      "read the log of the driver's pod on the node",
	v1alpha1.ReasonCPUOffline:             "bring the CPU back online, or create the pod again",
	v1alpha1.ReasonNotPinned:              "create the pod again, or run dranuma doctor on the node",
	v1alpha1.ReasonVolumeHidden:           "create the pod again, with the volume or the hugetlbfs at another path",
	v1alpha1.ReasonStartRefused:           "remove the cause on the node; with restartPolicy Never, create the pod again",
	v1alpha1.ReasonHookNotRun:             "correct the runtime's configuration, and restart the container",
	v1alpha1.ReasonMemoryPolicyNotApplied: "restart the container, on containerd 2.3 or later",
	v1alpha1.ReasonInterruptsNotMoved:     "start no disk I/O on these CPUs, and boot the node with isolcpus=managed_irq",
	v1alpha1.ReasonRecovered:              "check the node's disk",
}

// describePlacement fills in the report for a pod that has a node. The report says whether a claim keeps the pod from
// starting, what the claims were given, and what the claims asked for but did not get.
func (r *Report) describePlacement(pod snapshot.Pod, cluster snapshot.Cluster) {
	// includesPod reports whether an entry of a claim's reservedFor covers this pod. An entry that is not a pod, such as a
	// PodGroup, is assumed to cover it.
	includesPod := func(c resourceapi.ResourceClaimConsumerReference) bool {
		return c.UID == pod.UID || c.Resource != "pods"
	}
	obstacles := slices.Concat(unusableClaims(pod), claimsInUse(pod))
	for _, c := range pod.Claims {
		if c.Claim == nil {
			continue
		}
		if !slices.ContainsFunc(c.Claim.Status.ReservedFor, includesPod) {
			obstacles = append(obstacles, Finding{
				Cause: causeNotAllocated, Claim: c.Name, Fix: "choose the node with a nodeSelector, and create the pod again",
				Message: "the scheduler has not reserved the claim for the pod, as happens if spec.nodeName is set by hand",
			})
			continue
		}
		shares := snapshot.Shares(c.Claim)
		if slices.ContainsFunc(shares, func(s snapshot.Share) bool { return !s.Prepared }) {
			obstacles = append(obstacles, notPrepared(pod, c.Name, cluster))
		}
		r.Shares = append(r.Shares, shares...)
	}
	r.add(obstacles...)
	// A running pod counts as Placed, even if one of its claims has since been deleted or lost its status.
	if r.State = Placed; len(obstacles) > 0 && pod.Status.Phase != corev1.PodRunning {
		// Return without adding the warnings from the claims' status to the report. This pod has not started, so any such
		// warning is about another pod that uses the claim, or is out of date.
		r.State = Blocked
		return
	}
	for _, c := range pod.Claims {
		r.add(fallbacks(c.Claim)...)
	}
	for _, share := range r.Shares {
		r.addWarnings(share)
	}
	r.add(waitingContainers(pod)...)
	if pod.Status.Phase == corev1.PodRunning && len(r.Shares) > 0 {
		r.Inspect = inspectCommand(pod, cluster.Daemon)
	}
}

// inspectCommand returns the command that runs "dranuma inspect" for a pod. If the daemon's pod is not known, the
// command has placeholders for it.
func inspectCommand(pod snapshot.Pod, daemon *corev1.Pod) string {
	namespace, name := "DRIVER_NAMESPACE", "DRIVER_POD_ON_"+pod.Spec.NodeName
	if daemon != nil {
		namespace, name = daemon.Namespace, daemon.Name
	}
	return fmt.Sprintf("kubectl -n %s exec %s -- dranuma inspect %s/%s", namespace, name, pod.Namespace, pod.Name)
}

// notPrepared returns the [Finding] for a claim that is allocated but not known to be prepared: the daemon has not yet
// written the claim's CPUs and NUMA nodes to its status.
func notPrepared(pod snapshot.Pod, claim string, cluster snapshot.Cluster) Finding {
	f := Finding{Cause: causeNotPrepared, Claim: claim, Fix: fixNoDriver}
	switch refusal := pod.LastWarning(string(v1alpha1.ReasonUnaccounted)); {
	case !cluster.NoDevices && !hasDriver(cluster.Slices):
		f.Cause, f.Message = causeNoDriver, "the claim is allocated, but the driver has left "+pod.Spec.NodeName
	case pod.Status.Phase == corev1.PodRunning:
		f.Message = "the pod runs, but the driver has not reported its placement"
	case refusal != "":
		f.Cause, f.Message, f.Fix = string(v1alpha1.ReasonUnaccounted), refusal, ""
	default:
		f.Message, f.Fix = "the claim is allocated, but the node has not prepared it yet", "if this lasts, "+fixNoDriver
		if why := pod.LastWarning("FailedPrepareDynamicResources"); why != "" {
			f.Message += "; the kubelet says: " + why
		}
	}
	return f
}

// fallbacks returns a [Finding] for each request of a claim that did not get the first entry of its firstAvailable.
func fallbacks(claim *resourceapi.ResourceClaim) (findings []Finding) {
	if claim == nil || claim.Status.Allocation == nil {
		return nil
	}
	for _, request := range claim.Spec.Devices.Requests {
		var passed []string
		for _, option := range request.FirstAvailable {
			name := request.Name + "/" + option.Name
			chosen := func(result resourceapi.DeviceRequestAllocationResult) bool { return result.Request == name }
			if len(passed) > 0 && slices.ContainsFunc(claim.Status.Allocation.Devices.Results, chosen) {
				findings = append(findings, Finding{
					Cause: causeFallback, Claim: claim.Name, Request: request.Name,
					Message: "it got the alternative " + option.Name + ", because " + shortList.Join(passed) +
						" did not fit this node",
					Fix: "if that matters, make room or drop the alternative, and create the pod again",
				})
			}
			passed = append(passed, option.Name)
		}
	}
	return findings
}

// addWarnings adds a [Finding] for each warning in the share's device status. It adds one more if the claim has an
// owner and a weak fence, which lets host processes run on the claim's CPUs. A warning about the whole claim is
// repeated in every share of the claim, so addWarnings skips warnings that the report already has.
func (r *Report) addWarnings(share snapshot.Share) {
	warnings := share.Warnings
	// If a container lacks its CPUs, FenceReason only repeats the warning that says so.
	lacksCPUs := slices.ContainsFunc(warnings, func(w v1alpha1.Warning) bool {
		return w.Reason == v1alpha1.ReasonNotPinned || w.Reason == v1alpha1.ReasonCPUOffline
	})
	if share.FenceReason != "" && share.Owner != "" && !lacksCPUs {
		warnings = append(slices.Clip(warnings), v1alpha1.Warning{
			Reason: v1alpha1.ReasonWeakFence, Message: "processes outside pods can run on the CPUs: " + share.FenceReason,
		})
	}
	for _, w := range warnings {
		same := func(f Finding) bool { return f.Claim == share.Claim && f.Message == w.Message }
		if !slices.ContainsFunc(r.Findings, same) {
			r.add(Finding{Cause: string(w.Reason), Claim: share.Claim, Message: w.Message, Fix: warningFixes[w.Reason]})
		}
	}
}

// waitingContainers returns a [Finding], with the kubelet's message, for each container that the kubelet cannot start.
func waitingContainers(pod snapshot.Pod) (findings []Finding) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			message := "container " + status.Name + " waits; the kubelet says: " + waiting.Message
			findings = append(findings, Finding{Cause: waiting.Reason, Message: message})
		}
	}
	return findings
}
