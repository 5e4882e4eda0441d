package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/topology"
)

func newTopologyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topology",
		Short: "Show the machine's NUMA nodes, L3 caches, cores and memory",
		Example: `  dranuma topology
  dranuma topology --host-root ./captured -o json`,
		Args: cobra.NoArgs,
	}
	hostRoot := cmd.Flags().String("host-root", "/", "the `directory` that holds the machine's sys/ and proc/")
	output := cli.AddOutput(cmd, cli.Text, cli.JSON, cli.YAML)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		machine, err := topology.Read(*hostRoot)
		if err != nil {
			return cli.BadInput(err)
		}
		cli.Warn(cmd, machine.Warnings)
		if output.Format != cli.Text {
			return output.Encode(cmd.OutOrStdout(), machine)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), machine.Picture())
		return err
	}
	return cmd
}
