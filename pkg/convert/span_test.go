package convert_test

import (
	"fmt"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/placement"
)

// With its request for memory last, this claim made the allocator try 12^6 choices of caches on the first NUMA node.
func TestCachesAreNotSearchedOnANUMANodeWithoutMemory(t *testing.T) {
	machine := synthetic.Spec{Sockets: 2, Cores: 96, Threads: 2, CoresPerL3: 8}.Machine()
	config := v1alpha1.NodeConfig{L3Devices: true}
	config.Reserved.MemoryPerNUMANode = map[int]resource.Quantity{0: resource.MustParse("3584Mi")}
	offered, err := offer.Compute(machine, config, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	const budget = "resources: {requests: {cpu: 12, memory: 1Gi}, limits: {cpu: 12, memory: 1Gi}}, containers: ["
	spec := budget
	for i := range 6 {
		spec += fmt.Sprintf("{name: c%d, resources: {limits: {cpu: 2}}},", i)
	}
	template := convert.MustConvert(t, convert.PodOf(t, spec+"]", v1alpha1.AnnotationClass, "l3.dra.numa"), convert.Options{}).Template
	input := simulate.Input{Config: config, Demands: demandOf(template)}
	result, err := simulate.Run(t.Context(), placement.NewPlacer(machine, offered), input)
	if err != nil || !result.Claims[0].Fits || result.Claims[0].Placements[0].Device != "numa1" {
		t.Errorf("got %+v and the error %v", result, err)
	}
}

func TestSpanningThroughTheAllocator(t *testing.T) {
	budget := func(cpus int, more string) string {
		return fmt.Sprintf("resources: {requests: {cpu: %d, %s}, limits: {cpu: %[1]d, %[2]s}}, ", cpus, more)
	}
	// The first NUMA node offers 6 CPUs, and the other three 8.
	machine, err := synthetic.Parse("sockets=4,cores=4,threads=2,memory=32Gi,hugepages2Mi=1Gi")
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name, spec, nodes string
		config            v1alpha1.NodeConfig
		// want has the CPUs, MiB of memory and MiB of hugepages from each device.
		want string
	}{
		{name: "one node by default", spec: convert.Containers("", "a:4 b:3"), nodes: "1", want: "numa1 7 2048 0"},
		{name: "too large for one", spec: convert.Containers("", "a:9"), nodes: "1"},
		{name: "a small pod need not span", spec: convert.Containers("", "a:3"), nodes: "2", want: "numa0 3 1024 0"},
		{name: "odd amounts stay exact", spec: budget(11, "memory: 1025Mi, hugepages-2Mi: 6Mi") + convert.Containers("", "a"), nodes: "2", want: "numa0 6 513 4, numa1 5 512 2"},
		{name: "thirds", spec: budget(20, "memory: 1Gi") + convert.Containers("", "a:13 b"), nodes: "3", want: "numa0 6 341 0, numa1 7 342 0, numa2 7 341 0"},
		{name: "too large for three", spec: convert.Containers("", "a:25"), nodes: "3"},
		{name: "memory alone spans", spec: budget(1, "memory: 10Gi") + convert.Containers("", "a"), nodes: "2", want: "numa0 1 5120 0, numa1 0 5120 0"},
		{name: "whole cores are not cut", spec: convert.Containers("", "a:10"), nodes: "2", config: v1alpha1.NodeConfig{WholeCores: true}, want: "numa0 6 512 0, numa1 4 512 0"},
	} {
		t.Run(test.name, func(t *testing.T) {
			offer, err := offer.Compute(machine.Machine(), test.config, offer.Kubelet{})
			if err != nil {
				t.Fatal(err)
			}
			template := convert.MustConvert(t, convert.PodOf(t, test.spec, v1alpha1.AnnotationMaxNUMANodes, test.nodes), convert.Options{}).Template
			result, err := simulate.Run(t.Context(), placement.NewPlacer(machine.Machine(), offer), simulate.Input{Demands: demandOf(template)})
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, device := range offer.Devices {
				var cpus, memory, hugepages int64
				for _, p := range result.Claims[0].Placements {
					if p.Device == device.Name {
						cpus, memory, hugepages = cpus+int64(p.CPUs.Len()), memory+p.Memory>>20, hugepages+p.Hugepages[2<<20]>>20
					}
				}
				if cpus+memory > 0 {
					got = append(got, fmt.Sprint(device.Name, " ", cpus, memory, hugepages))
				}
			}
			if got := strings.Join(got, ", "); got != test.want {
				t.Errorf("got %q, want %q; %s", got, test.want, result.Claims[0].Reason)
			}
		})
	}
}

func demandOf(template *resourceapi.ResourceClaimTemplate) []simulate.Demand {
	return []simulate.Demand{{Replicas: 1, Claims: []simulate.Claim{{ResourceClaim: &resourceapi.ResourceClaim{Spec: template.Spec.Spec}}}}}
}
