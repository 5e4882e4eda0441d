package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/topology"
	"github.com/dranuma/dranuma/pkg/topology/synthetic"
)

// machineFlags describe a node that is in no cluster.
type machineFlags struct {
	hostRoot, spec, config string
}

func addMachineFlags(cmd *cobra.Command) *machineFlags {
	f := &machineFlags{}
	cmd.Flags().StringVar(&f.hostRoot, "host-root", "", "the `directory` that holds a machine's sys/ and proc/")
	cmd.Flags().StringVar(&f.spec, "machine", "", "the `description` of a machine, such as sockets=2,cores=16,threads=2,memory=256Gi; cores are per socket")
	cmd.Flags().StringVar(&f.config, "config", "", "a NodeConfig `file`, in YAML or JSON")
	return f
}

// stock returns what the driver would offer once it has provisioned hugepages,
// beside a kubelet with its default reservations.
func (f *machineFlags) stock(cmd *cobra.Command, cfg v1alpha1.NodeConfig) (*assign.Stock, error) {
	machine, err := f.machine()
	if err != nil {
		return nil, err
	}
	cli.Warn(cmd, machine.Warnings)
	if machine, err = allocatable.Provisioned(machine, cfg); err != nil {
		return nil, err
	}
	offer, err := allocatable.Compute(machine, cfg, allocatable.Kubelet{})
	if err != nil {
		return nil, err
	}
	cli.Warn(cmd, offer.Warnings)
	return assign.NewStock(machine, offer), nil
}

func (f *machineFlags) machine() (*topology.Machine, error) {
	if (f.hostRoot == "") == (f.spec == "") {
		return nil, errors.New("give either --host-root, such as / for this machine, or --machine, such as sockets=2,cores=16,threads=2")
	}
	if f.hostRoot != "" {
		return topology.Read(f.hostRoot)
	}
	spec, err := synthetic.Parse(f.spec)
	if err != nil {
		return nil, fmt.Errorf("--machine: %w", err)
	}
	return spec.Machine(), nil
}
