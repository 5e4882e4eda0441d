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
	if least := min(o.ReconcilePeriod, o.RescanPeriod, o.SettleTime); least <= 0 {
		errs = errors.Join(errs, fmt.Errorf("--reconcile-period, --rescan-period and --settle-time must be positive, such as 5s, and one is %s", least))
	}
	for _, dir := range []string{o.RegistrarDir, o.PluginsDir, o.RunDir} {
		if !filepath.IsAbs(dir) {
			errs = errors.Join(errs, fmt.Errorf("directory %q is passed on to other programs; give its absolute path", dir))
		}
	}
	return errs
}

func (p Paths) dataDir() string { return filepath.Join(p.PluginsDir, v1alpha1.DriverName) }

func (p Paths) ledgerDir() string { return filepath.Join(p.dataDir(), "claims") }

func (p Paths) offerFile() string { return filepath.Join(p.dataDir(), "offer.json") }

// cdiDir puts the hook beside the ledger, because /run is often mounted noexec.
func (p Paths) cdiDir() cdi.Dir {
	return cdi.Dir{Path: p.CDIRoot, HookPath: filepath.Join(p.dataDir(), "bin", grant.HookName), RunDir: p.RunDir}
}

func (p Paths) node() pin.Node {
	return pin.Node{Cgroups: cgroup.At(p.HostRoot), Roster: roster.At(p.RunDir)}
}
