package main

import (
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
		Short: "Show whether claims would fit a machine, and where",
		Long: `Show whether claims would fit a machine, and where. No cluster is needed.

Each ResourceClaim and ResourceClaimTemplate in the files goes, in order, through the
scheduler's allocator and the driver's placement, and keeps what it gets. DeviceClasses
in the files are used, and other kinds are ignored.

The exit status is 0 if all claims fit, 1 if one does not, and 2 for bad input.`,
		Example: `  kubectl-numa simulate --machine sockets=2,cores=96,threads=2,coresPerL3=8,memory=768Gi -f claims.yaml
  helm template ./app | kubectl-numa simulate --host-root / --config node-config.yaml -f - -o json`,
		Args: cobra.NoArgs,
	}
	flags := offline.AddFlagsWithSpec(cmd)
	files := addFilenameFlag(cmd)
	output := cli.AddOutput(cmd, cli.Text, cli.JSON)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		node, err := flags.Load(cmd)
		if err != nil {
			return cli.BadInput(err)
		}
		input, err := readInput(cmd, *files)
		if err != nil {
			return cli.BadInput(err)
		}
		input.Config = node.Config
		result, err := simulate.Run(cmd.Context(), placement.NewPlacer(node.Machine, node.Offer), input)
		if err != nil {
			return err
		}
		err = output.Print(cmd.OutOrStdout(), result, result.Text)
		if misfits := result.Misfits(); err == nil && misfits > 0 {
			return fmt.Errorf("no fit for %d of %d claims", misfits, len(result.Claims))
		}
		return err
	}
	return cmd
}

// readInput collects the claims and DeviceClasses in the user's manifest files. It warns if there are no claims.
func readInput(cmd *cobra.Command, files []string) (input simulate.Input, err error) {
	objects, err := readManifests(cmd, files)
	if err != nil {
		return input, err
	}
	for _, object := range objects {
		if err := input.Add(object); err != nil {
			return input, err
		}
	}
	if len(input.Claims) == 0 {
		cli.Warn(cmd, []string{"the files hold no ResourceClaim or ResourceClaimTemplate"})
	}
	return input, nil
}
