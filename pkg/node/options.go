package node

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Options configure the daemon. Each field comes from a flag of "dranuma node".
type Options struct {
	Paths
	NodeName        string
	REST            *rest.Config
	HTTPAddress     string
	ReconcilePeriod time.Duration
	RescanPeriod    time.Duration
	SettleTime      time.Duration
	QoSPeriod       time.Duration
	GCPeriod        time.Duration
	// Partitions makes each holder a cpuset partition where the kernel allows it.
	Partitions bool
	// PodCPUsetsInSystemd tells systemd the cpuset of every pod.
	PodCPUsetsInSystemd bool
	// Tuning applies the tuning of DeviceClasses, which changes settings of the host.
	Tuning bool
	// NetworkAware places a claim's CPUs near those of the pods that its pod talks to.
	NetworkAware bool
	// Retire makes the daemon serve only the claims that it has, and clean the
	// node once they have ended.
	Retire bool
}

// Paths say where things are on a node.
type Paths struct {
	// HostRoot is the directory that holds the host's sys and proc directories.
	HostRoot    string
	ConfigFile  string
	GroupsFile  string
	KubeletRoot string
	NRISocket   string
	CDIRoot     string
	// RegistrarDir is the kubelet's plugins_registry directory. The daemon passes paths below it to other programs, so it
	// must be mounted in the daemon's pod at the same path as on the host.
	RegistrarDir string
	// PluginsDir is the kubelet's plugins directory. It must have the same path in the daemon's pod as on the host.
	PluginsDir string
	// RunDir is the roster's directory. It must have the same path in the daemon's pod as on the host.
	RunDir string
	// HookDir is where the hook is installed, or empty for a directory below PluginsDir. Other programs may share it. It
	// must have the same path in the daemon's pod as on the host.
	HookDir string
}

// Validate returns an error that names the flag of each option that could never work.
func (o Options) Validate() error {
	var errs error
	if o.NodeName == "" {
		errs = errors.New("the node's name is missing; set --node-name or NODE_NAME")
	}
	if least := min(o.ReconcilePeriod, o.RescanPeriod, o.SettleTime, o.QoSPeriod, o.GCPeriod); least <= 0 {
		errs = errors.Join(errs, fmt.Errorf("--reconcile-period, --rescan-period, --settle-time, --qos-period "+
			"and --gc-period must be positive, such as 5s, and one is %s", least))
	}
	for _, dir := range []string{o.RegistrarDir, o.PluginsDir, o.RunDir, cmp.Or(o.HookDir, "/")} {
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

// CDI returns the directory of the CDI specs. The hook's binary, which the specs name, is kept below PluginsDir
// unless HookDir is set. RunDir would be a poor default, because /run is often mounted noexec.
func (p Paths) CDI() cdi.Dir {
	hookDir := cmp.Or(p.HookDir, filepath.Join(p.dataDir(), "bin"))
	return cdi.Dir{Path: p.CDIRoot, HookPath: filepath.Join(hookDir, grant.HookName), RunDir: p.RunDir}
}

// Host returns the node's cgroup tree and roster.
func (p Paths) Host() pinning.Host {
	return pinning.Host{Cgroups: cgroup.At(p.HostRoot), Roster: roster.At(p.RunDir)}
}
