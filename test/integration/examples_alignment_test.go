package integration

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Not parallel, because the example's pod selects no node.
func TestGPUAndNICExampleFollowsItsDevices(t *testing.T) {
	for _, name := range []string{"gpu.example.com", "nic.example.com"} {
		_, err := shared.Client.ResourceV1().DeviceClasses().Create(t.Context(), classOfDriver(name), metav1.CreateOptions{})
		must(t, err)
		t.Cleanup(func() {
			must(t, shared.Client.ResourceV1().DeviceClasses().Delete(context.Background(), name, metav1.DeleteOptions{}))
		})
	}

	const nowhere = -1
	for name, test := range map[string]struct {
		gpus, nics []int64
		numaNode   int
	}{
		"the only GPU decides":                   {gpus: []int64{1}, nics: []int64{0, 1}, numaNode: 1},
		"the only NIC decides":                   {gpus: []int64{0, 1}, nics: []int64{0}, numaNode: 0},
		"a GPU and a NIC apart leave it Pending": {gpus: []int64{0}, nics: []int64{1}, numaNode: nowhere},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t)
			n.addDevices("gpu", test.gpus...)
			n.addDevices("nic", test.nics...)
			n.applyExample(alignedExample)
			if test.numaNode == nowhere {
				eventually(t, func() error {
					status := n.awaitScheduler(alignedExample, corev1.ConditionFalse).Status
					if !strings.Contains(status.Conditions[0].Message, "cannot allocate all claims") {
						return fmt.Errorf("the pod is Pending for another cause: %+v", status.Conditions)
					}
					return nil
				})
				return
			}
			app := n.start(n.admit(n.awaitScheduler(alignedExample, corev1.ConditionTrue)), "app")
			equal(t, "CPUs on the devices' NUMA node", app.FirstCPUs.Intersect(n.cpusOf(test.numaNode)).Len(), 4)
			equal(t, "NUMA nodes", app.FirstMems.String(), strconv.Itoa(test.numaNode))
		})
	}
}
