package steer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

// Cluster is the nodes, and the links between them. It does not change.
type Cluster struct {
	table  cost.Table
	nodes  []node
	byName map[string]*node
}

type node struct {
	object *corev1.Node
	place  cost.Place
	// index is the node's position in its cluster.
	index int
}

// hostname is what terms know a node by, because a requirement on the name
// itself can hold only one value.
func (n *node) hostname() string { return n.object.Labels[corev1.LabelHostname] }

// NewCluster indexes nodes, of which it reads the name, labels, taints and
// spec.unschedulable. With a nil table, every link costs [cost.Unknown].
func NewCluster(nodes []*corev1.Node, table cost.Table) *Cluster {
	c := &Cluster{table: table, nodes: make([]node, len(nodes)), byName: make(map[string]*node, len(nodes))}
	for i, object := range nodes {
		c.nodes[i] = node{object: object, place: PlaceOf(object), index: i}
		c.byName[object.Name] = &c.nodes[i]
	}
	return c
}

// PlaceOf returns where a node is, by its labels.
func PlaceOf(node *corev1.Node) cost.Place {
	domain := cost.Domain{Region: node.Labels[corev1.LabelTopologyRegion], Zone: node.Labels[corev1.LabelTopologyZone]}
	return cost.Place{Domain: domain, Node: node.Name}
}

// usableBy returns the nodes that a pod's own rules and volumes allow, full or not.
func (c *Cluster) usableBy(pod *corev1.Pod, volumes []*corev1.NodeSelector) []*node {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	usable := make([]*node, 0, len(c.nodes))
	for i := range c.nodes {
		n := &c.nodes[i]
		// To the scheduler too, a term that does not parse matches nothing.
		if matches, _ := affinity.Match(n.object); matches && tolerates(pod, n.object) {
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

func tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	tolerated := func(taint *corev1.Taint) bool {
		// The API server admits Lt and Gt only where the scheduler honours them.
		const comparisons = true
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			corev1helpers.TolerationsTolerateTaint(klog.Logger{}, pod.Spec.Tolerations, taint, comparisons)
	}
	for i := range node.Spec.Taints {
		if !tolerated(&node.Spec.Taints[i]) {
			return false
		}
	}
	return !node.Spec.Unschedulable || tolerated(&corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}
