package main

import (
	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/node"
)

func newCheckUninstallCommand() *cobra.Command {
	var kube kubeFlags
	cmd := &cobra.Command{
		Use:   "check-uninstall",
		Short: "Fail if the cluster still has claims that need the driver",
		Long: "Lists the cluster's ResourceClaims, and exits with status 1 if any has a device of this driver. " +
			`The chart runs it before "helm uninstall".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := kube.client()
			if err != nil {
				return cli.BadInput(err)
			}
			return node.CheckUninstall(cmd.Context(), client)
		},
	}
	kube.add(cmd.Flags())
	return cmd
}
