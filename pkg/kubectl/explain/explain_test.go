package explain

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/pkg/offer/slices"
)

// addNodes adds count nodes named worker-N. Each has one NUMA node with that many cores, of which one is reserved.
func addNodes(t *testing.T, c *snapshot.Cluster, count, cores int) {
	t.Helper()
	addMachines(t, c, count, synthetic.Spec{Cores: cores}, v1alpha1.NodeConfig{})
}

func addMachines(t *testing.T, c *snapshot.Cluster, count int, spec synthetic.Spec, cfg v1alpha1.NodeConfig) {
	t.Helper()
	offer, err := offer.Compute(spec.Machine(), cfg, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	for range count {
		name := fmt.Sprint("worker-", len(c.Nodes)+1)
		c.Nodes = append(c.Nodes, &corev1.Node{Name: name})
		c.Slices = append(c.Slices, slices.List(name, offer).Items...)
	}
}

func cpus(n int64) map[resourceapi.QualifiedName]resource.Quantity {
	return map[resourceapi.QualifiedName]resource.Quantity{v1alpha1.CapacityCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func claimFor(n int64) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{Name: "db"}
	claim.Spec.Devices.Requests = []resourceapi.DeviceRequest{{Name: "main", Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: v1alpha1.DriverName, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: 1,
		Capacity: &resourceapi.CapacityRequirements{Requests: cpus(n)},
	}}}
	return claim
}

func allocatedOn(node string, n int64) *resourceapi.ResourceClaim {
	claim := claimFor(n)
	result := resourceapi.DeviceRequestAllocationResult{Driver: v1alpha1.DriverName, Pool: node, Device: "numa0", ConsumedCapacity: cpus(n)}
	result.ShareID = new(claim.UID)
	claim.Status.Allocation = &resourceapi.AllocationResult{
		Devices: resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{result}},
		NodeSelector: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}},
	}
	return claim
}

// In each case the pod claims 12 CPUs, worker-1 offers 4, and worker-2 offers 8.
func TestPod(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*testing.T, *snapshot.Pod, *snapshot.Cluster)
		want string
	}{
		"the nearest miss is named": {
			func(*testing.T, *snapshot.Pod, *snapshot.Cluster) {},
			"TooLarge: needs 12 CPUs on one NUMA node; the most free is 8, on worker-2",
		},
		"a thousand nodes make one finding": {
			func(t *testing.T, _ *snapshot.Pod, c *snapshot.Cluster) { addNodes(t, c, 998, 7) },
			"worker-5 and 995 more",
		},
		"a claim that a busy node could hold is not too large": {
			func(t *testing.T, _ *snapshot.Pod, c *snapshot.Cluster) {
				addNodes(t, c, 1, 17)
				c.Claims = append(c.Claims, allocatedOn("worker-3", 15))
			},
			"NoRoom: needs 12 CPUs on one NUMA node; the most free is 8, on worker-2",
		},
		"a cordoned node does not count": {
			func(_ *testing.T, _ *snapshot.Pod, c *snapshot.Cluster) { c.Nodes[1].Spec.Unschedulable = true },
			"the most free is 4, on worker-1",
		},
		"a node selector can leave no node": {
			func(_ *testing.T, p *snapshot.Pod, _ *snapshot.Cluster) {
				p.Spec.NodeSelector = map[string]string{"a": "b"}
			},
			"NoNode: no node is open",
		},
		"an allocated claim ties the pod to its node": {
			func(_ *testing.T, p *snapshot.Pod, c *snapshot.Cluster) {
				p.Claims[0].Claim, c.Nodes[0].Spec.Unschedulable = allocatedOn("worker-1", 2), true
			},
			"already allocated on worker-1",
		},
		"a fit is in doubt if claims are hidden": {
			func(t *testing.T, _ *snapshot.Pod, c *snapshot.Cluster) { addNodes(t, c, 1, 17); c.Partial = true },
			"unless claims that you cannot see",
		},
		"a refused claim is quoted, as text": {
			func(_ *testing.T, p *snapshot.Pod, _ *snapshot.Cluster) {
				p.Claims[0] = snapshot.PodClaim{Template: "db"}
				p.Warnings = []*corev1.Event{{Reason: "FailedResourceClaimCreation", Message: "exceeded quota\x1b[2J"}}
			},
			`from the template db yet: exceeded quota\x1b[2J`,
		},
		"a pod that skipped the scheduler has no allocation": {
			func(_ *testing.T, p *snapshot.Pod, _ *snapshot.Cluster) { p.Spec.NodeName = "worker-1" },
			"NotAllocated: ",
		},
		"a labelled pod without a claim was not converted": {
			func(_ *testing.T, p *snapshot.Pod, _ *snapshot.Cluster) {
				p.Spec.NodeName, p.Claims, p.Labels = "worker-1", nil, map[string]string{v1alpha1.LabelAlign: "true"}
			},
			"was not converted",
		},
		"a failed pod has the kubelet's reason": {
			func(_ *testing.T, p *snapshot.Pod, _ *snapshot.Cluster) {
				p.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "OutOfcpu", Message: "no room"}
			},
			"OutOfcpu: no room",
		},
		"a pod that runs does not wait for a claim that is gone": {
			func(_ *testing.T, p *snapshot.Pod, _ *snapshot.Cluster) {
				p.Spec.NodeName, p.Status.Phase, p.Claims[0].Claim = "worker-1", corev1.PodRunning, nil
			},
			"is placed on worker-1.\n\nMissingClaim: ",
		},
		"another driver's claim ties the pod to its node too": {
			func(_ *testing.T, p *snapshot.Pod, c *snapshot.Cluster) {
				p.Claims[0].Claim, c.Nodes[0].Spec.Unschedulable = allocatedOn("worker-1", 2), true
				p.Claims[0].Claim.Status.Allocation.Devices.Results[0].Driver = "gpu.example.com"
			},
			"already allocated elsewhere",
		},
		"a finished pod holds nothing": {
			func(_ *testing.T, p *snapshot.Pod, _ *snapshot.Cluster) { p.Status.Phase = corev1.PodSucceeded },
			"has finished",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := snapshot.Cluster{Classes: deviceclass.ForConfigs()}
			addNodes(t, &cluster, 1, 5)
			addNodes(t, &cluster, 1, 9)
			pod := snapshot.Pod{Pod: &corev1.Pod{}, Claims: []snapshot.PodClaim{{Name: "db", Claim: claimFor(12)}}}
			test.edit(t, &pod, &cluster)
			report := Pod(t.Context(), pod, cluster)
			if got := report.Text(false); !strings.Contains(got, test.want) {
				t.Errorf("want %q in:\n%s", test.want, got)
			}
		})
	}
}
