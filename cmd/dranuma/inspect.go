package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/node"
	"github.com/dranuma/dranuma/pkg/node/inspect"
)

// maxInspection is the longest that `dranuma inspect` watches. For longer, there are the metrics about holders.
const maxInspection = 10 * time.Minute

func newInspectCommand() *cobra.Command {
	var opts inspect.Options
	var paths node.Paths
	cmd := &cobra.Command{
		Use:   "inspect [POD]",
		Short: "Show what a node's pinned containers really have, and what disturbs them",
		Long: "Watches the containers that run with claims for a few seconds. For each, it shows the CPUs and memory " +
			"nodes, remote pages, throttling, and the interrupts and foreign threads on its CPUs, with a fix for each " +
			"finding. POD is NAME or NAMESPACE/NAME. It changes nothing.",
		Example: `  kubectl -n dranuma exec DRIVER_POD -- dranuma inspect trading/feed-0
  kubectl -n dranuma exec DRIVER_POD -- dranuma inspect --duration 30s -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().DurationVar(&opts.Duration, "duration", 3*time.Second, "time for which to watch")
	addHostFlags(cmd.Flags(), &paths)
	output := cli.AddOutput(cmd, cli.Text, cli.JSON)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if opts.Duration <= 0 || opts.Duration > maxInspection {
			return cli.BadInput(fmt.Errorf("--duration is %s; give a time up to %s, such as 10s", opts.Duration, maxInspection))
		}
		opts.HostRoot, opts.Host, opts.Pod = paths.HostRoot, paths.Host(), strings.Join(args, "")
		report, err := inspect.Observe(cmd.Context(), opts)
		if errors.Is(err, inspect.ErrNoHolder) {
			return cli.BadInput(err)
		} else if err != nil {
			return err
		}
		return output.Print(cmd.OutOrStdout(), report, report.Text)
	}
	return cmd
}
