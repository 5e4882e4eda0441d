// Package daemon joins the parts of "dranuma node", and runs them.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/flock"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/inventory"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/metrics"
	"github.com/dranuma/dranuma/pkg/nri"
	"github.com/dranuma/dranuma/pkg/plugin"
	"github.com/dranuma/dranuma/pkg/preflight"
	"github.com/dranuma/dranuma/pkg/reconciler"
	"github.com/dranuma/dranuma/pkg/report"
)

// Run runs the daemon until ctx ends or one of its parts fails. It leaves every
// placement in force when it returns.
func Run(ctx context.Context, opts Options) error {
	m := metrics.New()
	var probes probes
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHTTP(groupCtx, opts.HTTPAddress, &probes, m) })
	group.Go(func() error { return run(groupCtx, opts, &probes, m) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func run(ctx context.Context, opts Options, probes *probes, m *metrics.Metrics) error {
	node := opts.node()
	if err := errors.Join(preflight.Cgroups(node.Cgroups), preflight.KubeletManagers(opts.KubeletRoot),
		preflight.CDI(opts.CDIRoot), preflight.NRI(ctx, opts.NRISocket)); err != nil {
		return fmt.Errorf("preflight: %w", err)
	}
	unlock, err := takeOver(ctx, opts.Paths)
	if err != nil {
		return err
	}
	defer unlock()
	claims, err := ledger.Open(opts.ledgerDir())
	if err != nil {
		return err
	}

	// Each client has its own rate limit, so reporting never delays a prepare.
	client, err := kubernetes.NewForConfig(opts.REST)
	if err != nil {
		return err
	}
	reportClient, err := kubernetes.NewForConfig(opts.REST)
	if err != nil {
		return err
	}
	reporter := report.New(opts.NodeName, reportClient, recordEvents(ctx, reportClient, opts.NodeName), m)
	// The reconciler's first pass may have news of them.
	for _, record := range claims.Claims() {
		reporter.Track(record)
	}

	inv, err := inventory.Take(ctx, inventory.Options{
		NodeName: opts.NodeName, HostRoot: opts.HostRoot, KubeletRoot: opts.KubeletRoot,
		ConfigFile: opts.ConfigFile, GroupsFile: opts.GroupsFile, StateFile: opts.offerFile(),
		Period: opts.RescanPeriod, SettleTime: opts.SettleTime,
		REST: opts.REST, Client: client, Ledger: claims, Reporter: reporter,
	})
	if err != nil {
		return err
	}
	if err := preflight.Hugetlb(node.Cgroups, inv.Stock().Machine); err != nil {
		return fmt.Errorf("preflight: %w", err)
	}
	m.Registry.MustRegister(metrics.Usage{Offer: func() *allocatable.Offer { return inv.Stock().Offer }, Claims: claims.Claims})
	rec := reconciler.New(reconciler.Options{
		Period: opts.ReconcilePeriod, Node: node, Reporter: reporter, Metrics: m,
		State: func() enforce.Node { return inv.Stock().Node(claims.Held()) },
	})
	if err := rec.Refresh(); err != nil {
		return err
	}
	kubelet := plugin.New(plugin.Options{
		NodeName: opts.NodeName, RegistrarDir: opts.RegistrarDir, DataDir: opts.dataDir(), CDI: opts.cdiDir(),
		Client: client, Inventory: inv, Ledger: claims, Node: node, Reconciler: rec, Reporter: reporter, Metrics: m,
	})
	runtime := &nri.Plugin{Socket: opts.NRISocket, Node: node, Reconciler: rec, Reporter: reporter, Metrics: m}
	probes.set(rec.Healthy, func() error { return errors.Join(kubelet.Ready(), runtime.Ready()) })

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return inv.Run(ctx, func() error {
			kubelet.ReportLostCPUs()
			return rec.Refresh()
		})
	})
	for _, part := range []func(context.Context) error{kubelet.Run, runtime.Run, rec.Run, reporter.Run} {
		group.Go(func() error { return part(ctx) })
	}
	return group.Wait()
}

// takeOver waits until no other daemon works on the node, and then readies the
// node's directories and installs the hook.
func takeOver(ctx context.Context, paths Paths) (unlock func(), err error) {
	if err := os.MkdirAll(paths.dataDir(), 0o750); err != nil {
		return nil, err
	}
	klog.FromContext(ctx).V(2).Info("Waiting for any other instance to stop")
	if unlock, err = flock.Acquire(ctx, filepath.Join(paths.dataDir(), "daemon.lock")); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err == nil {
		err = errors.Join(paths.node().Roster.Create(), atomicfile.Tidy(paths.CDIRoot),
			paths.cdiDir().InstallHook(filepath.Join(filepath.Dir(self), grant.HookName)))
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// recordEvents returns a recorder that sends Events until ctx ends.
func recordEvents(ctx context.Context, client kubernetes.Interface, nodeName string) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: v1alpha1.DriverName, Host: nodeName})
}
