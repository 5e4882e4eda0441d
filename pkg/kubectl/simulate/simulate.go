// Package simulate answers whether pods and claims fit a node, where they would be placed, and why they do not fit.
//
// A [View] runs the scheduler's own allocator over one node's ResourceSlices, and explains a failure as [Misfit]s.
// Package explain makes a View for each node of a real cluster. [Run] needs no cluster: it makes Views from the slices
// and classes that the driver would publish for a machine. Run then passes each allocated claim to a
// [placement.Placer], which chooses the CPUs and NUMA nodes as it does in the daemon.
package simulate

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Run simulates how the input's pods would be scheduled and their claims prepared, one pod after the other. The
// simulated nodes start empty, and each offers the devices in placer.Offer. A DeviceClass of the input replaces the
// driver's class of the same name.
//
// A pod that fits keeps its resources, so less is free for later pods. A pod that does not fit takes nothing, and does
// not cause an error. An error means that ctx ended, or that the driver could not choose CPUs and memory for a claim
// that was allocated.
func Run(ctx context.Context, placer *placement.Placer, in Input) (Result, error) {
	classes := append(slices.Concat(in.Classes, deviceclass.ForConfigs(in.Config)), deviceclass.QuietClass())
	c := cluster{
		allocatable: in.Allocatable, inUse: map[*resourceapi.ResourceClaim]bool{}, byShape: map[string]rejections{},
	}
	for i := range max(in.Nodes, 1) {
		n := &node{number: i + 1, placer: placer, classes: classes, left: in.Allocatable.DeepCopy()}
		n.rank = c.rankOf(n)
		c.nodes = append(c.nodes, n)
	}
	result := Result{Claims: []Outcome{}, severalNodes: len(c.nodes) > 1}
	for _, d := range in.Demands {
		a, err := c.place(ctx, d)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return Result{}, err
		}
		result.add(a)
	}
	return result, nil
}

// cluster is the state of all simulated nodes.
type cluster struct {
	// nodes is in the order in which the scheduler prefers them.
	nodes       []*node
	allocatable corev1.ResourceList
	// inUse has the ResourceClaims that a pod has. It has no templates.
	inUse map[*resourceapi.ResourceClaim]bool
	// byShape has the [rejections] for each result of [shapeOf].
	byShape map[string]rejections
}

// rankOf is higher for a node that has more of its CPU and memory left, as is the scheduler's default score.
func (c *cluster) rankOf(n *node) (sum float64) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		left, all := n.left[name], c.allocatable[name]
		sum += left.AsApproximateFloat64() / max(all.AsApproximateFloat64(), 1)
	}
	return sum
}

// place schedules as many of a demand's pods as fit.
func (c *cluster) place(ctx context.Context, d Demand) (answer, error) {
	a := answer{
		Kind: d.Workload.Kind, Name: d.Workload.Name, Namespace: d.Workload.Namespace, Path: d.Path, Pods: d.Replicas,
	}
	s, err := c.searchFor(d)
	for err == nil && a.Fit < a.Pods {
		var n *node
		var t trial
		if n, t, a.Reason = s.next(ctx); n == nil {
			break
		}
		var records []*placement.Record
		records, err = c.bind(n, d, t)
		for i, record := range records {
			o := a.outcomeOf(d.Claims[i])
			if o.Fits, o.Placements = true, placementsOf(record); len(c.nodes) > 1 {
				o.Node = n.number
			}
			a.claims = append(a.claims, o)
		}
		a.Fit, a.nodes = a.Fit+1, append(a.nodes, n.number)
	}
	for range a.Pods - a.Fit {
		for _, claim := range d.Claims {
			a.claims = append(a.claims, a.outcomeOf(claim))
		}
	}
	return a, err
}

// bind puts a pod on a node, and moves the node to its new place in the order.
func (c *cluster) bind(n *node, d Demand, t trial) ([]*placement.Record, error) {
	for _, claim := range d.Claims {
		c.inUse[claim.ResourceClaim] = claim.Single
	}
	records, err := n.bind(d, t)
	n.rank = c.rankOf(n)
	from := slices.Index(c.nodes, n)
	others := slices.Delete(c.nodes, from, from+1)
	to, _ := slices.BinarySearchFunc(others, n, func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.rank, a.rank), a.number-b.number)
	})
	c.nodes = slices.Insert(others, to, n)
	return records, err
}
