package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const claimsPerNode = 20

// node is a node whose daemon has claimsPerNode prepared claims, each of its own pod.
type node struct {
	*fakenode.Node
	api *fakenode.APILog
	// args are added to the daemon's flags.
	args []string
	// neverStarts keeps the pods' containers from starting, as a missing image would.
	neverStarts bool
}

// start may leave work for close even if it fails. The kubelet has reservedSystemCPUs, so that the daemon has a reason
// to ask it.
func (n *node) start(ctx context.Context, cluster *fakenode.Cluster) (err error) {
	n.Node, err = cluster.NewNode(ctx, fakenode.Options{
		Machine:      &synthetic.Spec{Sockets: 2, Cores: 32, Threads: 2, CoresPerL3: 8, Memory: 256 << 30},
		KubeReserved: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")},
		DaemonArgs:   n.args,
	})
	if err != nil {
		return err
	}
	if n.api, err = n.LogAPI(ctx); err != nil {
		return err
	}
	if err := errors.Join(n.ServeConfigz(ctx, "0,64"), n.ServePodResources(ctx, nil), n.StartDaemon(ctx)); err != nil {
		return err
	}
	return testbed.Step(fmt.Sprintf("Preparing %d claims on %s", claimsPerNode, n.Name), func() error {
		return n.fill(ctx, cluster.Client)
	})
}

func (n *node) fill(ctx context.Context, client kubernetes.Interface) error {
	pods, wanted := client.CoreV1().Pods(workload.Namespace), workload.Holder(workload.Size(2))
	wanted.Spec.NodeSelector = map[string]string{corev1.LabelHostname: n.Name}
	for range claimsPerNode {
		if _, err := pods.Create(ctx, wanted, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	var bound *corev1.PodList
	err := testbed.Eventually(ctx, func(ctx context.Context) (err error) {
		bound, err = pods.List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
		if err == nil && len(bound.Items) < claimsPerNode {
			return fmt.Errorf("only %d pods are scheduled", len(bound.Items))
		}
		return err
	})
	for i := 0; err == nil && i < claimsPerNode; i++ {
		err = n.run(ctx, &bound.Items[i])
	}
	return err
}

func (n *node) run(ctx context.Context, object *corev1.Pod) error {
	pod, err := n.Kubelet.Admit(ctx, object)
	if err != nil {
		return err
	}
	if !n.neverStarts {
		if _, err := pod.Start(ctx, workload.App); err != nil {
			return err
		}
	}
	return pod.ReportStatus(ctx)
}

func (n *node) close() error {
	if n.Node == nil {
		return nil
	}
	return n.Close()
}
