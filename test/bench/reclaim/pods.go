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

// hold starts an idle pod that holds all of NUMA node 1.
func (n node) hold(ctx context.Context) error {
	_, err := n.start(ctx, "holder", workload.Ordinary(nil), request(v1alpha1.DriverName, 1, "8"))
	return err
}

// startLoops starts a pod that claims one CPU of class and requests cpu. Either may be empty.
func (n node) startLoops(ctx context.Context, name, class, cpu string) (l loops, err error) {
	pod := workload.Ordinary(nil)
	pod.Spec.Containers[0].Command = []string{"sh", "-c", loopScript}
	if cpu != "" {
		pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	}
	if pod, err = n.start(ctx, name, pod, request(class, 0, "1")); err != nil {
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

// request asks for CPUs of one NUMA node. It names the NUMA node because a node goes on offering reclaimed time for up
// to a minute after a claim has taken those CPUs.
func request(class string, numaNode int, cpus string) *resourceapi.ExactDeviceRequest {
	onNUMANode := fmt.Sprint(`device.attributes["resource.kubernetes.io"].numaNode == `, numaNode)
	return &resourceapi.ExactDeviceRequest{
		DeviceClassName: class,
		Selectors:       []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: onNUMANode}}},
		Capacity: &resourceapi.CapacityRequirements{
			Requests: map[resourceapi.QualifiedName]resource.Quantity{v1alpha1.CapacityCPU: resource.MustParse(cpus)},
		},
	}
}

// start returns a pod once it is ready. The pod has a claim if the request names a class.
func (n node) start(ctx context.Context, name string, pod *corev1.Pod, wanted *resourceapi.ExactDeviceRequest) (*corev1.Pod, error) {
	pod.ObjectMeta = metav1.ObjectMeta{Name: name}
	if wanted.DeviceClassName != "" {
		claim := &resourceapi.ResourceClaim{ObjectMeta: pod.ObjectMeta}
		claim.Spec.Devices.Requests = []resourceapi.DeviceRequest{{Name: "cpu", Exactly: wanted}}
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
