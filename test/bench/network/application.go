package main

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
	"github.com/dranuma/dranuma/pkg/network/steer"
	"github.com/dranuma/dranuma/test/testbed/boutique"
)

const namespace = metav1.NamespaceDefault

// application is the boutique's group, and the costs of its cluster.
type application struct {
	graph *appgroup.Graph
	table cost.Table
	nodes map[string]cost.Place
}

func newApplication() (a application, err error) {
	a.nodes = map[string]cost.Place{}
	for _, node := range boutique.Nodes(boutique.NodesPerZone) {
		a.nodes[node.Name] = steer.PlaceOf(node)
	}
	if a.graph, err = appgroup.New(boutique.AppGroup(namespace)); err != nil {
		return a, err
	}
	a.table, err = boutique.NetworkTopology(namespace).Table(diktyo.DefaultWeights)
	return a, err
}

// zonesOf counts pods by zone.
func (a application) zonesOf(pods []corev1.Pod) map[string]int {
	zones := map[string]int{}
	for _, pod := range pods {
		zones[a.nodes[pod.Spec.NodeName].Zone]++
	}
	return zones
}

// cost sums, for each edge, over all pairs of a caller's pod and a callee's.
func (a application) cost(pods []corev1.Pod) (sum int64) {
	places := map[string][]cost.Place{}
	for _, pod := range pods {
		workload := pod.Labels[diktyo.WorkloadLabel]
		places[workload] = append(places[workload], a.nodes[pod.Spec.NodeName])
	}
	for _, edge := range a.graph.Edges() {
		for _, from := range places[edge.From] {
			for _, to := range places[edge.To] {
				sum += a.table.Between(from, to).Network
			}
		}
	}
	return sum
}
