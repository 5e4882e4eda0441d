package daemon

import (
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
	"github.com/dranuma/dranuma/pkg/agents"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/assign"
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
	"github.com/dranuma/dranuma/pkg/qos"
	"github.com/dranuma/dranuma/pkg/reconciler"
	"github.com/dranuma/dranuma/pkg/recovery"
	"github.com/dranuma/dranuma/pkg/report"
	"github.com/dranuma/dranuma/pkg/systemd"
)

// parts are the daemon's parts, joined but not yet running.
type parts struct {
	opts       Options
	ledger     *ledger.Ledger
	reporter   *report.Reporter
	recovery   *recovery.Recovery
	inventory  *inventory.Inventory
	reconciler *reconciler.Reconciler
	kubelet    *plugin.Plugin
	runtime    *nri.Plugin
	qos        *qos.Loop
	agents     *agents.Registry
}

// assemble opens the node's records, and makes the parts. It needs no API server.
func assemble(ctx context.Context, opts Options, m *metrics.Metrics) (*parts, error) {
	// Each client has its own rate limit, so reporting never delays a prepare.
	client, err := kubernetes.NewForConfig(opts.REST)
	if err != nil {
		return nil, err
	}
	reportClient, err := kubernetes.NewForConfig(opts.REST)
	if err != nil {
		return nil, err
	}
	node := opts.Node()
	p := &parts{opts: opts, reporter: report.New(opts.NodeName, reportClient, recordEvents(ctx, reportClient, opts.NodeName), m)}

	// Records come first, so that a newer release's are found before anything
	// of that release is replaced.
	var damaged []ledger.Damage
	if p.ledger, damaged, err = ledger.Open(opts.LedgerDir()); err != nil {
		return nil, err
	}
	// The reconciler's first pass may have news of them.
	for _, record := range p.ledger.Claims() {
		p.reporter.Track(record)
	}
	// What the last daemon decided holds until this one knows better.
	last, _ := node.Roster.Node() // none after a reboot
	p.agents = agents.NewRegistry(last.Agents)
	p.qos = qos.New(qos.Options{
		Period: opts.QoSPeriod, HostRoot: opts.HostRoot, Node: node, Ledger: p.ledger, Initial: assign.Adjustment{OrdinaryMems: last.OrdinaryMems},
		Stock: func() *assign.Stock { return p.inventory.Stock() }, Changed: func() error { return p.reconciler.Refresh() },
		Client: reportClient, Reporter: p.reporter, Metrics: m,
	})
	if p.inventory, err = inventory.Take(ctx, inventory.Options{
		NodeName: opts.NodeName, HostRoot: opts.HostRoot, KubeletRoot: opts.KubeletRoot,
		ConfigFile: opts.ConfigFile, GroupsFile: opts.GroupsFile, StateFile: opts.OfferFile(),
		Period: opts.RescanPeriod, SettleTime: opts.SettleTime, Retire: opts.Retire,
		REST: opts.REST, Client: client, Ledger: p.ledger, Reporter: p.reporter,
		Headroom: p.qos.Headroom,
	}); err != nil {
		return nil, err
	}
	if err := preflight.Hugetlb(node.Cgroups, p.inventory.Stock().Machine); err != nil {
		return nil, fmt.Errorf("preflight: %w", err)
	}
	if err := install(opts.Paths); err != nil {
		return nil, err
	}
	p.recovery = &recovery.Recovery{Ledger: p.ledger, CDI: opts.CDI(), Node: node, Reporter: p.reporter}
	if err := p.recovery.FromFiles(ctx, damaged); err != nil {
		return nil, err
	}

	m.Registry.MustRegister(metrics.Usage{Offer: func() *allocatable.Offer { return p.inventory.Stock().Offer }, Claims: p.ledger.Claims})
	p.reconciler = reconciler.New(reconciler.Options{
		Period: opts.ReconcilePeriod, State: p.nodeState, Node: node, Systemd: systemd.At(opts.HostRoot), Reporter: p.reporter, Metrics: m,
	})
	p.kubelet = plugin.New(plugin.Options{
		NodeName: opts.NodeName, RegistrarDir: opts.RegistrarDir, DataDir: opts.dataDir(), CDI: opts.CDI(), SweepDelay: opts.sweepDelay(), NetworkAware: opts.NetworkAware,
		Client: client, Inventory: p.inventory, Ledger: p.ledger, Node: node, Reconciler: p.reconciler, Reporter: p.reporter, Metrics: m,
	})
	p.runtime = nri.New(nri.Options{Socket: opts.NRISocket, Node: node, Agents: p.agents, Reconciler: p.reconciler, Reporter: p.reporter, Metrics: m})
	return p, nil
}

func (p *parts) nodeState() enforce.Node {
	stock := p.inventory.Stock()
	state := stock.Node(p.ledger.Held(), p.qos.Adjustment())
	state.NoPartitions, state.Agents = !p.opts.Partitions, p.agents.Matching(stock.Offer.NodeAgents)
	return state
}

// lockNode waits until no other daemon works on the node.
func lockNode(ctx context.Context, paths Paths) (unlock func(), err error) {
	if err := os.MkdirAll(paths.dataDir(), 0o750); err != nil {
		return nil, err
	}
	klog.FromContext(ctx).V(2).Info("Waiting for any other instance to stop")
	return flock.Acquire(ctx, filepath.Join(paths.dataDir(), "daemon.lock"))
}

// install readies the node's directories, and puts the hook in place.
func install(paths Paths) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return errors.Join(paths.Node().Roster.Create(), atomicfile.Tidy(paths.CDIRoot), atomicfile.Tidy(paths.dataDir()),
		paths.CDI().InstallHook(filepath.Join(filepath.Dir(self), grant.HookName)))
}

// recordEvents returns a recorder that sends Events until ctx ends.
func recordEvents(ctx context.Context, client kubernetes.Interface, nodeName string) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: v1alpha1.DriverName, Host: nodeName})
}
