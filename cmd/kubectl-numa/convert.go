package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
)

func newConvertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Rewrite pods and workloads to use claims",
		Long: `Rewrite pods and workloads to get their CPUs, memory and hugepages from a claim. No
cluster is needed.

Each Pod, Deployment, StatefulSet, DaemonSet, Job and CronJob is converted, unless it is
labelled dra.numa/align: "false", and follows the ResourceClaimTemplate that it needs.
Other objects pass through. The annotations dra.numa/max-numa-nodes, dra.numa/class,
dra.numa/config and dra.numa/align-with of a pod steer its conversion. A template that
dra.numa/align-with names must be in the files too.

The exit status is 1 if a pod cannot be converted, and 2 for bad input. Nothing is
written to standard output then.`,
		Example: `  kubectl-numa convert -f deployment.yaml | kubectl apply -f -
  helm template ./app | kubectl-numa convert -f - | kubectl-numa simulate --host-root / -f -`,
		Args: cobra.NoArgs,
	}
	files := addFilenameFlag(cmd)
	output := cli.AddOutput(cmd, cli.YAML, cli.JSON)
	var options convert.Options
	cmd.Flags().BoolVar(&options.NodeAllocatableMapping, "node-allocatable-mapping", false,
		"convert for nodes whose NodeConfig sets nodeAllocatableMapping")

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
			return errors.Join(converted.Refusals...)
		}
		write := manifest.WriteYAML
		if output.Format == cli.JSON {
			write = manifest.WriteJSON
		}
		return write(cmd.OutOrStdout(), converted.Objects)
	}
	return cmd
}
