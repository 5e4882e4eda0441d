package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/fetch"
	"github.com/dranuma/dranuma/pkg/terminal"
)

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 5 * time.Second

// clusterFlags are kubectl's flags. Only the commands that need a cluster have them.
type clusterFlags struct{ *genericclioptions.ConfigFlags }

func addClusterFlags(cmd *cobra.Command) clusterFlags {
	f := clusterFlags{genericclioptions.NewConfigFlags(true)}
	f.AddFlags(cmd.Flags())
	// These fail only for a flag that is missing, or that has a function already.
	_ = cmd.RegisterFlagCompletionFunc("namespace", f.complete(fetch.Reader.NamespaceNames))
	_ = cmd.RegisterFlagCompletionFunc("context", f.completeContexts)
	return f
}

func (f clusterFlags) reader() (fetch.Reader, error) {
	config, err := f.ToRESTConfig()
	if err != nil {
		return fetch.Reader{}, cli.BadInput(fmt.Errorf("load the kubeconfig: %w", err))
	}
	namespace, _, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return fetch.Reader{}, cli.BadInput(err)
	}
	// Requests are made one at a time, so a rate limit would only delay the pages.
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	return fetch.Reader{Client: client, Namespace: namespace}, cli.BadInput(err)
}

// complete offers the names that a reader lists.
func (f clusterFlags) complete(list func(fetch.Reader, context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var names []string
		reader, err := f.reader()
		if err == nil {
			names, err = list(reader, ctx)
		}
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func (f clusterFlags) completeContexts(_ *cobra.Command, _ []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	if config, err := f.ToRawKubeConfigLoader().RawConfig(); err == nil {
		for name := range config.Contexts {
			if strings.HasPrefix(name, prefix) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names, cobra.ShellCompDirectiveNoFileComp
}

// printable returns an error whose text, which a server may have written, is safe to show.
func printable(err error) error { return errors.New(terminal.Printable(err.Error())) }

func warnOfGaps(cmd *cobra.Command, gaps []string) {
	for _, gap := range gaps {
		cli.Warn(cmd, []string{terminal.Printable(gap)})
	}
}

// show writes a report as JSON or YAML if that was chosen, and otherwise its text.
func show(cmd *cobra.Command, output *cli.Output, report any, text func() string) error {
	if output.Format == cli.JSON || output.Format == cli.YAML {
		return output.Encode(cmd.OutOrStdout(), report)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text())
	return err
}
