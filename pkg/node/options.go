package daemon

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/pin"
	"github.com/dranuma/dranuma/pkg/roster"
)

// Options configure the daemon.
type Options struct {
	Paths
	NodeName        string
	REST            *rest.Config
	HTTPAddress     string
	ReconcilePeriod time.Duration
	RescanPeriod    time.Duration
	SettleTime      time.Duration
	QoSPeriod       time.Duration
	// Partitions lets the kernel fence held CPUs where it can.
	Partitions bool
	// NetworkAware places a claim near those of its pod's peers.
	NetworkAware bool
	// Retire makes the daemon serve only the claims that it has, and clean the
	// node once they have ended.
	Retire bool
}

// Paths say where things are on a node.
type Paths struct {
	// HostRoot holds the machine's sys and proc.
	HostRoot    string
	ConfigFile  string
	GroupsFile  string
	KubeletRoot string
	NRISocket   string
	CDIRoot     string
	// The kubelet and the runtime are given paths below these three, so each
	// must be the same for the daemon as on the host.
	RegistrarDir, PluginsDir, RunDir string
}

// Validate reports options that could never work.
func (o Options) Validate() error {
	var errs error
	if o.NodeName == "" {
		errs = errors.New("the node's name is missing; set --node-name or NODE_NAME")
	}
	if least := min(o.ReconcilePeriod, o.RescanPeriod, o.SettleTime, o.QoSPeriod); least <= 0 {
		errs = errors.Join(errs, fmt.Errorf("--reconcile-period, --rescan-period, --settle-time and --qos-period must be positive, such as 5s, and one is %s", least))
	}
	for _, dir := range []string{o.RegistrarDir, o.PluginsDir, o.RunDir} {
		if !filepath.IsAbs(dir) {
			errs = errors.Join(errs, fmt.Errorf("directory %q is passed on to other programs; give its absolute path", dir))
		}
	}
	return errs
}

func (p Paths) dataDir() string { return filepath.Join(p.PluginsDir, v1alpha1.DriverName) }

// LedgerDir returns the directory of the ledger.
func (p Paths) LedgerDir() string { return filepath.Join(p.dataDir(), "claims") }

// OfferFile returns the file that holds the last offer.
func (p Paths) OfferFile() string { return filepath.Join(p.dataDir(), "offer.json") }

// CDI returns the directory of specs. The hook is beside the ledger, because /run
// is often mounted noexec.
func (p Paths) CDI() cdi.Dir {
	return cdi.Dir{Path: p.CDIRoot, HookPath: filepath.Join(p.dataDir(), "bin", grant.HookName), RunDir: p.RunDir}
}

// Node returns the cgroups and the roster.
func (p Paths) Node() pin.Node {
	return pin.Node{Cgroups: cgroup.At(p.HostRoot), Roster: roster.At(p.RunDir)}
}
