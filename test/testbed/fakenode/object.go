package fakenode

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

const (
	// evictionThreshold is the kubelet's default for memory.available.
	evictionThreshold = 100 << 20
	// maxPods is high enough never to be what keeps a pod off a node.
	maxPods = 10_000
)

// createNode registers a node, as its kubelet would.
func (c *Cluster) createNode(ctx context.Context, name string, status corev1.NodeStatus) (*corev1.Node, error) {
	nodes := c.Client.CoreV1().Nodes()
	_, err := nodes.Create(ctx, &corev1.Node{
		Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"},
		Status: status,
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("create node %s: %w", name, err)
	}
	// Admission taints a new node as not ready, and no controller here undoes that.
	return nodes.Patch(ctx, name, types.MergePatchType, []byte(`{"spec": {"taints": null}}`), metav1.PatchOptions{})
}

// UpdateStatus edits the status of the Node object.
func (n *Node) UpdateStatus(ctx context.Context, edit func(*corev1.NodeStatus)) error {
	nodes := n.cluster.Client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := nodes.Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(&object.Status)
		_, err = nodes.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

// Recount gives the Node object the resources that the machine has now, as the
// kubelet does only when it starts.
func (n *Node) Recount(ctx context.Context) error {
	machine, err := machine.Read(n.Paths.Root)
	if err != nil {
		return err
	}
	counted := nodeStatus(machine, n.reserved)
	return n.UpdateStatus(ctx, func(status *corev1.NodeStatus) {
		status.Capacity, status.Allocatable = counted.Capacity, counted.Allocatable
	})
}

func nodeStatus(machine *machine.Machine, reserved corev1.ResourceList) corev1.NodeStatus {
	var memory int64
	for _, numaNode := range machine.NUMANodes {
		memory += numaNode.Memory
	}
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(machine.CPUs.Len()), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(maxPods, resource.DecimalSI),
	}
	for size, bytes := range hugepagePools(machine) {
		capacity[hugepagesResource(size)] = *resource.NewQuantity(bytes, resource.BinarySI)
		memory -= bytes
	}
	allocatable := capacity.DeepCopy()
	allocatable[corev1.ResourceMemory] = *resource.NewQuantity(memory-evictionThreshold, resource.BinarySI)
	for name, amount := range reserved {
		left := allocatable[name]
		left.Sub(amount)
		allocatable[name] = left
	}
	return corev1.NodeStatus{
		Capacity:    capacity,
		Allocatable: allocatable,
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}
}

func hugepagePools(machine *machine.Machine) hugepage.Amounts {
	var pools hugepage.Amounts
	for _, numaNode := range machine.NUMANodes {
		pools = pools.Plus(numaNode.Hugepages)
	}
	return pools
}

func hugepagesResource(size hugepage.Size) corev1.ResourceName {
	return corev1.ResourceName(corev1.ResourceHugePagesPrefix + size.String())
}
