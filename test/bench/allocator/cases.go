package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	offerslices "github.com/dranuma/dranuma/pkg/offer/slices"
)

const nodeName = "node"

// machines have 24 caches of 16 CPUs each, on 1, 2, 4 and 8 NUMA nodes.
var machines = []synthetic.Spec{
	{Sockets: 1, Cores: 192, Threads: 2, CoresPerL3: 8, Memory: 768 << 30},
	{Sockets: 2, Cores: 96, Threads: 2, CoresPerL3: 8, Memory: 768 << 30},
	{Sockets: 2, NUMANodesPerSocket: 2, Cores: 96, Threads: 2, CoresPerL3: 8, Memory: 768 << 30},
	{Sockets: 2, NUMANodesPerSocket: 4, Cores: 96, Threads: 2, CoresPerL3: 8, Memory: 768 << 30},
}

// kind is what a pod's annotations ask for.
type kind struct {
	name, class string
	// The pod is cut into between leastParts and mostParts parts.
	leastParts, mostParts int
}

// trial is one converted pod's claim, and a part-full node to try it on.
type trial struct {
	description string
	view        simulate.View
	claim       *resourceapi.ResourceClaim
}

func newTrial(random *rand.Rand, k kind) (trial, error) {
	spec, numaNodes := machines[random.IntN(len(machines))], k.leastParts+random.IntN(k.mostParts-k.leastParts+1)
	config := v1alpha1.NodeConfig{L3Devices: k.class == deviceclass.L3}
	offered, err := offer.Compute(spec.Machine(), config, offer.Kubelet{})
	if err != nil {
		return trial{}, err
	}
	pod, sizes := randomPod(random)
	pod.Annotations = map[string]string{
		v1alpha1.AnnotationClass: k.class, v1alpha1.AnnotationMaxNUMANodes: strconv.Itoa(numaNodes),
	}
	converted, err := convert.Pod(pod, convert.Options{})
	if err != nil {
		return trial{}, err
	}
	return trial{
		description: fmt.Sprintf("containers of %v CPUs from %s in %d parts, on %d NUMA nodes",
			sizes, k.class, numaNodes, len(spec.Machine().NUMANodes)),
		view: simulate.View{
			NodeName: nodeName, Slices: offerslices.List(nodeName, offered).Items, Classes: deviceclass.ForConfigs(config),
			Allocated: fill(random, offered),
		},
		claim: &resourceapi.ResourceClaim{Spec: converted.Needs.Spec.Spec},
	}, nil
}

// randomPod returns a Guaranteed pod, and the CPUs of each container. Half of the pods have 8 containers, and half have
// containers of one size, because both make the search longest.
func randomPod(random *rand.Rand) (pod corev1.PodTemplateSpec, sizes []int64) {
	count, equal, cpus := min(1+random.IntN(14), 8), random.IntN(2) == 0, 1+random.Int64N(12)
	for i := range count {
		if !equal {
			cpus = 1 + random.Int64N(12)
		}
		limits := corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(cpus, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(cpus<<30, resource.BinarySI),
		}
		container := corev1.Container{Name: fmt.Sprint("c", i), Resources: corev1.ResourceRequirements{Limits: limits}}
		pod.Spec.Containers, sizes = append(pod.Spec.Containers, container), append(sizes, cpus)
	}
	return pod, sizes
}

// fill allocates part of each device. The node gets a level, and each capacity is taken to between that level and all.
func fill(random *rand.Rand, offered *offer.Offer) (results []resourceapi.DeviceRequestAllocationResult) {
	level := 0.9 * random.Float64()
	part := func(of int64) int64 { return int64(float64(of+1) * (level + (1-level)*random.Float64())) }
	for _, device := range offered.Devices {
		results = append(results, resourceapi.DeviceRequestAllocationResult{
			Driver: v1alpha1.DriverName, Pool: nodeName, Device: device.Name, ShareID: new(types.UID(device.Name)),
			ConsumedCapacity: map[resourceapi.QualifiedName]resource.Quantity{
				v1alpha1.CapacityCPU:    *resource.NewQuantity(part(int64(device.CPUs.Len())), resource.DecimalSI),
				v1alpha1.CapacityMemory: *resource.NewQuantity(part(device.Memory>>20)<<20, resource.BinarySI),
			},
		})
	}
	return results
}
