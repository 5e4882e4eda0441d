package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	bench "github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// evictionThreshold is the part of the reserved memory that a made-up kubelet keeps back without being told.
const evictionThreshold = 100 << 20

// rig is the control plane and the nodes. Both sides use the same Node objects, one side after the other.
type rig struct {
	bench.Cluster
	nodes []*fakenode.Node
}

// start may leave work for close even if it fails.
func (r *rig) start(ctx context.Context) error {
	if err := r.Start(ctx); err != nil {
		return err
	}
	options := fakenode.Options{
		Machine: &hardware,
		// These are the chart's defaults, and the reserved CPUs. The daemon takes the reserved memory from the Node.
		Config:     fmt.Sprintf("{apiVersion: dra.numa/v1alpha1, kind: NodeConfig, protectMemory: true, reserved: {cpus: %q}}", reservedCPUs),
		DaemonArgs: []string{"-v=2"},
		KubeReserved: corev1.ResourceList{
			corev1.ResourceCPU:    cpuQuantity(reservedCPUs.Len()),
			corev1.ResourceMemory: *resource.NewQuantity(numaNodes*reservedGiB<<30-evictionThreshold, resource.BinarySI),
		},
	}
	for range nodeCount {
		n, err := r.NewNode(ctx, options)
		if err != nil {
			return err
		}
		r.nodes = append(r.nodes, n)
	}
	return testbed.Eventually(ctx, r.daemonSetIsScheduled)
}

// daemonSetIsScheduled returns nil once each node has the chart's pod. On the kubelet's side, that pod's requests stand
// for those of any other DaemonSet, such as kube-proxy.
func (r *rig) daemonSetIsScheduled(ctx context.Context) error {
	pods, err := r.Client.CoreV1().Pods(fakenode.Release).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err == nil && len(pods.Items) != nodeCount {
		return fmt.Errorf("%d of the DaemonSet's %d pods are scheduled", len(pods.Items), nodeCount)
	}
	return err
}

// staticNodes returns the nodes with the kubelet's managers, by name.
func (r *rig) staticNodes(ctx context.Context) (map[string]node, error) {
	nodes := map[string]node{}
	for _, n := range r.nodes {
		static, err := newStaticNode(ctx, filepath.Join(r.Dir, n.Name+"-managers"))
		if err != nil {
			return nil, fmt.Errorf("start the managers of %s: %w", n.Name, err)
		}
		nodes[n.Name] = static
	}
	return nodes, nil
}

// startDaemons returns once every daemon is ready and has published its ResourceSlices.
func (r *rig) startDaemons(ctx context.Context) error {
	for _, n := range r.nodes {
		if err := n.StartDaemon(ctx); err != nil {
			return err
		}
	}
	return testbed.Eventually(ctx, func(ctx context.Context) error {
		for _, n := range r.nodes {
			published, err := r.Client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
			if err != nil {
				return err
			}
			if len(published.Items) == 0 {
				return fmt.Errorf("%s has no ResourceSlice", n.Name)
			}
		}
		return nil
	})
}

// driverNodes returns the nodes with the driver, by name.
func (r *rig) driverNodes() map[string]node {
	nodes := map[string]node{}
	for _, n := range r.nodes {
		nodes[n.Name] = driverNode{kubelet: n.Kubelet, pods: map[types.UID]*fakenode.Pod{}}
	}
	return nodes
}

func (r *rig) close() {
	var err error
	for _, n := range r.nodes {
		err = errors.Join(err, n.Close())
	}
	if err := errors.Join(err, r.Close()); err != nil {
		fmt.Fprintln(os.Stderr, "clean up:", err)
	}
}
