package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/explain"
	"github.com/dranuma/dranuma/pkg/kubectl/fetch"
)

// searchTimeout is how long `kubectl numa explain` may spend trying a Pending pod's claims on all the nodes.
const searchTimeout = 30 * time.Second

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain POD",
		Short: "Say why a pod is Pending, or where it is placed",
		Long: `Say why a pod is Pending, or where it is placed and what it did not get, and what to
change. The claims of a Pending pod go through the scheduler's allocator on each node.

The exit status is 0 if the pod has its node and its claims, 1 if it waits for either,
and 2 for bad input, such as a pod that does not exist.`,
		Example: `  kubectl numa explain database-0
  kubectl numa explain -n shop pod/cart -o json`,
		Args: cobra.ExactArgs(1),
	}
	flags := addClusterFlags(cmd)
	output := cli.AddOutput(cmd, cli.Text, cli.Wide, cli.JSON, cli.YAML)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return flags.complete(fetch.Reader.PodNames)(cmd, args, prefix)
	}

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := podName(args[0])
		if err != nil {
			return cli.BadInput(err)
		}
		reader, err := flags.reader()
		if err != nil {
			return err
		}
		pod, err := reader.Pod(cmd.Context(), name)
		if apierrors.IsNotFound(err) {
			return cli.BadInput(printable(err))
		} else if err != nil {
			return printable(err)
		}
		cluster, err := reader.ClusterFor(cmd.Context(), pod)
		if err != nil {
			return printable(err)
		}
		warnOfGaps(cmd, cluster.Gaps)
		ctx, cancel := context.WithTimeout(cmd.Context(), searchTimeout)
		defer cancel()
		report := explain.Pod(ctx, pod, cluster)
		err = output.Print(cmd.OutOrStdout(), report, func() string { return report.Text(output.Format == cli.Wide) })
		if err == nil && report.Waits() {
			return fmt.Errorf("pod %s is waiting", name)
		}
		return err
	}
	return cmd
}

// podName returns the pod name in a command-line argument. The argument is either NAME or pod/NAME, which is the form
// that `kubectl get -o name` prints.
func podName(arg string) (string, error) {
	name := arg
	if kind, rest, _ := strings.Cut(arg, "/"); rest != "" && (kind == "pod" || kind == "pods" || kind == "po") {
		name = rest
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%q is not the name of a pod; give NAME or pod/NAME, and the namespace with -n", arg)
	}
	return name, nil
}
