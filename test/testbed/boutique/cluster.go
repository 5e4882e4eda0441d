package boutique

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// NodesPerZone is how many nodes, of 4 CPUs each, the usual cluster has in a zone.
const NodesPerZone = 4

var zones = []struct{ region, zone string }{{"west", "west-1"}, {"west", "west-2"}, {"east", "east-1"}, {"east", "east-2"}}

// NetworkTopology returns the costs: 20 between the regions west and east, 5
// between west-1 and west-2, and 10 between east-1 and east-2. Every link has
// 10Gi, which is enough for the application.
func NetworkTopology(namespace string) *diktyo.NetworkTopology {
	return &diktyo.NetworkTopology{
		APIVersion: diktyo.NetworkTopologyVersion.String(), Kind: "NetworkTopology",
		Namespace: namespace, Name: diktyo.DefaultTopology,
		Spec: diktyo.NetworkTopologySpec{ConfigmapName: "unused", Weights: []diktyo.Weights{{
			Name: diktyo.DefaultWeights,
			TopologyList: []diktyo.Topology{
				{TopologyKey: corev1.LabelTopologyRegion, OriginList: bothWays("west", "east", 20)},
				{TopologyKey: corev1.LabelTopologyZone, OriginList: append(bothWays("west-1", "west-2", 5), bothWays("east-1", "east-2", 10)...)},
			},
		}}},
	}
}

func bothWays(a, b string, cost int64) []diktyo.Origin {
	to := func(name string) []diktyo.Destination {
		return []diktyo.Destination{{Destination: name, NetworkCost: cost, BandwidthCapacity: resource.MustParse("10Gi")}}
	}
	return []diktyo.Origin{{Origin: a, CostList: to(b)}, {Origin: b, CostList: to(a)}}
}

// Nodes returns ready nodes, named like west-1-node-0, in each of the four zones.
func Nodes(perZone int) []*corev1.Node {
	var nodes []*corev1.Node
	for _, z := range zones {
		for i := range perZone {
			name := fmt.Sprintf("%s-node-%d", z.zone, i)
			size := corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110"),
			}
			nodes = append(nodes, &corev1.Node{
				Name: name, Labels: map[string]string{
					corev1.LabelHostname: name, corev1.LabelTopologyRegion: z.region, corev1.LabelTopologyZone: z.zone,
				},
				Status: corev1.NodeStatus{
					Capacity: size, Allocatable: size,
					Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
				},
			})
		}
	}
	return nodes
}

// CreateNodes creates nodes that no kubelet runs.
func CreateNodes(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node) error {
	for _, node := range nodes {
		if _, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("create node %s: %w", node.Name, err)
		}
	}
	return nil
}
