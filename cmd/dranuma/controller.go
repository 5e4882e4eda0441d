//go:build !nocontroller

package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/controller"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

func newControllerCommand() *cobra.Command {
	var opts controller.Options
	var kube kubeFlags
	logging := logsapi.NewLoggingConfiguration()
	cmd := &cobra.Command{
		Use:   "controller",
		Short: controllerShort,
		Long: "Gives a claim to each pod labelled dra.numa/align=true, and refuses claims that could never work. " +
			"With --network-aware, it also places the pods of AppGroups near their peers.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := opts.Validate(); err != nil {
				return cli.BadInput(err)
			}
			return serve(cmd.Context(), logging, kube, func(ctx context.Context, config *rest.Config) error {
				opts.REST = config
				klog.FromContext(ctx).Info("Starting", "version", version,
					"nodeAllocatableMapping", opts.Conversion.NodeAllocatableMapping)
				return controller.Run(ctx, opts)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Name, "name", "dranuma-controller",
		"name of the controller's Service, Secret, Lease and webhook configurations")
	flags.StringVar(&opts.Namespace, "namespace", "", "namespace of that Service, Secret and Lease")
	flags.StringVar(&opts.WebhookAddress, "webhook-address", ":9443", "address of the webhooks")
	flags.StringVar(&opts.HTTPAddress, "http-address", ":8080", "address of /healthz, /readyz and /metrics")
	flags.StringVar(&opts.CertDir, "cert-dir", "",
		"directory with tls.crt and tls.key; without one, the controller issues its own certificate")
	flags.BoolVar(&opts.LeaderElect, "leader-elect", true,
		"let only one replica look after templates and release gated pods")
	flags.BoolVar(&opts.Conversion.NodeAllocatableMapping, "node-allocatable-mapping", false,
		"convert pods for nodes that have nodeAllocatableMapping on")
	flags.DurationVar(&opts.TemplateGracePeriod, "template-grace-period", 2*time.Minute,
		"time for which a template outlives its last pod")
	flags.BoolVar(&opts.NetworkAware, "network-aware", false, "place the pods of AppGroups near their peers")
	flags.DurationVar(&opts.Network.Timeout, "network-timeout", time.Minute,
		"longest time for which a pod of an AppGroup is held")
	flags.StringVar(&opts.Network.Topology, "network-topology", diktyo.DefaultTopology, "name of the NetworkTopology")
	flags.StringVar(&opts.Network.TopologyNamespace, "network-topology-namespace", "default",
		"namespace of that NetworkTopology, for groups whose own has none")
	flags.StringVar(&opts.Network.Weights, "network-weights", diktyo.DefaultWeights,
		"name of the weights to use in that NetworkTopology")
	kube.add(flags)
	logsapi.AddFlags(logging, flags)
	return cmd
}
