// Package podresources asks the kubelet's PodResources API on which NUMA nodes the devices of device plugins are.
package podresources

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const timeout = 5 * time.Second

// Kubelet is the PodResources API of a node's kubelet. Each call connects anew, because calls are rare.
type Kubelet struct{ socket string }

// At returns the API of the kubelet that has the given root directory.
func At(kubeletRoot string) Kubelet {
	return Kubelet{socket: filepath.Join(kubeletRoot, "pod-resources", "kubelet.sock")}
}

// StartedAt returns when the kubelet last started, which is when it made its socket. It returns the zero time if
// there is no socket.
func (k Kubelet) StartedAt() time.Time {
	info, err := os.Stat(k.socket)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Allocatable returns, by resource name, the NUMA nodes that have healthy devices. The set is empty if the resource's
// plugin reports no NUMA nodes.
func (k Kubelet) Allocatable(ctx context.Context) (map[string]mask.Set, error) {
	resources := map[string]mask.Set{}
	return resources, k.call(ctx, func(ctx context.Context, client api.PodResourcesListerClient) error {
		response, err := client.GetAllocatableResources(ctx, &api.AllocatableResourcesRequest{})
		for _, devices := range response.GetDevices() {
			if name := devices.GetResourceName(); name != "" {
				resources[name] = resources[name].Union(numaNodesOf(devices))
			}
		}
		return err
	})
}

// Assignment is one device that the kubelet has given to a container.
type Assignment struct{ Container, Resource, ID string }

// Assigned returns the devices of a pod's app containers and sidecars, with the NUMA nodes of each.
func (k Kubelet) Assigned(ctx context.Context, namespace, name string) (map[Assignment]mask.Set, error) {
	assigned := map[Assignment]mask.Set{}
	return assigned, k.call(ctx, func(ctx context.Context, client api.PodResourcesListerClient) error {
		response, err := client.Get(ctx, &api.GetPodResourcesRequest{PodNamespace: namespace, PodName: name})
		for _, container := range response.GetPodResources().GetContainers() {
			// The kubelet lists a device once for each of its NUMA nodes.
			for _, devices := range container.GetDevices() {
				for _, id := range devices.GetDeviceIds() {
					key := Assignment{Container: container.GetName(), Resource: devices.GetResourceName(), ID: id}
					assigned[key] = assigned[key].Union(numaNodesOf(devices))
				}
			}
		}
		return err
	})
}

func (k Kubelet) call(ctx context.Context, request func(context.Context, api.PodResourcesListerClient) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := grpc.NewClient("unix:"+k.socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err == nil {
		err = errors.Join(request(ctx, api.NewPodResourcesListerClient(conn)), conn.Close())
	}
	if err != nil {
		return fmt.Errorf("ask the kubelet at %s: %w", k.socket, err)
	}
	return nil
}

// numaNodesOf leaves out ids that no NUMA node can have, such as the -1 by which sysfs says that it does not know.
func numaNodesOf(devices *api.ContainerDevices) (numaNodes mask.Set) {
	for _, node := range devices.GetTopology().GetNodes() {
		if id := node.GetID(); id >= 0 && id < mask.Limit {
			numaNodes.Add(int(id))
		}
	}
	return numaNodes
}
