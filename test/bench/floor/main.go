// Command floor is the least that a DRA plugin with a durable record can do: it
// writes and syncs one file for each claim. The daemon is measured against it.
// With -status, it also writes each claim's status.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

var (
	kubeconfig   = flag.String("kubeconfig", "", "kubeconfig `file`")
	qps          = flag.Float64("kube-api-qps", 100, "sustained requests per second to the API server")
	burst        = flag.Int("kube-api-burst", 250, "requests that may exceed that in a burst")
	registrarDir = flag.String("registrar-dir", "", "`directory` in which the kubelet looks for plugins")
	dataDir      = flag.String("data-dir", "", "`directory` of the socket and the records")
	withStatus   = flag.Bool("status", false, "write each claim's status in the background")
)

func main() {
	flag.Parse()
	if err := start(); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
	select {}
}

func start() error {
	if *kubeconfig == "" || *registrarDir == "" || *dataDir == "" {
		return errors.New("give -kubeconfig, -registrar-dir and -data-dir")
	}
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.Burst, config.ContentType = float32(*qps), *burst, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	_, err = kubeletplugin.Start(context.Background(), plugin{dir: *dataDir, client: client},
		kubeletplugin.DriverName(v1alpha1.DriverName),
		kubeletplugin.KubeClient(client),
		kubeletplugin.RegistrarDirectoryPath(*registrarDir),
		kubeletplugin.PluginDataDirectoryPath(*dataDir),
		kubeletplugin.Serialize(false),
	)
	return err
}

type plugin struct {
	dir    string
	client kubernetes.Interface
}

func (p plugin) PrepareResourceClaims(_ context.Context, claims []*resourceapi.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	results := map[types.UID]kubeletplugin.PrepareResult{}
	for _, claim := range claims {
		var devices []kubeletplugin.Device
		for _, r := range claim.Status.Allocation.Devices.Results {
			devices = append(devices, kubeletplugin.Device{Requests: []string{r.Request}, PoolName: r.Pool, DeviceName: r.Device})
		}
		results[claim.UID] = kubeletplugin.PrepareResult{Devices: devices, Err: p.record(claim.UID, devices)}
		if *withStatus {
			go p.writeStatus(claim)
		}
	}
	return results, nil
}

func (p plugin) UnprepareResourceClaims(_ context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	results := map[types.UID]error{}
	for _, claim := range claims {
		results[claim.UID] = os.Remove(p.file(claim.UID))
	}
	return results, nil
}

func (plugin) HandleError(ctx context.Context, err error, msg string) {
	klog.FromContext(ctx).Error(err, msg)
}

func (plugin) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return kubeletplugin.ErrHealthNotSupported
}

// record neither renames nor syncs the directory, as the daemon must.
func (p plugin) record(uid types.UID, devices []kubeletplugin.Device) error {
	file, err := os.Create(p.file(uid))
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(devices), file.Sync(), file.Close())
}

// writeStatus lists a claim's devices in its status, with one patch and no read.
func (p plugin) writeStatus(claim *resourceapi.ResourceClaim) {
	var status resourceapi.ResourceClaimStatus
	for _, r := range claim.Status.Allocation.Devices.Results {
		status.Devices = append(status.Devices, resourceapi.AllocatedDeviceStatus{
			Driver: r.Driver, Pool: r.Pool, Device: r.Device, ShareID: (*string)(r.ShareID),
		})
	}
	patch, err := json.Marshal(map[string]any{"status": status})
	if err == nil {
		_, err = p.client.ResourceV1().ResourceClaims(claim.Namespace).
			Patch(context.Background(), claim.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	if err != nil {
		klog.ErrorS(err, "Failed to write a claim's status")
	}
}

func (p plugin) file(uid types.UID) string { return filepath.Join(p.dir, string(uid)+".json") }
