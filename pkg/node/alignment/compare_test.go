package alignment

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

const (
	// The claims "left" and "right" hold something of NUMA nodes 0 and 1. "gpu" has a request for each device of otherSlices.
	someClaims = `
left: {metadata: {name: left}, status: {allocation: {devices: {results: [{request: r, driver: dra.numa, pool: p, device: numa0}]}}}}
right: {metadata: {name: right}, status: {allocation: {devices: {results: [{request: r, driver: dra.numa, pool: p, device: numa1}]}}}}
gpu: &gpu
  status:
    allocation:
      devices:
        results:
        - {request: one/big, driver: gpu.io, pool: p, device: one}
        - {request: list, driver: gpu.io, pool: p, device: list}
        - {request: hbm, driver: gpu.io, pool: p, device: hbm}
        - {request: unknown, driver: gpu.io, pool: p, device: unknown}
        - {request: nic, driver: dra.net, pool: p, device: one}
/extended: *gpu`
	otherSlices = `
- spec:
    driver: gpu.io
    pool: {name: p}
    devices:
    - {name: one, attributes: {resource.kubernetes.io/numaNode: {int: 1}}}
    - {name: list, attributes: {resource.kubernetes.io/numaNode: {ints: [1, 0]}}}
    - {name: hbm, attributes: {resource.kubernetes.io/numaNode: {int: 2}}}
    - {name: unknown, attributes: {resource.kubernetes.io/numaNode: {int: -1}}}
- spec: {driver: dra.net, pool: {name: p}, devices: [{name: one, attributes: {numaNode: {int: 1}}}]}`
)

func TestMisaligned(t *testing.T) {
	machine := synthetic.Spec{Sockets: 2, Cores: 4, MemoryOnlyNodes: 1}.Machine()
	offered, err := offer.Compute(machine, v1alpha1.NodeConfig{}, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name string
		// containers has each container's claims, as "claim" or "claim/request". The second has a plugin's device on NUMA node 1.
		containers []string
		status     string
		want       string
	}{
		{name: "another NUMA node", containers: []string{"left gpu/one"}, want: ": gpu.io/one is on NUMA node 1, not 0;"},
		{name: "a driver's own domain left out", containers: []string{"left gpu/nic"}, want: ": dra.net/one is on"},
		{name: "one of the container's NUMA nodes", containers: []string{"left right gpu"}},
		{name: "a list, a NUMA node without CPUs, and none", containers: []string{"left gpu/list gpu/hbm gpu/unknown"}},
		{name: "another container's claim does not help", containers: []string{"left gpu/one", "right"}, want: ": gpu.io/one is on"},
		{name: "another container's fault is not this claim's", containers: []string{"left", "right gpu/hbm"}},
		{name: "a container without a claim goes by the pod", containers: []string{"left", ""}, want: `: a.io/vf "vf0" is on NUMA node 1, not 0;`},
		{name: "an extended resource from a DRA driver", containers: []string{"left"}, want: ": gpu.io/one is on",
			status: "extendedResourceClaimStatus: {requestMappings: [{containerName: a, requestName: one}]}"},
	} {
		f := facts{
			pod: &corev1.Pod{Status: decode[corev1.PodStatus](t, test.status)}, placer: placement.NewPlacer(machine, offered),
			claims: decode[map[string]*resourceapi.ResourceClaim](t, someClaims), slices: decode[[]resourceapi.ResourceSlice](t, otherSlices),
			assigned: map[podresources.Assignment]mask.Set{{Container: "b", Resource: "a.io/vf", ID: "vf0"}: mask.Of(1)},
		}
		for i, claims := range test.containers {
			c := corev1.Container{Name: string(rune('a' + i))}
			for word := range strings.FieldsSeq(claims) {
				name, request, _ := strings.Cut(word, "/")
				c.Resources.Claims = append(c.Resources.Claims, corev1.ResourceClaim{Name: name, Request: request})
			}
			f.pod.Spec.Containers = append(f.pod.Spec.Containers, c)
		}
		if got := f.misaligned("left"); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
