package main

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	bench "github.com/dranuma/dranuma/test/bench/workload"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// driverNode is a node with the real daemon and hook.
type driverNode struct {
	kubelet *fakenode.Kubelet
	pods    map[types.UID]*fakenode.Pod
}

// start counts any failure of the prepare, the NRI plugin or the hook as a refusal, although a kubelet would try again.
func (n driverNode) start(ctx context.Context, object *corev1.Pod) (pinning, error) {
	pod, err := n.kubelet.Admit(ctx, object)
	if err != nil {
		return pinning{}, &refusalError{reason: "PrepareFailed", message: err.Error()}
	}
	container, err := pod.Start(ctx, bench.App)
	if err != nil {
		return pinning{}, cmp.Or[error](pod.Terminate(ctx), &refusalError{reason: "StartFailed", message: err.Error()})
	}
	n.pods[object.UID] = pod
	return pinning{cpus: container.FirstCPUs, mems: container.FirstMems}, nil
}

func (n driverNode) stop(ctx context.Context, object *corev1.Pod) error {
	pod := n.pods[object.UID]
	delete(n.pods, object.UID)
	return pod.Terminate(ctx)
}
