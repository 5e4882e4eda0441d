package prepare

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"
	registerapi "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Run first calls [Plugin.restore] for each record in the ledger, because a reboot removes the CDI specs and the
// roster. It then waits for the node's offer to be published, completes the recovered records, and serves the kubelet
// until ctx ends or the gRPC server fails.
func (p *Plugin) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()
	background.Go(func() { p.watchOnlineCPUs(ctx) })
	for _, record := range p.Ledger.Records() {
		if err := p.restore(ctx, record); err != nil {
			// Only log the failure, so that it does not hold up the other claims. [Plugin.gcLoop] will prepare this claim again.
			klog.FromContext(ctx).Error(err, "Failed to restore a claim", "claim", klog.KRef(record.Namespace, record.Name))
		}
	}
	select {
	case <-p.State.Published():
	case <-ctx.Done():
		return nil
	}
	p.refitRecovered(ctx)
	helper, err := kubeletplugin.Start(ctx, p,
		kubeletplugin.DriverName(v1alpha1.DriverName),
		kubeletplugin.NodeName(p.NodeName),
		kubeletplugin.KubeClient(p.Client),
		kubeletplugin.RegistrarDirectoryPath(p.RegistrarDir),
		kubeletplugin.PluginDataDirectoryPath(p.DataDir),
		kubeletplugin.Serialize(false),
		kubeletplugin.GRPCInterceptor(p.registration.intercept),
	)
	if err != nil {
		return fmt.Errorf("start the kubelet plugin: %w", err)
	}
	defer helper.Stop()

	background.Go(func() { p.gcLoop(ctx) })
	select {
	case <-ctx.Done():
		return nil
	case err := <-p.failed:
		return err
	}
}

// HandleError implements [kubeletplugin.DRAPlugin]. It only logs a recoverable error. Any other error makes
// [Plugin.Run] stop and return that error.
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
		return fmt.Errorf("the kubelet has not registered the plugin; "+
			"check that %s is its plugins_registry directory", p.RegistrarDir)
	case !status.GetPluginRegistered():
		return fmt.Errorf("the kubelet refused the plugin: %s", status.GetError())
	}
	return nil
}

// registration remembers whether the kubelet accepted the plugin. [kubeletplugin.Helper] remembers that too, but
// reading the Helper's copy races with the kubelet's NotifyRegistrationStatus call, which writes it.
type registration struct {
	status atomic.Pointer[registerapi.RegistrationStatus]
}

func (r *registration) intercept(
	ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	if status, ok := req.(*registerapi.RegistrationStatus); ok {
		r.status.Store(status)
	}
	return handler(ctx, req)
}
