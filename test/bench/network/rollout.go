package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/boutique"
)

// timeout bounds each wait for the cluster.
const timeout = 3 * time.Minute

// side is one way to place the application.
type side struct {
	name string
	// adapt changes the template of a Deployment whose pods are in the AppGroup.
	adapt func(*corev1.PodTemplateSpec)
}

var (
	steered        = side{"steered", func(*corev1.PodTemplateSpec) {}}
	schedulerAlone = side{"the scheduler alone", leaveGroup}
	regionAffinity = side{"affinity to one region", keepInOneRegion}
)

func leaveGroup(pod *corev1.PodTemplateSpec) { delete(pod.Labels, v1alpha1.LabelAppGroup) }

// keepInOneRegion replaces the AppGroup with a required affinity to the application's other pods. The first pod
// matches its own term, so the scheduler lets it start in any region.
func keepInOneRegion(pod *corev1.PodTemplateSpec) {
	leaveGroup(pod)
	const partOf = "app.kubernetes.io/part-of"
	pod.Labels[partOf] = boutique.GroupName
	pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{partOf: boutique.GroupName}},
			TopologyKey:   corev1.LabelTopologyRegion,
		}},
	}}
}

// costs returns the costs of each side's rollouts, by the side's name.
func (a application) costs(ctx context.Context, client kubernetes.Interface, seeds uint64, sides ...side) (map[string]costs, error) {
	all := map[string]costs{}
	for _, s := range sides {
		all[s.name] = costs{}
	}
	for seed := uint64(1); seed <= seeds; seed++ {
		for _, s := range sides {
			places, err := rollOut(ctx, client, seed, s)
			if err != nil {
				return nil, fmt.Errorf("seed %d, %s: %w", seed, s.name, err)
			}
			cost := a.cost(places)
			fmt.Printf("seed %d, %s: cost %d, with pods in %v\n", seed, s.name, cost, places.zones())
			all[s.name].add(places.regions(), cost)
		}
	}
	return all, nil
}

// rollOut creates the nodes and the Deployments in the seed's order, and returns
// where the pods are once all are bound. It leaves the cluster empty again.
func rollOut(ctx context.Context, client kubernetes.Interface, seed uint64, s side) (layout, error) {
	random, nodes := rand.New(rand.NewPCG(seed, 0)), boutique.Nodes(boutique.NodesPerZone)
	random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	// The first pod picks the region. For it all nodes tie, and the scheduler takes the
	// first of its list, which it rebuilds only when the nodes' names change.
	for _, node := range nodes {
		node.Name += fmt.Sprint("-seed-", seed)
		node.Labels[corev1.LabelHostname] = node.Name
	}
	if err := boutique.CreateNodes(ctx, client, nodes); err != nil {
		return nil, err
	}
	deployments := client.AppsV1().Deployments(namespace)
	replicas := 0
	for _, i := range random.Perm(len(boutique.Services)) {
		deployment := boutique.Services[i].Deployment(namespace)
		s.adapt(&deployment.Spec.Template)
		if _, err := deployments.Create(ctx, deployment, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
		replicas += int(*deployment.Spec.Replicas)
	}
	pods, err := awaitBound(ctx, client, replicas)
	if err != nil {
		return nil, err
	}
	if err := deployments.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return nil, err
	}
	if _, err := awaitBound(ctx, client, 0); err != nil {
		return nil, err
	}
	return newLayout(nodes, pods), client.CoreV1().Nodes().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}

// awaitBound waits until there are count pods, all of them bound.
func awaitBound(ctx context.Context, client kubernetes.Interface, count int) (pods []corev1.Pod, err error) {
	err = poll(ctx, func(ctx context.Context) (bool, error) {
		list, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		pods = list.Items
		return len(pods) == count && !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == "" }), nil
	})
	if err != nil {
		return nil, fmt.Errorf("wait for %d pods, all bound, of which %d exist: %w", count, len(pods), err)
	}
	return pods, nil
}

func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, timeout, true, done)
}
