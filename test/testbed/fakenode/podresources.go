package fakenode

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// PluginDevices has, by the name of a device plugin's resource, the NUMA node of each device. A negative id stands for
// a device without topology.
type PluginDevices map[corev1.ResourceName][]int64

// ServePodResources lists the devices in the Node's status, and serves the kubelet's PodResources API until ctx ends.
// Every container gets the first devices of a resource.
func (n *Node) ServePodResources(ctx context.Context, devices PluginDevices) error {
	dir := filepath.Join(n.Paths.Kubelet, "pod-resources")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "kubelet.sock"))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	api.RegisterPodResourcesListerServer(server, podResources{client: n.cluster.Client, devices: devices})
	context.AfterFunc(ctx, server.Stop)
	go func() { _ = server.Serve(listener) }()
	return n.UpdateStatus(ctx, func(status *corev1.NodeStatus) {
		for name, numaNodes := range devices {
			count := *resource.NewQuantity(int64(len(numaNodes)), resource.DecimalSI)
			status.Capacity[name], status.Allocatable[name] = count, count
		}
	})
}

type podResources struct {
	api.UnimplementedPodResourcesListerServer
	client  kubernetes.Interface
	devices PluginDevices
}

func (p podResources) GetAllocatableResources(context.Context, *api.AllocatableResourcesRequest) (*api.AllocatableResourcesResponse, error) {
	response := &api.AllocatableResourcesResponse{}
	for name := range p.devices {
		response.Devices = append(response.Devices, p.devicesOf(name)...)
	}
	return response, nil
}

func (p podResources) Get(ctx context.Context, request *api.GetPodResourcesRequest) (*api.GetPodResourcesResponse, error) {
	pod, err := p.client.CoreV1().Pods(request.GetPodNamespace()).Get(ctx, request.GetPodName(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	resources := &api.PodResources{Name: pod.Name, Namespace: pod.Namespace}
	for _, c := range pod.Spec.Containers {
		container := &api.ContainerResources{Name: c.Name}
		for name := range p.devices {
			container.Devices = slices.Concat(container.Devices, p.devicesOf(name)[:new(c.Resources.Limits[name]).Value()])
		}
		resources.Containers = append(resources.Containers, container)
	}
	return &api.GetPodResourcesResponse{PodResources: resources}, nil
}

func (p podResources) devicesOf(name corev1.ResourceName) (all []*api.ContainerDevices) {
	for i, id := range p.devices[name] {
		device := &api.ContainerDevices{ResourceName: string(name), DeviceIds: []string{fmt.Sprint("device", i)}}
		if id >= 0 {
			device.Topology = &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: id}}}
		}
		all = append(all, device)
	}
	return all
}
