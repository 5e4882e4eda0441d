package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/kubectl/fetch"
)

// completionTimeout keeps tab completion from hanging the user's shell if the cluster does not answer.
const completionTimeout = 5 * time.Second

// clusterFlags are kubectl's connection flags, such as --kubeconfig, --context and --namespace.
type clusterFlags struct{ *genericclioptions.ConfigFlags }

func addClusterFlags(cmd *cobra.Command) clusterFlags {
	f := clusterFlags{genericclioptions.NewConfigFlags(true)}
	f.AddFlags(cmd.Flags())
	// The errors can be ignored: registering fails only if the flag does not exist, or has a completion function already.
	_ = cmd.RegisterFlagCompletionFunc("namespace", f.complete(fetch.Reader.NamespaceNames))
	_ = cmd.RegisterFlagCompletionFunc("context", f.completeContexts)
	return f
}

// reader returns a [fetch.Reader] for the cluster and namespace that the flags choose. It marks errors with
// [cli.BadInput].
func (f clusterFlags) reader() (fetch.Reader, error) {
	config, err := f.ToRESTConfig()
	if err != nil {
		return fetch.Reader{}, cli.BadInput(fmt.Errorf("load the kubeconfig: %w", err))
	}
	namespace, _, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return fetch.Reader{}, cli.BadInput(err)
	}
	// Turn the client's rate limit off. Requests are made one at a time, so the limit would only slow down long lists.
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	return fetch.Reader{Client: client, Namespace: namespace}, cli.BadInput(err)
}

// complete returns a function that completes a word in the shell with names from the cluster. If the cluster cannot be
// read, the function offers no names, and writes the error only to cobra's debug log.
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
		return withPrefix(names, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeContexts completes a word in the shell with the names of the kubeconfig's contexts.
func (f clusterFlags) completeContexts(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
	config, _ := f.ToRawKubeConfigLoader().RawConfig() // A kubeconfig that cannot be read has no contexts.
	return withPrefix(slices.Sorted(maps.Keys(config.Contexts)), word), cobra.ShellCompDirectiveNoFileComp
}

func withPrefix(names []string, prefix string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

// printable returns an error with err's text made safe for a terminal, since the text may come from the API server.
func printable(err error) error { return errors.New(cli.Printable(err.Error())) }

// warnOfGaps prints the warnings from the field Gaps of a snapshot.Cluster. Each warning names a kind of object that
// the user has no permission to read.
func warnOfGaps(cmd *cobra.Command, gaps []string) {
	for _, gap := range gaps {
		cli.Warn(cmd, []string{cli.Printable(gap)})
	}
}
