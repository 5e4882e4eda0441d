package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/topology"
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
	source := addMachineFlags(cmd)
	output := cli.AddOutput(cmd, cli.Text, cli.JSON, cli.YAML)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := source.divide(cmd)
		if err != nil {
			return cli.BadInput(err)
		}
		if output.Format != cli.Text {
			return output.Encode(cmd.OutOrStdout(), report)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n%s", report.Picture(), report.Accounts.Table())
		return err
	}
	return cmd
}

const offlineNote = `No cluster is needed, so the kubelet is assumed to have its default reservations.
The config's hugepage pools are shown as if they were in place, and reclaimed time
as on an idle machine; nothing is changed.`

// machineFlags name a machine and its configuration.
type machineFlags struct{ hostRoot, configPath string }

// dividedMachine is a machine with what it would offer.
type dividedMachine struct {
	*topology.Machine
	Accounts allocatable.Accounts `json:"accounts"`
	Offer    *allocatable.Offer   `json:"offer"`
}

func addMachineFlags(cmd *cobra.Command) *machineFlags {
	f := &machineFlags{}
	cmd.Flags().StringVar(&f.hostRoot, "host-root", "/", "the `directory` that holds the machine's sys/ and proc/")
	cmd.Flags().StringVar(&f.configPath, "config", "", "a NodeConfig `file`, in YAML or JSON")
	return f
}

// divide prints the warnings.
func (f *machineFlags) divide(cmd *cobra.Command) (*dividedMachine, error) {
	cfg, err := config.LoadNode(f.configPath)
	if err != nil {
		return nil, err
	}
	machine, err := topology.Read(f.hostRoot)
	if err != nil {
		return nil, err
	}
	cli.Warn(cmd, machine.Warnings)
	if machine, err = allocatable.Provisioned(machine, cfg); err != nil {
		return nil, err
	}
	offer, accounts, err := allocatable.Explain(machine, cfg, allocatable.Kubelet{})
	if err != nil {
		return nil, err
	}
	cli.Warn(cmd, offer.Warnings)
	return &dividedMachine{Machine: machine, Accounts: accounts, Offer: offer}, nil
}
