package main

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/bench/workload"
)

type node struct{ workload.Node }

// loops is a container with one busy loop for each unheld CPU. They run only during
// a turn, and are stopped otherwise.
type loops struct {
	name, cgroup string
	// cpus are those that it started with.
	cpus mask.Set
}

// Each loop stops itself at once. The shell prints its CPUs when all have been started.
// The kubelet turns each $$ in a command into $.
var loopScript = fmt.Sprintf(`for i in $(seq %d); do sh -c 'kill -STOP $$$$; while :; do :; done' & done
grep Cpus_allowed_list /proc/self/status; trap exit TERM; wait`, unheld)

// hold starts an idle pod with these amounts of exclusive CPUs.
func (n node) hold(ctx context.Context, amounts ...string) error {
	_, err := n.start(ctx, "holder", workload.Ordinary(nil), v1alpha1.DriverName, amounts...)
	return err
}

// startLoops starts a pod that claims one CPU of class and requests cpu. Either may be empty.
func (n node) startLoops(ctx context.Context, name, class, cpu string) (l loops, err error) {
	pod := workload.Ordinary(nil)
	pod.Spec.Containers[0].Command = []string{"sh", "-c", loopScript}
	if cpu != "" {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	}
	if pod, err = n.start(ctx, name, pod, class, "1"); err != nil {
		return loops{}, err
	}
	if l.cpus, err = n.StartingCPUs(ctx, pod, workload.App); err != nil {
		return loops{}, err
	}
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	dir, err := n.Guest.Run(ctx, fmt.Sprintf("find /sys/fs/cgroup/kubepods* -type d -name '*%s*' | grep .", id))
	l.name, l.cgroup = name, strings.TrimSpace(dir)
	return l, err
}

// start returns a pod once it is ready. Given a class, it has a claim with one request
// for each amount of CPU.
func (n node) start(ctx context.Context, name string, pod *corev1.Pod, class string, amounts ...string) (*corev1.Pod, error) {
	pod.ObjectMeta = metav1.ObjectMeta{Name: name}
	if class != "" {
		claim := &resourceapi.ResourceClaim{ObjectMeta: pod.ObjectMeta}
		for i, amount := range amounts {
			claim.Spec.Devices.Requests = append(claim.Spec.Devices.Requests, resourceapi.DeviceRequest{
				Name: fmt.Sprint("cpu", i),
				Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: class, Capacity: &resourceapi.CapacityRequirements{
					Requests: map[resourceapi.QualifiedName]resource.Quantity{v1alpha1.CapacityCPU: resource.MustParse(amount)},
				}},
			})
		}
		if _, err := n.Client.ResourceV1().ResourceClaims(workload.Namespace).Create(ctx, claim, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: workload.Claim, ResourceClaimName: &name}}
		pod.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: workload.Claim}}
	}
	if _, err := n.Client.CoreV1().Pods(workload.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	return n.AwaitPod(ctx, workload.Namespace, name)
}
