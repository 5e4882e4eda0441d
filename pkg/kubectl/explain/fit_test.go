package explain

import (
	"context"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/publish"
	"github.com/dranuma/dranuma/pkg/simulate"
	"github.com/dranuma/dranuma/pkg/snapshot"
	"github.com/dranuma/dranuma/pkg/topology/synthetic"
)

// scene is a pod that claims 1 CPU, and worker-1, whose two NUMA nodes offer 3 and 4.
type scene struct {
	pod     snapshot.Pod
	cluster snapshot.Cluster
	claim   *resourceapi.ResourceClaim
	request *resourceapi.ExactDeviceRequest
}

func newScene(t *testing.T, cfg v1alpha1.NodeConfig) *scene {
	t.Helper()
	s := &scene{cluster: snapshot.Cluster{Classes: publish.Classes(cfg)}, claim: claimFor(1)}
	s.request = s.claim.Spec.Devices.Requests[0].Exactly
	s.pod = snapshot.Pod{Pod: &corev1.Pod{}, Claims: []snapshot.PodClaim{{Name: s.claim.Name, Claim: s.claim}}}
	addMachines(t, &s.cluster, 1, synthetic.Spec{Sockets: 2, Cores: 4}, cfg)
	return s
}

func (s *scene) ask(class string, n int64) {
	s.request.DeviceClassName, s.request.Capacity.Requests = class, cpus(n)
}

func (s *scene) hold(device string, n int64) {
	claim := allocatedOn("worker-1", n)
	claim.Status.Allocation.Devices.Results[0].Device = device
	s.cluster.Claims = append(s.cluster.Claims, claim)
}

func (s *scene) alsoClaim(n int64) {
	claim := claimFor(n)
	claim.Name = "other"
	s.pod.Claims = append(s.pod.Claims, snapshot.PodClaim{Name: claim.Name, Claim: claim})
}

// addGPUs gives worker-1 two devices that cannot be shared, of which one is taken.
func (s *scene) addGPUs() {
	const driver = "gpu.example.com"
	s.cluster.Slices = append(s.cluster.Slices, &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{
		Driver: driver, NodeName: new("worker-1"), Pool: resourceapi.ResourcePool{Name: "worker-1", ResourceSliceCount: 1},
		Devices: []resourceapi.Device{{Name: "gpu0"}, {Name: "gpu1"}},
	}})
	s.cluster.Classes = append(s.cluster.Classes, &resourceapi.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: driver}, Spec: resourceapi.DeviceClassSpec{Selectors: selector(`device.driver == "` + driver + `"`)},
	})
	holder := allocatedOn("worker-1", 0)
	holder.Status.Allocation.Devices.Results[0] = resourceapi.DeviceRequestAllocationResult{Driver: driver, Pool: "worker-1", Device: "gpu0"}
	s.cluster.Claims = append(s.cluster.Claims, holder)
	s.request.DeviceClassName, s.request.Capacity = driver, nil
}

func selector(expression string) []resourceapi.DeviceSelector {
	return []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}}
}

func TestEachMisfitHasItsCauseAndFix(t *testing.T) {
	pooled := v1alpha1.NodeConfig{Pools: []v1alpha1.CPUPool{{Name: "web", CPUsPerNUMANode: 2}}, Reclaimed: true}
	for name, test := range map[string]struct {
		config v1alpha1.NodeConfig
		edit   func(*scene)
		cause  simulate.Cause
		want   string
	}{
		"a span that no empty node could hold": {
			edit:  func(s *scene) { s.ask("dra.numa", 4); s.request.Count = 2 },
			cause: simulate.CauseTooLarge, want: "ending pods would not help",
		},
		"a span that others are in the way of": {
			edit:  func(s *scene) { s.ask("dra.numa", 3); s.request.Count = 2; s.hold("numa0", 1) },
			cause: simulate.CauseNoRoom, want: "end a pod",
		},
		"memory that no node has, and CPUs that are held": {
			edit: func(s *scene) {
				s.request.Capacity.Requests[v1alpha1.CapacityMemory] = resource.MustParse("1Ti")
				s.hold("numa0", 3)
				s.hold("numa1", 4)
			},
			cause: simulate.CauseTooLarge, want: "needs 1Ti of memory",
		},
		"requests that never fit together": {
			edit: func(s *scene) {
				s.ask("dra.numa", 4)
				s.claim.Spec.Devices.Requests = append(s.claim.Spec.Devices.Requests, resourceapi.DeviceRequest{Name: "more", Exactly: s.request})
			},
			cause: simulate.CauseTooLarge, want: "each request fits alone",
		},
		"claims that never fit together": {
			edit:  func(s *scene) { s.ask("dra.numa", 4); s.alsoClaim(4) },
			cause: simulate.CauseTooLarge, want: "db, other each fit alone",
		},
		"claims that would fit together on an empty node": {
			edit:  func(s *scene) { s.ask("dra.numa", 3); s.alsoClaim(3); s.hold("numa0", 1) },
			cause: simulate.CauseNoRoom, want: "db, other each fit alone",
		},
		"a pool that is too small": {
			config: pooled, edit: func(s *scene) { s.ask("web.pool.dra.numa", 3) },
			cause: simulate.CauseTooLarge, want: "the pool has no more than 2 on any NUMA node",
		},
		"more than is idle": {
			config: pooled, edit: func(s *scene) { s.ask("reclaimed.dra.numa", 5) },
			cause: simulate.CauseNoRoom, want: "wait for the load to fall",
		},
		"nothing is idle": {
			edit:  func(s *scene) { s.ask("reclaimed.dra.numa", 1); s.cluster.Classes = publish.Classes(pooled) },
			cause: simulate.CauseNoDevice, want: "CPUs that have lately been idle",
		},
		"devices that are withdrawn": {
			edit:  func(s *scene) { s.cluster.Slices[0].Spec.Devices = nil },
			cause: simulate.CauseNoDevice, want: "ChangePending",
		},
		"a pool that lacks a slice": {
			edit:  func(s *scene) { s.cluster.Slices[0].Spec.Pool.ResourceSliceCount = 2 },
			cause: simulate.CauseNoDevice, want: "only part of its ResourceSlices",
		},
		"a GPU that is taken": {
			edit:  func(s *scene) { s.addGPUs(); s.request.Count = 2 },
			cause: simulate.CauseNoRoom, want: "other claims have gpu0",
		},
		"a GPU has no spelling of this driver's": {
			edit: func(s *scene) {
				s.addGPUs()
				s.request.Capacity = &resourceapi.CapacityRequirements{Requests: map[resourceapi.QualifiedName]resource.Quantity{"cpus": resource.MustParse("1")}}
			},
			cause: simulate.CauseNoCapacity, want: "class gpu.example.com has no cpus here\n",
		},
		"admin access to what is taken is not to blame": {
			edit:  func(s *scene) { s.addGPUs(); s.request.Count, s.request.AdminAccess = 2, new(true); s.alsoClaim(5) },
			cause: simulate.CauseTooLarge, want: "Claim: other",
		},
		"a selector that fails on one node stops the pod on all": {
			edit: func(s *scene) {
				addNodes(t, &s.cluster, 1, 4)
				delete(s.cluster.Slices[1].Spec.Devices[0].Attributes, v1alpha1.AttributeRole)
				s.request.Selectors = selector(`device.attributes["dra.numa"].role == ""`)
			},
			cause: simulate.CauseRefused, want: "Nodes: worker-2\n",
		},
		"a selector that fails in an alternative": {
			edit: func(s *scene) {
				s.request.Selectors = selector(`device.attributes["dra.numa"].absent == ""`)
				s.claim.Spec.Devices.Requests[0] = resourceapi.DeviceRequest{Name: "main", FirstAvailable: simulate.Alternatives(s.claim.Spec.Devices.Requests[0])}
			},
			cause: simulate.CauseRefused, want: "no such key: absent",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, test.config)
			test.edit(s)
			report := Pod(t.Context(), s.pod, s.cluster)
			if got := report.Text(false); len(report.Findings) != 1 || report.Findings[0].Cause != string(test.cause) || !strings.Contains(got, test.want) {
				t.Errorf("want %s alone, with %q, in:\n%s", test.cause, test.want, got)
			}
		})
	}
}

// fuse is a context that ends once it has been asked so many times.
type fuse struct {
	context.Context
	left int
}

func (f *fuse) Err() error {
	if f.left--; f.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestASearchThatIsCutShortBlamesNothing(t *testing.T) {
	for _, left := range []int{0, 1} {
		s := newScene(t, v1alpha1.NodeConfig{})
		s.ask("dra.numa", 4)
		s.alsoClaim(4)
		findings := Pod(&fuse{context.Background(), left}, s.pod, s.cluster).Findings
		if len(findings) != 1 || findings[0].Cause != causeUnexamined || !slices.Equal(findings[0].Nodes, []string{"worker-1"}) {
			t.Errorf("after %d looks at the time: got %+v", left, findings)
		}
	}
}
