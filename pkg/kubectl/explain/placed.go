package explain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/snapshot"
)

var warningFixes = map[v1alpha1.Reason]string{
	v1alpha1.ReasonInvalidConfig:          "correct the ClaimConfig; the defaults apply meanwhile",
	v1alpha1.ReasonNothingRequested:       "add capacity.requests to the request",
	v1alpha1.ReasonPlacementNotIdeal:      "claim whole cores, or use a less fragmented node",
	v1alpha1.ReasonMemoryExceedsClaim:     "lower the pod's memory limits, or claim more",
	v1alpha1.ReasonClaimUnused:            "name the claim in a container's resources.claims",
	v1alpha1.ReasonUnaccounted:            "repeat the claim's amounts in the pod's resources",
	v1alpha1.ReasonClaimMismatch:          "ask for as many CPUs in the pod's resources as in the claim",
	v1alpha1.ReasonSqueezed:               "use a pool or exclusive CPUs if the pod cannot wait",
	v1alpha1.ReasonEvicted:                "use a pool or exclusive CPUs if the pod must stay",
	v1alpha1.ReasonEnforcementFailed:      "read the log of the driver's pod on the node",
	v1alpha1.ReasonCPUOffline:             "bring the CPU back online, or create the pod again",
	v1alpha1.ReasonMemoryPolicyNotApplied: "restart the container",
	v1alpha1.ReasonRecovered:              "check the node's disk",
}

// describePlacement reports on a pod that has a node.
func (r *Report) describePlacement(pod snapshot.Pod, cluster snapshot.Cluster) {
	obstacles := slices.Concat(unusableClaims(pod), claimsInUse(pod))
	for _, c := range pod.Claims {
		if c.Claim == nil {
			continue
		}
		if !slices.ContainsFunc(c.Claim.Status.ReservedFor, func(consumer resourceapi.ResourceClaimConsumerReference) bool {
			return consumer.UID == pod.UID || consumer.Resource != "pods"
		}) {
			obstacles = append(obstacles, Finding{
				Cause: causeNotAllocated, Claim: c.Name, Message: "the scheduler has not reserved the claim for the pod, as happens if spec.nodeName is set by hand",
				Fix: "choose the node with a nodeSelector, and create the pod again",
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
	// A pod that runs waits for nothing, whatever has become of its claims.
	if r.State = Placed; len(obstacles) > 0 && pod.Status.Phase != corev1.PodRunning {
		// Warnings would be about the claim's owner, or out of date.
		r.State = Blocked
		return
	}
	for _, c := range pod.Claims {
		r.add(fallbacks(c.Claim)...)
	}
	for _, share := range r.Shares {
		r.addShortcomings(share)
	}
	r.add(waitingContainers(pod)...)
}

func notPrepared(pod snapshot.Pod, claim string, cluster snapshot.Cluster) Finding {
	if !cluster.NoDevices && !hasDriver(cluster.Slices) {
		return Finding{Cause: causeNoDriver, Claim: claim, Message: "the claim is allocated, but the driver has left " + pod.Spec.NodeName, Fix: fixNoDriver}
	}
	if pod.Status.Phase == corev1.PodRunning {
		return Finding{Cause: causeNotPrepared, Claim: claim, Message: "the pod runs, but the driver has not reported its placement", Fix: fixNoDriver}
	}
	f := Finding{Cause: causeNotPrepared, Claim: claim, Message: "the claim is allocated, but the node has not prepared it yet", Fix: "if this lasts, " + fixNoDriver}
	if why := pod.LastWarning("FailedPrepareDynamicResources"); why != "" {
		f.Message += "; the kubelet says: " + why
	}
	return f
}

// fallbacks finds the requests that did not get their first alternative.
func fallbacks(claim *resourceapi.ResourceClaim) (findings []Finding) {
	if claim == nil || claim.Status.Allocation == nil {
		return nil
	}
	for _, request := range claim.Spec.Devices.Requests {
		var passed []string
		for _, option := range request.FirstAvailable {
			if len(passed) > 0 && slices.ContainsFunc(claim.Status.Allocation.Devices.Results, func(result resourceapi.DeviceRequestAllocationResult) bool {
				return result.Request == request.Name+"/"+option.Name
			}) {
				findings = append(findings, Finding{
					Cause: causeFallback, Claim: claim.Name, Request: request.Name,
					Message: "it got the alternative " + option.Name + ", because " + shortList(passed) + " did not fit this node",
					Fix:     "if that matters, make room or drop the alternative, and create the pod again",
				})
			}
			passed = append(passed, option.Name)
		}
	}
	return findings
}

// addShortcomings adds a warning once, though each share of its claim repeats it.
func (r *Report) addShortcomings(share snapshot.Share) {
	warnings := share.Warnings
	if share.FenceReason != "" && share.Owner != "" {
		warnings = append(slices.Clip(warnings), v1alpha1.Warning{
			Reason: v1alpha1.ReasonWeakFence, Message: "processes outside pods can run on the CPUs: " + share.FenceReason,
		})
	}
	for _, w := range warnings {
		if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Claim == share.Claim && f.Message == w.Message }) {
			r.add(Finding{Cause: string(w.Reason), Claim: share.Claim, Message: w.Message, Fix: warningFixes[w.Reason]})
		}
	}
}

// waitingContainers quotes the kubelet on containers that it cannot start.
func waitingContainers(pod snapshot.Pod) (findings []Finding) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			findings = append(findings, Finding{Cause: waiting.Reason, Message: "container " + status.Name + " waits; the kubelet says: " + waiting.Message})
		}
	}
	return findings
}
