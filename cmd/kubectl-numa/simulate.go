package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/cmd/internal/offline"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/simulate"
	"github.com/dranuma/dranuma/pkg/placement"
)

func newSimulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate (--host-root DIR | --machine SPEC) -f FILE",
		Short: "Show whether pods and claims would fit a machine, and where",
		Long: `Show whether pods and claims would fit a machine, and where. No cluster is needed.

Each Pod in the files, and each replica of a workload, goes in order through the
scheduler's allocator and the driver's placement with all of its claims, and keeps what
it gets. A pod labelled dra.numa/align: "true" is converted first, as by the controller.
A ResourceClaim or ResourceClaimTemplate that no pod names counts once. DeviceClasses in
the files are used.

The exit status is 0 if everything fits, 1 if a pod or claim does not, and 2 for bad input.`,
		Example: `  kubectl-numa simulate --machine sockets=2,cores=96,threads=2,memory=768Gi --nodes 4 -f app.yaml
  helm template ./app | kubectl-numa simulate --host-root / --config node-config.yaml -f - -o json`,
		Args: cobra.NoArgs,
	}
	flags := offline.AddFlagsWithSpec(cmd)
	files := addFilenameFlag(cmd)
	output := cli.AddOutput(cmd, cli.Text, cli.JSON)
	nodes := cmd.Flags().Int("nodes", 1, "the `number` of equal machines")
	maxPods := cmd.Flags().Int("max-pods", simulate.DefaultMaxPods, "the `number` of pods that each kubelet allows")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *nodes < 1 || *nodes > simulate.MaxNodes {
			return cli.BadInput(fmt.Errorf("--nodes is %d; give a number from 1 to %d", *nodes, simulate.MaxNodes))
		}
		if *maxPods < 1 {
			return cli.BadInput(fmt.Errorf("--max-pods is %d; give 1 or more", *maxPods))
		}
		node, err := flags.Load(cmd)
		if err != nil {
			return cli.BadInput(err)
		}
		objects, err := readManifests(cmd, *files)
		if err != nil {
			return cli.BadInput(err)
		}
		input := simulate.Input{
			Config: node.Config, Nodes: *nodes, Allocatable: simulate.AllocatableOf(node.Accounts, *maxPods),
		}
		warnings, err := input.Read(objects)
		if err != nil {
			return cli.BadInput(err)
		}
		cli.Warn(cmd, warnings)
		result, err := simulate.Run(cmd.Context(), placement.NewPlacer(node.Machine, node.Offer), input)
		if err != nil {
			return err
		}
		return cmp.Or(output.Print(cmd.OutOrStdout(), result, result.Text), result.Err())
	}
	return cmd
}
