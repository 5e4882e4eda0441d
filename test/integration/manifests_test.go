package integration

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// driver is the name of the driver and of its DeviceClass.
const driver = "dra.numa"

// amounts holds what a request asks for, by capacity name.
type amounts map[resourceapi.QualifiedName]string

func (a amounts) capacity() *resourceapi.CapacityRequirements {
	requests := map[resourceapi.QualifiedName]resource.Quantity{}
	for name, amount := range a {
		requests[name] = resource.MustParse(amount)
	}
	return &resourceapi.CapacityRequirements{Requests: requests}
}

func request(name string, a amounts) resourceapi.DeviceRequest {
	return resourceapi.DeviceRequest{
		Name:    name,
		Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: driver, Capacity: a.capacity()},
	}
}

// requestOf is a request for the class of a tier.
func requestOf(tier v1alpha1.Tier, name string, a amounts) resourceapi.DeviceRequest {
	r := request(name, a)
	if tier != v1alpha1.TierDedicated {
		r.Exactly.DeviceClassName = string(tier) + "." + driver
	}
	return r
}

func claimOf(all ...resourceapi.DeviceRequest) resourceapi.DeviceClaim {
	return resourceapi.DeviceClaim{Requests: all}
}

func subrequest(name string, count int64, each amounts) resourceapi.DeviceSubRequest {
	return resourceapi.DeviceSubRequest{Name: name, DeviceClassName: driver, Count: count, Capacity: each.capacity()}
}

// claimConfig returns a ClaimConfig with fields, which are JSON without the braces.
func claimConfig(fields string, requests ...string) resourceapi.DeviceClaimConfiguration {
	return resourceapi.DeviceClaimConfiguration{
		Requests: requests,
		Opaque: &resourceapi.OpaqueDeviceConfiguration{
			Driver:     driver,
			Parameters: runtime.RawExtension{Raw: []byte(`{"apiVersion": "dra.numa/v1alpha1", "kind": "ClaimConfig", ` + fields + `}`)},
		},
	}
}

// container returns a container that uses claims, each "claim" or "claim/request".
func container(name string, claims ...string) corev1.Container {
	c := corev1.Container{Name: name, Image: "workload"}
	for _, reference := range claims {
		claim, requestName, _ := strings.Cut(reference, "/")
		c.Resources.Claims = append(c.Resources.Claims, corev1.ResourceClaim{Name: claim, Request: requestName})
	}
	return c
}

func limited(c corev1.Container, cpu, memory string) corev1.Container {
	c.Resources.Limits = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cpu),
		corev1.ResourceMemory: resource.MustParse(memory),
	}
	return c
}

func sidecar(c corev1.Container) corev1.Container {
	c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return c
}

// pod returns a pod with the claims that its containers name.
func pod(name string, containers ...corev1.Container) *corev1.Pod {
	return podWithInit(name, nil, containers...)
}

func podWithInit(name string, initContainers []corev1.Container, containers ...corev1.Container) *corev1.Pod {
	var claims []string
	for _, c := range slices.Concat(initContainers, containers) {
		for _, claim := range c.Resources.Claims {
			claims = append(claims, claim.Name)
		}
	}
	slices.Sort(claims)
	spec := corev1.PodSpec{InitContainers: initContainers, Containers: containers}
	for _, claim := range slices.Compact(claims) {
		spec.ResourceClaims = append(spec.ResourceClaims, corev1.PodResourceClaim{Name: claim, ResourceClaimName: &claim})
	}
	return &corev1.Pod{Name: name, Spec: spec}
}

// slice returns a driver's whole pool on a node, with one plain device.
func slice(driverName, nodeName string) *resourceapi.ResourceSlice {
	return &resourceapi.ResourceSlice{
		GenerateName: nodeName + "-",
		Spec: resourceapi.ResourceSliceSpec{
			Driver:   driverName,
			NodeName: &nodeName,
			Pool:     resourceapi.ResourcePool{Name: nodeName, Generation: 1, ResourceSliceCount: 1},
			Devices:  []resourceapi.Device{{Name: "numa0"}},
		},
	}
}
