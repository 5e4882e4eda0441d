package main

import (
	"context"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/node"
	"github.com/dranuma/dranuma/pkg/node/reconciler"
)

func newNodeCommand() *cobra.Command {
	var opts node.Options
	var kube kubeFlags
	logging := logsapi.NewLoggingConfiguration()
	cmd := &cobra.Command{
		Use:   "node",
		Short: "Run the driver on a node",
		Long:  "Publishes the node's devices, prepares claims for the kubelet, and keeps every pod on its CPUs.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := opts.Validate(); err != nil {
				return cli.BadInput(err)
			}
			saveMemory()
			return serve(cmd.Context(), logging, kube, func(ctx context.Context, config *rest.Config) error {
				opts.REST = config
				klog.FromContext(ctx).Info("Starting", "version", version, "node", opts.NodeName)
				return node.Run(ctx, opts)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.NodeName, "node-name", "", "name of this Node")
	flags.StringVar(&opts.HTTPAddress, "http-address", ":8080", "address of /healthz, /readyz and /metrics")
	flags.DurationVar(&opts.ReconcilePeriod, "reconcile-period", 5*time.Second,
		"time between checks of every pod's cgroups, and of tuned settings")
	flags.DurationVar(&opts.RescanPeriod, "rescan-period", 2*time.Second,
		"time between looks for changes to the machine and the config")
	flags.DurationVar(&opts.SettleTime, "settle-time", 10*time.Second,
		"time for which the scheduler may still allocate from slices that have been replaced")
	flags.DurationVar(&opts.QoSPeriod, "qos-period", 5*time.Second,
		"time between samples of the load, and between looks for changes that may threaten promised memory and hugepages")
	flags.DurationVar(&opts.GCPeriod, "gc-period", 10*time.Minute,
		"time between looks for claims that ended without an unprepare, to which up to a quarter is added at random")
	flags.BoolVar(&opts.Partitions, "partitions", true, "fence held CPUs with cpuset partitions where the kernel can")
	flags.BoolVar(&opts.PodCPUsetsInSystemd, "pod-cpusets-in-systemd", reconciler.KernelLetsSystemdClearCPUsets(),
		"tell systemd every pod's cpuset, so that a daemon-reload keeps it; the default is true from Linux 7.0")
	flags.BoolVar(&opts.Tuning, "tuning", false,
		"apply the tuning of DeviceClasses, which changes the host's interrupt affinities, idle states and governors")
	flags.BoolVar(&opts.NetworkAware, "network-aware", false,
		"read the pod of each new claim, and place its CPUs near those of the workloads that it talks to")
	flags.BoolVar(&opts.Retire, "retire", false,
		"take no new claims, and once the others have ended, remove every trace of the driver and become ready")
	addPathFlags(flags, &opts.Paths)
	kube.add(flags)
	logsapi.AddFlags(logging, flags)
	return cmd
}

// addPathFlags adds the flags for the files and directories that the daemon uses. `dranuma node` and `dranuma doctor`
// share them.
func addPathFlags(flags *pflag.FlagSet, paths *node.Paths) {
	flags.StringVar(&paths.ConfigFile, "config", "", "NodeConfig file; without one, the defaults apply")
	flags.StringVar(&paths.GroupsFile, "node-groups", "",
		"file with a list of nodeSelector and config, of which the first to match this Node replaces --config")
	addHostFlags(flags, paths)
	flags.StringVar(&paths.KubeletRoot, "kubelet-root", "/var/lib/kubelet",
		"directory that holds the state files of the kubelet's managers, and its pod-resources socket")
	flags.StringVar(&paths.RegistrarDir, "kubelet-registrar-directory-path", kubeletplugin.KubeletRegistryDir,
		"directory in which the kubelet looks for plugins")
	flags.StringVar(&paths.PluginsDir, "kubelet-plugins-directory-path", kubeletplugin.KubeletPluginsDir,
		"directory below which the driver keeps its records")
	flags.StringVar(&paths.CDIRoot, "cdi-root", kubeletplugin.DefaultCDIDir,
		"directory in which the container runtime looks for CDI specs")
	flags.StringVar(&paths.NRISocket, "nri-socket", api.DefaultSocketPath, "NRI socket of the container runtime")
	flags.StringVar(&paths.HookDir, "hook-dir", "",
		"directory, not mounted noexec, in which to install the hook; without one, it is below the plugins directory")
}

// addHostFlags adds those of the path flags that lead to the cgroups and the roster.
func addHostFlags(flags *pflag.FlagSet, paths *node.Paths) {
	flags.StringVar(&paths.HostRoot, "host-root", "/", "directory that holds the machine's sys and proc")
	flags.StringVar(&paths.RunDir, "run-dir", "/run/dranuma",
		"directory, on a tmpfs, that the daemon shares with the hook")
}
