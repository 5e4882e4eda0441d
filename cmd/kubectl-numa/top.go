package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/fetch"
	"github.com/dranuma/dranuma/pkg/kubectl/top"
)

// maxDrawn is the maximum number of nodes whose CPUs `kubectl numa top` draws by default. With more nodes it prints the
// summary table instead, unless the user named the nodes as arguments.
const maxDrawn = 4

func newTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top [NODE...]",
		Short: "Show who holds what on each node, and what is free",
		Long: fmt.Sprintf(`Draw each node's NUMA nodes, L3 caches and cores, with who holds what and what is free.
Amounts are free/total, as the scheduler counts them; they are not a measure of load.

More than %d nodes get a line each, unless they are named or --summary=false is given.`, maxDrawn),
		Example: `  kubectl numa top
  kubectl numa top worker-2 -o wide
  kubectl numa top -l node-role.kubernetes.io/worker --summary`,
	}
	flags := addClusterFlags(cmd)
	output := cli.AddOutput(cmd, cli.Text, cli.Wide, cli.JSON, cli.YAML)
	selector := cmd.Flags().StringP("selector", "l", "", "a label `query` for the nodes, such as zone=a,pool!=batch")
	summary := cmd.Flags().Bool("summary", false, "show a line for each node, and no picture")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		names, directive := flags.complete(fetch.Reader.NodeNames)(cmd, args, word)
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), directive
	}

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if _, err := labels.Parse(*selector); err != nil {
			return cli.BadInput(fmt.Errorf("--selector: %w", err))
		}
		reader, err := flags.reader()
		if err != nil {
			return err
		}
		cluster, err := reader.Nodes(cmd.Context(), names, *selector)
		if err != nil {
			return printable(err)
		}
		warnOfGaps(cmd, cluster.Gaps)
		report := top.New(cluster)
		for _, name := range names {
			if !slices.ContainsFunc(report.Nodes, func(node top.Node) bool { return node.Name == name }) {
				return cli.BadInput(fmt.Errorf("found no node %q; `kubectl numa top --summary` lists them", name))
			}
		}
		if len(report.Nodes) == 0 {
			cli.Warn(cmd, []string{"found no nodes"})
		}
		view := report.Picture
		tooManyToDraw := len(names) == 0 && len(report.Nodes) > maxDrawn
		if *summary || tooManyToDraw && !cmd.Flags().Changed("summary") {
			view = report.Summary
		}
		style := top.Style{Wide: output.Format == cli.Wide, Color: cli.WantsColor(cmd.OutOrStdout())}
		return output.Print(cmd.OutOrStdout(), report, func() string { return view(style) })
	}
	return cmd
}
