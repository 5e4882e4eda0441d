// Package prepare is the DRA kubelet plugin. It turns an allocated claim into a record and a CDI spec when the kubelet
// prepares the claim, and removes both when the kubelet unprepares it. The main flow is at the top of prepare.go.
package prepare

import (
	"context"
	"errors"
	"time"

	"github.com/moby/locker"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Options are the settings of a [Plugin], and the parts of the daemon that it uses.
type Options struct {
	NodeName string
	// RegistrarDir is where the kubelet looks for plugins.
	RegistrarDir string
	// DataDir is the driver's own directory below the kubelet's plugins directory.
	DataDir string
	// GCDelay is how long after its start the plugin first looks for claims that have
	// ended without an unprepare.
	GCDelay time.Duration
	// GCPeriod is the least time between its later looks.
	GCPeriod time.Duration
	// Pods returns the node's pods as the API server last showed them.
	Pods func() (pods []*corev1.Pod, isListed bool)
	// NetworkAware places a claim's CPUs near those of the pods that its pod talks to.
	NetworkAware bool
	// AdmitClaim makes room for a claim's memory and hugepages, and then calls record. It fails if there is none.
	AdmitClaim func(ctx context.Context, allocation placement.Allocation, record func() error) error
	// Tuning lets new claims have the tuning of their DeviceClass.
	Tuning bool
	// AwaitTuning returns once the host's settings follow the claims that are in the ledger, as far as they can.
	AwaitTuning func(ctx context.Context) error

	Client   kubernetes.Interface
	State    *state.Store
	Ledger   *ledger.Ledger
	CDI      cdi.Dir
	Host     pinning.Host
	Reporter *status.Reporter
	Metrics  *metrics.Metrics
}

// Plugin implements [kubeletplugin.DRAPlugin]. Calls for one claim take turns,
// and calls for different claims run side by side.
type Plugin struct {
	Options
	// locks has a separate mutex for each claim UID, so no claim waits while another claim's record is written to disk. A
	// fixed set of mutexes, chosen by a hash of the UID, would not ensure that.
	locks        locker.Locker
	registration registration
	gcNow        chan struct{}
	failed       chan error
}

// New returns a plugin that serves once [Plugin.Run] is called.
func New(opts Options) *Plugin {
	return &Plugin{Options: opts, gcNow: make(chan struct{}, 1), failed: make(chan error, 1)}
}

// PrepareResourceClaims implements [kubeletplugin.DRAPlugin]. Preparing a claim again gives the same placement. If a
// claim fails, the error is in that claim's PrepareResult, and the other claims are not affected.
func (p *Plugin) PrepareResourceClaims(
	ctx context.Context, claims []*resourceapi.ResourceClaim,
) (map[types.UID]kubeletplugin.PrepareResult, error) {
	results := make(map[types.UID]kubeletplugin.PrepareResult, len(claims))
	for _, claim := range claims {
		start := time.Now()
		unlock := p.lock(string(claim.UID))
		record, err := p.prepare(ctx, claim)
		unlock()
		p.Metrics.ObserveOperation(metrics.Prepare, start, err)
		if errors.As(err, new(*placement.FullError)) {
			p.requestGC() // A claim that has ended without an unprepare may have the CPUs.
		}
		result := kubeletplugin.PrepareResult{Err: err}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Failed to prepare", "claim", klog.KObj(claim))
		} else if record != nil {
			result.Devices = p.devices(record)
		}
		results[claim.UID] = result
	}
	return results, nil
}

// UnprepareResourceClaims implements [kubeletplugin.DRAPlugin]. Unpreparing a claim succeeds if the claim is not
// prepared. It fails while a container is still running with the claim.
func (p *Plugin) UnprepareResourceClaims(
	ctx context.Context, claims []kubeletplugin.NamespacedObject,
) (map[types.UID]error, error) {
	results := make(map[types.UID]error, len(claims))
	for _, claim := range claims {
		start := time.Now()
		unlock := p.lock(string(claim.UID))
		err := p.unprepare(ctx, grant.ClaimRef{UID: string(claim.UID), Namespace: claim.Namespace, Name: claim.Name})
		unlock()
		p.Metrics.ObserveOperation(metrics.Unprepare, start, err)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Failed to unprepare", "claim", klog.KRef(claim.Namespace, claim.Name))
		}
		results[claim.UID] = err
	}
	return results, nil
}

func (p *Plugin) lock(claimUID string) (unlock func()) {
	p.locks.Lock(claimUID)
	return func() { _ = p.locks.Unlock(claimUID) } // fails only for a name that is not locked
}
