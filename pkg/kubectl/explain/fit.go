package explain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

const noDevicesPublished = "the driver " + v1alpha1.DriverName + " has published no devices"

const fixNoDriver = "check that the driver's pod is there and ready: " +
	"kubectl get pods -A -l app.kubernetes.io/name=dranuma -o wide"

// tryNodes runs the scheduler's allocator for a pod's unallocated claims on each of the cluster's nodes. The result
// says on which nodes the claims fit, why they do not fit on others, and which nodes were not examined before ctx
// ended.
func tryNodes(
	ctx context.Context, pod *corev1.Pod, claims []*resourceapi.ResourceClaim, cluster snapshot.Cluster,
) []Finding {
	var fitting, driverless, unexamined, tainted, rules []string
	var full []simulate.View
	var groups misfitGroups
	viewOf := views(cluster)
	for _, node := range cluster.Nodes {
		if ctx.Err() != nil {
			unexamined = append(unexamined, node.Name)
			continue
		}
		untainted := viewOf(node)
		view, applied := withTaints(untainted, cluster.TaintRules)
		switch fits, err := view.Fits(ctx, claims...); {
		case fits || len(claims) == 0:
			fitting = append(fitting, node.Name)
		case !hasDriver(view.Slices) && slices.ContainsFunc(claims, needsDriver):
			driverless = append(driverless, node.Name)
		case len(applied) > 0 && fitsOn(ctx, untainted, claims):
			tainted, rules = append(tainted, node.Name), append(rules, applied...)
			full = append(full, view)
		default:
			full = append(full, view)
			misfits := view.Misfits(ctx, claims, err)
			if ctx.Err() != nil {
				// ctx may have interrupted the diagnosis, so discard its results and report the node as unexamined.
				unexamined, misfits = append(unexamined, node.Name), nil
			}
			for _, misfit := range misfits {
				groups.add(node.Name, misfit)
			}
		}
	}
	// An error of the allocator on any node makes the scheduler give up on the pod, even if other nodes have room. In that
	// case, do not report that the claims fit anywhere.
	if slices.ContainsFunc(groups, func(g *misfitGroup) bool { return g.cause == simulate.CauseRefused }) {
		fitting, full = nil, nil
	}
	findings := slices.Concat([]Finding{fitFinding(fitting, cluster.Partial)}, groups.findings(), []Finding{
		taintFinding(rules, tainted),
		{Cause: causeNoDriver, Message: noDevicesPublished, Fix: fixNoDriver, Nodes: driverless},
		{Cause: causeUnexamined, Message: "time ran out before there was an answer for these nodes", Nodes: unexamined},
	})
	findings = slices.DeleteFunc(findings, func(f Finding) bool { return len(f.Nodes) == 0 })
	if len(fitting) > 0 {
		return findings
	}
	return append(whyNoPreemption(ctx, pod, claims, full, cluster), findings...)
}

// fitsOn reports whether the claims fit a node together. An error of the allocator counts as no fit.
func fitsOn(ctx context.Context, view simulate.View, claims []*resourceapi.ResourceClaim) bool {
	fits, _ := view.Fits(ctx, claims...)
	return fits
}

// fitFinding returns the [Finding] which says that a Pending pod's claims fit on the given nodes. The second argument
// is true if the user is not allowed to list all claims. The Finding then warns that unseen claims may have taken the
// room.
func fitFinding(nodes []string, partial bool) Finding {
	if partial {
		return Finding{
			Cause: causeUnexamined, Message: "the claims would fit, unless claims that you cannot see have taken the room",
			Fix: "see what the scheduler says, or ask someone who may list the claims of all namespaces", Nodes: nodes,
		}
	}
	return Finding{
		Cause: causeNotTheClaims, Message: "the claims fit, so something else keeps the pod off these nodes",
		Fix: "see what the scheduler says; if room was freed a moment ago, it will try again", Nodes: nodes,
	}
}

// views indexes a cluster's slices and allocations once, and returns a function that gives the [simulate.View] of any
// one node.
func views(cluster snapshot.Cluster) func(*corev1.Node) simulate.View {
	byNode := cluster.SlicesByNode()
	allocated := map[snapshot.SlicePool][]resourceapi.DeviceRequestAllocationResult{}
	for _, claim := range cluster.Claims {
		for _, result := range offer.ResultsOf(claim) {
			pool := snapshot.SlicePool{Driver: result.Driver, Name: result.Pool}
			allocated[pool] = append(allocated[pool], result)
		}
	}
	return func(node *corev1.Node) simulate.View {
		view := simulate.View{Live: true, NodeName: node.Name, NodeLabels: node.Labels, Classes: cluster.Classes}
		counted := map[snapshot.SlicePool]bool{}
		for _, slice := range slices.Concat(byNode[node.Name], byNode[""]) {
			if !selects(slice.Spec.NodeSelector, node) {
				continue
			}
			view.Slices = append(view.Slices, slice)
			if pool := snapshot.SlicePoolOf(slice); !counted[pool] {
				view.Allocated, counted[pool] = append(view.Allocated, allocated[pool]...), true
			}
		}
		return view
	}
}

// hasDriver reports whether any of the slices is this driver's.
func hasDriver(list []*resourceapi.ResourceSlice) bool {
	ours := func(slice *resourceapi.ResourceSlice) bool { return slice.Spec.Driver == v1alpha1.DriverName }
	return slices.ContainsFunc(list, ours)
}

// needsDriver reports whether a claim has a request that only this driver can meet. It judges by the names of the
// DeviceClasses alone, so it returns false for an admin's own class that selects the driver's devices. If such a claim
// is tried on a node without the driver, the report says that the class selects no device.
func needsDriver(claim *resourceapi.ResourceClaim) bool {
	foreign := func(option resourceapi.DeviceSubRequest) bool { return !deviceclass.InDomain(option.DeviceClassName) }
	return slices.ContainsFunc(claim.Spec.Devices.Requests, func(request resourceapi.DeviceRequest) bool {
		return !slices.ContainsFunc(deviceclass.Options(request), foreign)
	})
}
