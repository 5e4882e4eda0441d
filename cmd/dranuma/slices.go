package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/publish"
	"github.com/dranuma/dranuma/pkg/topology"
)

func newSlicesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "slices",
		Short: "Print the ResourceSlices that the machine would publish",
		Long: `Print the ResourceSlices that the machine would publish, as a v1 List.

No cluster is needed, so the kubelet is assumed to have its default reservations.`,
		Example: `  dranuma slices
  dranuma slices --config node-config.yaml -o json`,
		Args: cobra.NoArgs,
	}
	hostRoot := cmd.Flags().String("host-root", "/", "the `directory` that holds the machine's sys/ and proc/")
	configPath := cmd.Flags().String("config", "", "a NodeConfig `file`, in YAML or JSON")
	nodeName := cmd.Flags().String("node-name", "localhost", "the `name` of the node and its pool")
	output := cli.AddOutput(cmd, cli.YAML, cli.JSON)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if problems := validation.IsDNS1123Subdomain(*nodeName); len(problems) > 0 {
			return cli.BadInput(fmt.Errorf("--node-name %.80q: %s", *nodeName, problems[0]))
		}
		cfg, err := config.LoadNode(*configPath)
		if err != nil {
			return cli.BadInput(err)
		}
		machine, err := topology.Read(*hostRoot)
		if err != nil {
			return cli.BadInput(err)
		}
		cli.Warn(cmd, machine.Warnings)
		offer, err := allocatable.Compute(machine, cfg, allocatable.Kubelet{})
		if err != nil {
			return cli.BadInput(err)
		}
		cli.Warn(cmd, offer.Warnings)
		return output.Encode(cmd.OutOrStdout(), publish.List(*nodeName, offer))
	}
	return cmd
}
