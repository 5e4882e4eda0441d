package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
)

func newConvertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Rewrite pods and workloads to use claims",
		Long: `Rewrite pods and workloads to get their CPUs, memory and hugepages from a claim. No
cluster is needed.

Each Pod is converted, and each pod template in an object of any kind, unless it is
labelled dra.numa/align: "false". It follows the ResourceClaimTemplate that it needs.
Everything else passes through. The annotations dra.numa/max-numa-nodes, dra.numa/class,
dra.numa/config and dra.numa/align-with of a pod steer its conversion. A template that
dra.numa/align-with names must be in the files too. The last line on standard error
counts the pods that were converted, and those that were left alone.

The exit status is 1 if a Pod, Deployment, StatefulSet, DaemonSet, Job, CronJob or
labelled pod template cannot be converted, unless --skip-ineligible is given. It is 2
for bad input. Nothing is written to standard output in either case.`,
		Example: `  kubectl-numa convert -f deployment.yaml | kubectl apply -f -
  helm template ./app | kubectl-numa convert --skip-ineligible --server-side -f - > app.yaml`,
		Args: cobra.NoArgs,
	}
	files := addFilenameFlag(cmd)
	output := cli.AddOutput(cmd, cli.YAML, cli.JSON)
	var options manifest.Options
	cmd.Flags().BoolVar(&options.NodeAllocatableMapping, "node-allocatable-mapping", false,
		"convert for nodes whose NodeConfig sets nodeAllocatableMapping")
	cmd.Flags().BoolVar(&options.SkipIneligible, "skip-ineligible", false,
		"leave a pod that cannot be converted as it is, with a warning, and convert the others")
	cmd.Flags().BoolVar(&options.ServerSide, "server-side", false,
		"convert for server-side apply and GitOps: each container names the claim once, and workloads share no template")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		objects, err := readManifests(cmd, *files)
		if err != nil {
			return cli.BadInput(err)
		}
		converted, err := manifest.Convert(objects, options)
		if err != nil {
			return cli.BadInput(err)
		}
		cli.Warn(cmd, converted.Warnings)
		if len(converted.Refusals) > 0 {
			return fmt.Errorf("%w\nnothing was written; with --skip-ineligible, there would be %s",
				errors.Join(converted.Refusals...), converted.Tally)
		}
		write := manifest.WriteYAML
		if output.Format == cli.JSON {
			write = manifest.WriteJSON
		}
		if err := write(cmd.OutOrStdout(), converted.Objects); err != nil {
			return err
		}
		cmd.PrintErrln(converted.Tally)
		return nil
	}
	return cmd
}
