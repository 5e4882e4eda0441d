package explain

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
)

// fixture is a pod that claims 1 CPU, and a cluster with the node worker-1, whose two NUMA nodes offer 3 and 4 CPUs.
type fixture struct {
	pod     snapshot.Pod
	cluster snapshot.Cluster
	claim   *resourceapi.ResourceClaim
	request *resourceapi.ExactDeviceRequest
}

func newFixture(t *testing.T, cfg v1alpha1.NodeConfig) *fixture {
	t.Helper()
	f := &fixture{cluster: snapshot.Cluster{Classes: deviceclass.ForConfigs(cfg)}, claim: claimFor(1)}
	f.request = f.claim.Spec.Devices.Requests[0].Exactly
	f.pod = snapshot.Pod{Pod: &corev1.Pod{}, Claims: []snapshot.PodClaim{{Name: f.claim.Name, Claim: f.claim}}}
	addMachines(t, &f.cluster, 1, synthetic.Spec{Sockets: 2, Cores: 4}, cfg)
	return f
}

func (f *fixture) ask(class string, n int64) {
	f.request.DeviceClassName, f.request.Capacity.Requests = class, cpus(n)
}

func (f *fixture) hold(device string, n int64) {
	claim := allocatedOn("worker-1", n)
	claim.Status.Allocation.Devices.Results[0].Device = device
	f.cluster.Claims = append(f.cluster.Claims, claim)
}

func (f *fixture) alsoClaim(n int64) {
	claim := claimFor(n)
	claim.Name = "other"
	f.pod.Claims = append(f.pod.Claims, snapshot.PodClaim{Name: claim.Name, Claim: claim})
}

// addGPUs gives worker-1 two devices that cannot be shared, of which one is taken.
func (f *fixture) addGPUs() {
	const driver = "gpu.example.com"
	f.cluster.Slices = append(f.cluster.Slices, &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{
		Driver: driver, NodeName: new("worker-1"), Pool: resourceapi.ResourcePool{Name: "worker-1", ResourceSliceCount: 1},
		Devices: []resourceapi.Device{{Name: "gpu0"}, {Name: "gpu1"}},
	}})
	f.cluster.Classes = append(f.cluster.Classes, &resourceapi.DeviceClass{
		Name: driver, Spec: resourceapi.DeviceClassSpec{Selectors: selector(`device.driver == "` + driver + `"`)},
	})
	taken := allocatedOn("worker-1", 0)
	taken.Status.Allocation.Devices.Results[0] = resourceapi.DeviceRequestAllocationResult{Driver: driver, Pool: "worker-1", Device: "gpu0"}
	f.cluster.Claims = append(f.cluster.Claims, taken)
	f.request.DeviceClassName, f.request.Capacity = driver, nil
}

func selector(expression string) []resourceapi.DeviceSelector {
	return []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}}
}

func TestEachMisfitHasItsCauseAndFix(t *testing.T) {
	pooled := v1alpha1.NodeConfig{Pools: []v1alpha1.CPUPool{{Name: "web", CPUsPerNUMANode: 2}}, Reclaimed: true}
	for name, test := range map[string]struct {
		config v1alpha1.NodeConfig
		edit   func(*fixture)
		cause  simulate.Cause
		want   string
	}{
		"a span that no empty node could hold": {
			edit:  func(f *fixture) { f.ask("dra.numa", 4); f.request.Count = 2 },
			cause: simulate.CauseTooLarge, want: "ending pods would not help",
		},
		"a span that others are in the way of": {
			edit:  func(f *fixture) { f.ask("dra.numa", 3); f.request.Count = 2; f.hold("numa0", 1) },
			cause: simulate.CauseNoRoom, want: "end a pod",
		},
		"memory that no node has, and CPUs that are held": {
			edit: func(f *fixture) {
				f.request.Capacity.Requests[v1alpha1.CapacityMemory] = resource.MustParse("1Ti")
				f.hold("numa0", 3)
				f.hold("numa1", 4)
			},
			cause: simulate.CauseTooLarge, want: "needs 1Ti of memory",
		},
		"requests that never fit together": {
			edit: func(f *fixture) {
				f.ask("dra.numa", 4)
				f.claim.Spec.Devices.Requests = append(f.claim.Spec.Devices.Requests, resourceapi.DeviceRequest{Name: "more", Exactly: f.request})
			},
			cause: simulate.CauseTooLarge, want: "each request fits alone",
		},
		"claims that never fit together": {
			edit:  func(f *fixture) { f.ask("dra.numa", 4); f.alsoClaim(4) },
			cause: simulate.CauseTooLarge, want: "db, other each fit alone",
		},
		"claims that would fit together on an empty node": {
			edit:  func(f *fixture) { f.ask("dra.numa", 3); f.alsoClaim(3); f.hold("numa0", 1) },
			cause: simulate.CauseNoRoom, want: "db, other each fit alone",
		},
		"a pool that is too small": {
			config: pooled, edit: func(f *fixture) { f.ask("web.pool.dra.numa", 3) },
			cause: simulate.CauseTooLarge, want: "the pool has no more than 2 on any NUMA node",
		},
		"more than is idle": {
			config: pooled, edit: func(f *fixture) { f.ask("reclaimed.dra.numa", 5) },
			cause: simulate.CauseNoRoom, want: "wait for the load to fall",
		},
		"nothing is idle": {
			edit:  func(f *fixture) { f.ask("reclaimed.dra.numa", 1); f.cluster.Classes = deviceclass.ForConfigs(pooled) },
			cause: simulate.CauseNoDevice, want: "CPUs that have lately been idle",
		},
		"devices that are withdrawn": {
			edit:  func(f *fixture) { f.cluster.Slices[0].Spec.Devices = nil },
			cause: simulate.CauseNoDevice, want: "ChangePending",
		},
		"a pool that lacks a slice": {
			edit:  func(f *fixture) { f.cluster.Slices[0].Spec.Pool.ResourceSliceCount = 2 },
			cause: simulate.CauseNoDevice, want: "only part of its ResourceSlices",
		},
		"a GPU that is taken": {
			edit:  func(f *fixture) { f.addGPUs(); f.request.Count = 2 },
			cause: simulate.CauseNoRoom, want: "other claims have gpu0",
		},
		"a GPU has no spelling of this driver's": {
			edit: func(f *fixture) {
				f.addGPUs()
				f.request.Capacity = &resourceapi.CapacityRequirements{Requests: map[resourceapi.QualifiedName]resource.Quantity{"cpus": resource.MustParse("1")}}
			},
			cause: simulate.CauseNoCapacity, want: "class gpu.example.com has no cpus here\n",
		},
		"admin access to what is taken is not to blame": {
			edit:  func(f *fixture) { f.addGPUs(); f.request.Count, f.request.AdminAccess = 2, new(true); f.alsoClaim(5) },
			cause: simulate.CauseTooLarge, want: "Claim: other",
		},
		"a selector that fails on one node stops the pod on all": {
			edit: func(f *fixture) {
				addNodes(t, &f.cluster, 1, 4)
				delete(f.cluster.Slices[1].Spec.Devices[0].Attributes, v1alpha1.AttributeRole)
				f.request.Selectors = selector(`device.attributes["dra.numa"].role == ""`)
			},
			cause: simulate.CauseRefused, want: "Nodes: worker-2\n",
		},
		"a selector that fails in an alternative": {
			edit: func(f *fixture) {
				f.request.Selectors = selector(`device.attributes["dra.numa"].absent == ""`)
				f.claim.Spec.Devices.Requests[0] = resourceapi.DeviceRequest{Name: "main", FirstAvailable: deviceclass.Options(f.claim.Spec.Devices.Requests[0])}
			},
			cause: simulate.CauseRefused, want: "no such key: absent",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.config)
			test.edit(f)
			report := Pod(t.Context(), f.pod, f.cluster)
			if got := report.Text(false); len(report.Findings) != 1 || report.Findings[0].Cause != string(test.cause) || !strings.Contains(got, test.want) {
				t.Errorf("want %s alone, with %q, in:\n%s", test.cause, test.want, got)
			}
		})
	}
}

// expiringContext is a context whose Err returns nil for the first few calls, and an error from then on.
type expiringContext struct {
	context.Context
	left int
}

func (c *expiringContext) Err() error {
	if c.left--; c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestASearchThatIsCutShortBlamesNothing(t *testing.T) {
	for _, left := range []int{0, 1} {
		f := newFixture(t, v1alpha1.NodeConfig{})
		f.ask("dra.numa", 4)
		f.alsoClaim(4)
		findings := Pod(&expiringContext{context.Background(), left}, f.pod, f.cluster).Findings
		if len(findings) != 1 || findings[0].Cause != causeUnexamined || !slices.Equal(findings[0].Nodes, []string{"worker-1"}) {
			t.Errorf("after %d calls of Err: got %+v", left, findings)
		}
	}
}
