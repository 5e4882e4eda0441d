package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/alignment"
	"github.com/dranuma/dranuma/pkg/node/holders"
	"github.com/dranuma/dranuma/pkg/node/inspect"
	"github.com/dranuma/dranuma/pkg/node/inventory"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/nri"
	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/node/preflight"
	"github.com/dranuma/dranuma/pkg/node/prepare"
	"github.com/dranuma/dranuma/pkg/node/protection"
	"github.com/dranuma/dranuma/pkg/node/qos"
	"github.com/dranuma/dranuma/pkg/node/quiet"
	"github.com/dranuma/dranuma/pkg/node/reconciler"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// parts are the daemon's parts, wired together but not yet running.
type parts struct {
	opts       Options
	ledger     *ledger.Ledger
	state      *state.Store
	reporter   *status.Reporter
	recovery   *recovery
	inventory  *inventory.Inventory
	reconciler *reconciler.Reconciler
	kubelet    *prepare.Plugin
	holders    *holders.Watcher
	guard      *protection.Guard
	runtime    *nri.Plugin
	qos        *qos.Loop
	tuner      *quiet.Tuner
}

// assemble reads the ledger, the last offer and the roster, installs the hook, and creates the daemon's parts without
// starting them. It does not call the API server.
func assemble(ctx context.Context, opts Options, m *metrics.Metrics) (*parts, error) {
	// There are two API clients, each with its own rate limit, so that status writes and Events never delay a prepare.
	client, err := kubernetes.NewForConfig(opts.REST)
	reportClient, reportErr := kubernetes.NewForConfig(opts.REST)
	if err := cmp.Or(err, reportErr); err != nil {
		return nil, err
	}
	host := opts.Host()
	reporter := status.New(opts.NodeName, reportClient, recordEvents(ctx, reportClient, opts.NodeName), m)

	// Read the ledger and offer.json before anything is written. If a newer release wrote either of them, this daemon
	// stops before it has replaced that release's hook.
	records, damaged, err := ledger.Open(opts.LedgerDir())
	if err != nil {
		return nil, err
	}
	// Track the prepared claims before the reconciler starts, because the [status.Reporter] drops any warning about a
	// claim that it does not track.
	for _, record := range records.Records() {
		reporter.Track(record)
	}
	inv, err := inventory.New(ctx, inventory.Options{
		NodeName: opts.NodeName, HostRoot: opts.HostRoot, KubeletRoot: opts.KubeletRoot,
		ConfigFile: opts.ConfigFile, GroupsFile: opts.GroupsFile, StateFile: opts.OfferFile(),
		Period: opts.RescanPeriod, SettleTime: opts.SettleTime, Retire: opts.Retire,
		REST: opts.REST, Client: client, Ledger: records, Reporter: reporter,
	})
	if err != nil {
		return nil, err
	}
	store := state.Restore(host.Roster, records, inv.FirstPlacer(), opts.Partitions)
	if err := preflight.Hugetlb(host.Cgroups, store.Placer().Machine); err != nil {
		return nil, fmt.Errorf("preflight: %w", err)
	}
	if err := install(opts.Paths); err != nil {
		return nil, err
	}
	// A retiring daemon goes on without a working hook, so that the driver can be removed from such a node.
	if err := opts.CheckHook(ctx); errors.Is(err, preflight.ErrCannotTell) || (err != nil && opts.Retire) {
		reporter.SetNodeWarning(ctx, v1alpha1.ReasonHookUnchecked, "the hook has not passed its check: "+err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("preflight: %w", err)
	}
	m.Registry.MustRegister(metrics.Usage{State: store, Ledger: records}, reporter,
		&inspect.Collector{HostRoot: opts.HostRoot, Host: host, State: store})

	reporter.Misaligned = alignment.Checker{
		NodeName: opts.NodeName, Client: reportClient, Kubelet: podresources.At(opts.KubeletRoot), State: store,
	}.Check

	p := &parts{opts: opts, ledger: records, state: store, reporter: reporter, inventory: inv}
	p.recovery = &recovery{Ledger: records, CDI: opts.CDI(), Host: host, Reporter: reporter}
	p.reconciler = reconciler.New(reconciler.Options{
		Period: opts.ReconcilePeriod, PodCPUsetsInSystemd: opts.PodCPUsetsInSystemd,
		Systemd: reconciler.SystemdAt(opts.HostRoot), State: store, Host: host, Reporter: reporter, Metrics: m,
	})
	p.holders = holders.New(holders.Options{
		NodeName: opts.NodeName, Client: reportClient, Ledger: records, Host: host, Reporter: reporter, Metrics: m,
		RequestSync: p.reconciler.RequestSync,
	})
	p.guard = protection.New(protection.Options{
		Period: opts.QoSPeriod, HostRoot: opts.HostRoot, Pods: p.holders.Pods, Cgroups: p.reconciler,
		State: store, Ledger: records, Host: host, Reporter: reporter,
	})
	p.tuner = quiet.New(quiet.Options{
		Enabled: opts.Tuning, Period: opts.ReconcilePeriod, HostRoot: opts.HostRoot,
		State: store, Ledger: records, Roster: host.Roster, Reporter: reporter, Metrics: m,
	})
	p.kubelet = prepare.New(prepare.Options{
		NodeName: opts.NodeName, RegistrarDir: opts.RegistrarDir, DataDir: opts.dataDir(),
		GCDelay: opts.gcDelay(), NetworkAware: opts.NetworkAware, AdmitClaim: p.guard.AdmitClaim,
		GCPeriod: opts.GCPeriod, Pods: p.holders.Pods,
		Tuning: opts.Tuning, AwaitTuning: p.tuner.Await,
		Client: client, State: store, Ledger: records, CDI: opts.CDI(), Host: host, Reporter: reporter, Metrics: m,
	})
	p.runtime = nri.New(nri.Options{
		Socket: opts.NRISocket, Expected: p.holders.Expected, CheckAccounted: p.holders.CheckAccounted,
		AdmitPod: p.guard.AdmitPod,
		State:    store, Host: host, Reconciler: p.reconciler, Reporter: reporter, Metrics: m,
	})
	p.qos = qos.New(qos.Options{
		Period: opts.QoSPeriod, HostRoot: opts.HostRoot,
		Client: reportClient, State: store, Ledger: records, Host: host, Reporter: reporter, Metrics: m,
	})
	return p, p.recovery.fromFiles(ctx, damaged)
}

// lockNode waits until no other daemon works on the node, and keeps others out until the returned function is called.
func lockNode(ctx context.Context, paths Paths) (unlock func(), err error) {
	if err := os.MkdirAll(paths.dataDir(), 0o750); err != nil {
		return nil, err
	}
	klog.FromContext(ctx).V(2).Info("Waiting for any other instance to stop")
	return safefile.Lock(ctx, filepath.Join(paths.dataDir(), "daemon.lock"))
}

// install creates the roster, removes the temporary files of a daemon that was killed,
// and copies the hook from the image to the host.
func install(paths Paths) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return errors.Join(paths.Host().Roster.Create(), safefile.Tidy(paths.CDIRoot), safefile.Tidy(paths.dataDir()),
		paths.CDI().InstallHook(filepath.Join(filepath.Dir(self), grant.HookName)))
}

// recordEvents returns a recorder that sends Events until ctx ends.
func recordEvents(ctx context.Context, client kubernetes.Interface, nodeName string) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: v1alpha1.DriverName, Host: nodeName})
}
