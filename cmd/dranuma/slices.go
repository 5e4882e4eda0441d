package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/cmd/internal/offline"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/node/inventory"
	"github.com/dranuma/dranuma/pkg/offer/slices"
)

func newSlicesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "slices",
		Short: "Print the ResourceSlices that the machine would publish",
		Long: `Print the ResourceSlices that the machine would publish, as a v1 List.

` + offlineNote,
		Example: `  dranuma slices
  dranuma slices --config node-config.yaml -o json`,
		Args: cobra.NoArgs,
	}
	flags := offline.AddFlags(cmd)
	flags.ReadWithheld = inventory.ReadWithheld
	nodeName := cmd.Flags().String("node-name", "localhost", "the `name` of the node and its pool")
	output := cli.AddOutput(cmd, cli.YAML, cli.JSON)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if problems := validation.IsDNS1123Subdomain(*nodeName); len(problems) > 0 {
			return cli.BadInput(fmt.Errorf("--node-name %.80q: %s", *nodeName, problems[0]))
		}
		node, err := flags.Load(cmd)
		if err != nil {
			return cli.BadInput(err)
		}
		return output.Encode(cmd.OutOrStdout(), slices.List(*nodeName, node.Offer.Ordered(nil)))
	}
	return cmd
}
