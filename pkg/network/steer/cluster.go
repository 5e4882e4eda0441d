package steer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

// Cluster is an index of the nodes, with the network costs and bandwidths between their zones and regions. It is
// immutable, so several calls of [Decide] can share one Cluster.
type Cluster struct {
	table  cost.Table
	nodes  []node
	byName map[string]*node
}

type node struct {
	object *corev1.Node
	place  cost.Place
	// index is the node's position in Cluster.nodes.
	index int
}

// hostname returns the node's label kubernetes.io/hostname, by which affinity terms select the node. The terms cannot
// use the node's name, because a requirement on metadata.name can hold only one value.
func (n *node) hostname() string { return n.object.Labels[corev1.LabelHostname] }

// NewCluster indexes nodes for [Decide]. It reads only their names, labels, taints and spec.unschedulable. With a nil
// table, the cost between any two zones or regions is [cost.Unknown].
func NewCluster(nodes []*corev1.Node, table cost.Table) *Cluster {
	c := &Cluster{table: table, nodes: make([]node, len(nodes)), byName: make(map[string]*node, len(nodes))}
	for i, object := range nodes {
		c.nodes[i] = node{object: object, place: PlaceOf(object), index: i}
		c.byName[object.Name] = &c.nodes[i]
	}
	return c
}

// PlaceOf returns a node's name, and the region and zone in its topology labels.
func PlaceOf(node *corev1.Node) cost.Place {
	domain := cost.Domain{Region: node.Labels[corev1.LabelTopologyRegion], Zone: node.Labels[corev1.LabelTopologyZone]}
	return cost.Place{Domain: domain, Node: node.Name}
}

// usableBy returns the nodes that a pod's own node selector, affinity, tolerations and volumes
// allow. It does not check whether the nodes have room for the pod.
func (c *Cluster) usableBy(pod *corev1.Pod, volumes []*corev1.NodeSelector) []*node {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	usable := make([]*node, 0, len(c.nodes))
	for i := range c.nodes {
		n := &c.nodes[i]
		// The error is ignored because a term that does not parse matches no node, as in the
		// scheduler.
		if matches, _ := affinity.Match(n.object); matches && Tolerates(pod, n.object) {
			usable = append(usable, n)
		}
	}
	for _, volume := range volumes {
		reach := nodeaffinity.NewLazyErrorNodeSelector(volume)
		usable = slices.DeleteFunc(usable, func(n *node) bool {
			matches, _ := reach.Match(n.object)
			return !matches
		})
	}
	return usable
}

// Tolerates reports whether a pod's tolerations let the scheduler put it on a node, given the node's taints and
// whether the node is cordoned.
func Tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	tolerated := func(taint *corev1.Taint) bool {
		// Always honour the toleration operators Lt and Gt. The API server accepts a pod with these operators only if the
		// cluster's scheduler honours them too.
		const comparisons = true
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, taint, comparisons)
	}
	for i := range node.Spec.Taints {
		if !tolerated(&node.Spec.Taints[i]) {
			return false
		}
	}
	cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
	return !node.Spec.Unschedulable || tolerated(&cordon)
}
