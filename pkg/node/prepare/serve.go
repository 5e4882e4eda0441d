package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/runtime/schema"
	metadatav1alpha1 "k8s.io/dynamic-resource-allocation/api/metadata/v1alpha1"
	metadatav1beta1 "k8s.io/dynamic-resource-allocation/api/metadata/v1beta1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"
	registerapi "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/atomicfile"
)

// Run restores what a reboot took from the recorded claims, and then serves the
// kubelet until ctx ends.
func (p *Plugin) Run(ctx context.Context) error {
	for _, record := range p.Ledger.Claims() {
		if err := p.restore(record); err != nil {
			// The sweep tries again, and other claims must not wait for this one.
			klog.FromContext(ctx).Error(err, "Failed to restore a claim", "claim", klog.KRef(record.Namespace, record.Name))
		}
	}
	select {
	case <-p.Inventory.Known():
	case <-ctx.Done():
		return nil
	}
	helper, err := kubeletplugin.Start(ctx, p,
		kubeletplugin.DriverName(v1alpha1.DriverName),
		kubeletplugin.NodeName(p.NodeName),
		kubeletplugin.KubeClient(p.Client),
		kubeletplugin.RegistrarDirectoryPath(p.RegistrarDir),
		kubeletplugin.PluginDataDirectoryPath(p.DataDir),
		kubeletplugin.Serialize(false),
		kubeletplugin.GRPCInterceptor(p.registration.intercept),
		kubeletplugin.GRPCInterceptor(p.requireMetadata),
		kubeletplugin.CDIDirectory(p.CDI.Path),
		kubeletplugin.EnableDeviceMetadata(true, []schema.GroupVersion{metadatav1beta1.SchemeGroupVersion, metadatav1alpha1.SchemeGroupVersion}),
		// The kubelet prepares again after a reboot, so these need no sync.
		kubeletplugin.MetadataFileOps(kubeletplugin.MetadataFileOperations{WriteFile: atomicfile.Write}),
	)
	if err != nil {
		return fmt.Errorf("start the kubelet plugin: %w", err)
	}
	defer helper.Stop()

	ctx, cancel := context.WithCancel(ctx)
	var sweeper sync.WaitGroup
	sweeper.Go(func() { p.sweepLoop(ctx) })
	defer sweeper.Wait()
	defer cancel()
	select {
	case <-ctx.Done():
		return nil
	case err := <-p.failed:
		return err
	}
}

// HandleError implements [kubeletplugin.DRAPlugin].
func (p *Plugin) HandleError(ctx context.Context, err error, msg string) {
	if errors.Is(err, kubeletplugin.ErrRecoverable) {
		klog.FromContext(ctx).Error(err, msg)
		return
	}
	select {
	case p.failed <- fmt.Errorf("%s: %w", msg, err):
	default:
	}
}

// Ready returns nil once the kubelet has accepted the plugin.
func (p *Plugin) Ready() error {
	switch status := p.registration.status.Load(); {
	case status == nil:
		return fmt.Errorf("the kubelet has not registered the plugin; check that %s is its plugins_registry directory", p.RegistrarDir)
	case !status.GetPluginRegistered():
		return fmt.Errorf("the kubelet refused the plugin: %s", status.GetError())
	}
	return nil
}

// registration remembers the kubelet's verdict. The helper does too, but cannot
// be asked while the kubelet may be calling.
type registration struct {
	status atomic.Pointer[registerapi.RegistrationStatus]
}

func (r *registration) intercept(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if status, ok := req.(*registerapi.RegistrationStatus); ok {
		r.status.Store(status)
	}
	return handler(ctx, req)
}
