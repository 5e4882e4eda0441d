// Command deviceplugin offers made-up devices to the kubelet as one resource, with one device for each NUMA node in its
// arguments:
//
//	deviceplugin example.com/nic 1 1
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path"
	"strconv"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "deviceplugin:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("give a resource's name, and the NUMA node of each device")
	}
	var p plugin
	for i, arg := range args[1:] {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return err
		}
		p.devices = append(p.devices, &api.Device{
			ID: fmt.Sprint("device", i), Health: api.Healthy, Topology: &api.TopologyInfo{Nodes: []*api.NUMANode{{ID: id}}},
		})
	}
	endpoint := path.Base(args[0]) + ".sock"
	listener, err := net.Listen("unix", api.DevicePluginPath+endpoint)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	defer server.Stop()
	api.RegisterDevicePluginServer(server, p)
	go func() { _ = server.Serve(listener) }()

	kubelet, err := grpc.NewClient("unix:"+api.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	request := &api.RegisterRequest{Version: api.Version, Endpoint: endpoint, ResourceName: args[0]}
	if _, err := api.NewRegistrationClient(kubelet).Register(ctx, request); err != nil {
		return fmt.Errorf("register with the kubelet: %w", err)
	}
	<-ctx.Done()
	return nil
}

type plugin struct {
	api.UnimplementedDevicePluginServer
	devices []*api.Device
}

func (plugin) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{}, nil
}

func (p plugin) ListAndWatch(_ *api.Empty, stream api.DevicePlugin_ListAndWatchServer) error {
	if err := stream.Send(&api.ListAndWatchResponse{Devices: p.devices}); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

// Allocate gives a container nothing, because the devices do not exist.
func (plugin) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	response := &api.AllocateResponse{}
	for range request.GetContainerRequests() {
		response.ContainerResponses = append(response.ContainerResponses, &api.ContainerAllocateResponse{})
	}
	return response, nil
}
