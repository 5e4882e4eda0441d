package main

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/api/v1alpha1"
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
}

func newApplication() (a application, err error) {
	if a.graph, err = appgroup.New(boutique.AppGroup(namespace)); err != nil {
		return a, err
	}
	a.table, err = boutique.NetworkTopology(namespace).Table(diktyo.DefaultWeights)
	return a, err
}

// layout has the places of each workload's pods.
type layout map[string][]cost.Place

func newLayout(nodes []*corev1.Node, pods []corev1.Pod) layout {
	places, l := map[string]cost.Place{}, layout{}
	for _, node := range nodes {
		places[node.Name] = steer.PlaceOf(node)
	}
	for _, pod := range pods {
		workload := pod.Labels[v1alpha1.LabelWorkload]
		l[workload] = append(l[workload], places[pod.Spec.NodeName])
	}
	return l
}

// zones counts pods by zone.
func (l layout) zones() map[string]int {
	zones := map[string]int{}
	for _, places := range l {
		for _, place := range places {
			zones[place.Zone]++
		}
	}
	return zones
}

// regions names the regions that have pods.
func (l layout) regions() string {
	regions := sets.New[string]()
	for _, places := range l {
		for _, place := range places {
			regions.Insert(place.Region)
		}
	}
	return strings.Join(sets.List(regions), " ")
}

// cost sums, for each edge, over all pairs of a caller's pod and a callee's.
func (a application) cost(places layout) (sum int64) {
	for _, edge := range a.graph.Edges() {
		for _, from := range places[edge.From] {
			for _, to := range places[edge.To] {
				sum += a.table.Between(from, to).Network
			}
		}
	}
	return sum
}
