package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/simulate"
	"github.com/dranuma/dranuma/pkg/snapshot"
)

const fixNoDriver = "check that the driver's pod is there and ready: kubectl get pods -A -l app.kubernetes.io/name=dranuma -o wide"

// tryNodes runs the scheduler's allocator on each node.
func tryNodes(ctx context.Context, claims []*resourceapi.ResourceClaim, nodes []*corev1.Node, cluster snapshot.Cluster) []Finding {
	var fitting, driverless, unexamined []string
	var misfits tally
	viewOf := views(cluster)
	for _, node := range nodes {
		switch view := viewOf(node); {
		case ctx.Err() != nil:
			unexamined = append(unexamined, node.Name)
		case len(claims) == 0 || view.Fits(ctx, claims...):
			fitting = append(fitting, node.Name)
		case !hasDriver(view.Slices) && slices.ContainsFunc(claims, needsDriver):
			driverless = append(driverless, node.Name)
		default:
			// A search that was cut short proves nothing.
			if found := diagnose(ctx, view, claims); ctx.Err() == nil {
				misfits.add(node.Name, found)
			} else {
				unexamined = append(unexamined, node.Name)
			}
		}
	}
	var findings []Finding
	// The scheduler gives up on a pod at the allocator's first error, on whichever node.
	if len(fitting) > 0 && !misfits.has(simulate.CauseRefused) {
		findings = append(findings, fits(fitting, cluster.Partial))
	}
	findings = append(findings, misfits.findings()...)
	if len(driverless) > 0 {
		findings = append(findings, Finding{
			Cause: causeNoDriver, Message: "the driver " + v1alpha1.DriverName + " has published no devices", Fix: fixNoDriver, Nodes: driverless,
		})
	}
	if len(unexamined) > 0 {
		findings = append(findings, Finding{Cause: causeUnexamined, Message: "time ran out before there was an answer for these nodes", Nodes: unexamined})
	}
	return findings
}

func fits(nodes []string, partial bool) Finding {
	if partial {
		return Finding{
			Cause: causeUnexamined, Message: "the claims would fit, unless claims that you cannot see have taken the room", Nodes: nodes,
			Fix: "see what the scheduler says, or ask someone who may list the claims of all namespaces",
		}
	}
	return Finding{
		Cause: causeNotTheClaims, Message: "the claims fit, so something else keeps the pod off these nodes", Nodes: nodes,
		Fix: "see what the scheduler says; if room was freed a moment ago, it will try again",
	}
}

// views returns a function for what the scheduler sees of one node.
func views(cluster snapshot.Cluster) func(*corev1.Node) simulate.View {
	byNode := cluster.SlicesByNode()
	allocated := map[snapshot.Pool][]resourceapi.DeviceRequestAllocationResult{}
	for _, claim := range cluster.Claims {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			pool := snapshot.Pool{Driver: result.Driver, Name: result.Pool}
			allocated[pool] = append(allocated[pool], result)
		}
	}
	return func(node *corev1.Node) simulate.View {
		view := simulate.View{Live: true, NodeName: node.Name, NodeLabels: node.Labels, Classes: cluster.Classes}
		counted := map[snapshot.Pool]bool{}
		for _, slice := range slices.Concat(byNode[node.Name], byNode[""]) {
			if !selects(slice.Spec.NodeSelector, node) {
				continue
			}
			view.Slices = append(view.Slices, slice)
			if pool := snapshot.PoolOf(slice); !counted[pool] {
				view.Allocated, counted[pool] = append(view.Allocated, allocated[pool]...), true
			}
		}
		return view
	}
}

func hasDriver(published []*resourceapi.ResourceSlice) bool {
	return slices.ContainsFunc(published, func(slice *resourceapi.ResourceSlice) bool { return slice.Spec.Driver == v1alpha1.DriverName })
}

// needsDriver goes by the names of the classes. A class of an admin's own is left to
// the general diagnosis, which finds that it selects nothing.
func needsDriver(claim *resourceapi.ResourceClaim) bool {
	return slices.ContainsFunc(claim.Spec.Devices.Requests, func(request resourceapi.DeviceRequest) bool {
		return !slices.ContainsFunc(simulate.Alternatives(request), func(option resourceapi.DeviceSubRequest) bool {
			return !strings.HasSuffix("."+option.DeviceClassName, "."+v1alpha1.DriverName)
		})
	})
}

// diagnose says why claims that do not fit a node fail there.
func diagnose(ctx context.Context, view simulate.View, claims []*resourceapi.ResourceClaim) (found []claimMisfit) {
	var names []string
	for _, claim := range claims {
		names = append(names, claim.Name)
		if len(claims) > 1 && view.Fits(ctx, claim) {
			continue
		}
		for _, misfit := range view.Misfits(ctx, claim) {
			found = append(found, claimMisfit{claim.Name, misfit})
		}
	}
	if len(found) > 0 {
		return found
	}
	return []claimMisfit{{Misfit: &simulate.Misfit{
		Cause: view.Shortage(ctx, claims...), Reason: fmt.Sprintf("the claims %s each fit alone, but not together", shortList(names)),
	}}}
}
