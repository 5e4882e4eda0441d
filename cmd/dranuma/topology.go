package main

import (
	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/cmd/internal/offline"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/node/inventory"
)

func newTopologyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topology",
		Short: "Show the machine, and what each NUMA node has left for claims",
		Long: `Show the machine's NUMA nodes, L3 caches, cores and memory, and for each NUMA
node its capacity, each deduction, and what is allocatable to claims.

` + offlineNote,
		Example: `  dranuma topology --config node-config.yaml
  dranuma topology --host-root ./captured -o json`,
		Args: cobra.NoArgs,
	}
	flags := offline.AddFlags(cmd)
	flags.ReadWithheld = inventory.ReadWithheld
	output := cli.AddOutput(cmd, cli.Text, cli.JSON, cli.YAML)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		node, err := flags.Load(cmd)
		if err != nil {
			return cli.BadInput(err)
		}
		return output.Print(cmd.OutOrStdout(), node, func() string { return node.Picture() + "\n" + node.Accounts.Table() })
	}
	return cmd
}

// offlineNote is help text for the commands that need no cluster. It states what [offline.Flags.Load] assumes.
const offlineNote = `No cluster is needed, so the kubelet is assumed to have its default reservations.
The config's hugepage pools are shown as if they were in place, and reclaimed time
as on an idle machine; nothing is changed.`
