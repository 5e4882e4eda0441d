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

// costAgainstDefault returns the cost of steered rollouts over that of the same
// rollouts left to the scheduler.
func (a application) costAgainstDefault(ctx context.Context, client kubernetes.Interface, seeds uint64) (float64, error) {
	var steeredSum, aloneSum int64
	for seed := uint64(1); seed <= seeds; seed++ {
		alone, err := rollOut(ctx, client, seed, false)
		if err != nil {
			return 0, fmt.Errorf("seed %d, the scheduler alone: %w", seed, err)
		}
		steered, err := rollOut(ctx, client, seed, true)
		if err != nil {
			return 0, fmt.Errorf("seed %d, steered: %w", seed, err)
		}
		aloneCost, steeredCost := a.cost(alone), a.cost(steered)
		fmt.Printf("seed %d: cost %d steered, with pods in %v; %d by the scheduler alone\n", seed, steeredCost, steered.zones(), aloneCost)
		aloneSum, steeredSum = aloneSum+aloneCost, steeredSum+steeredCost
	}
	return float64(steeredSum) / float64(aloneSum), nil
}

// rollOut creates the nodes and the Deployments in the seed's order, and returns
// where the pods are once all are bound. It leaves the cluster empty again.
func rollOut(ctx context.Context, client kubernetes.Interface, seed uint64, steered bool) (layout, error) {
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
		if !steered {
			delete(deployment.Spec.Template.Labels, v1alpha1.LabelAppGroup)
		}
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
