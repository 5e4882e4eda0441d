// Command kubectl-numa is the kubectl plugin for users of the dranuma driver.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
)

// version is set at build time, with -ldflags "-X main.version=...".
var version = "devel"

func main() {
	os.Exit(cli.Run(context.Background(), newRootCommand()))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "kubectl-numa",
		Short:   "Plan claims for exclusive CPUs, NUMA-local memory and hugepages",
		Version: version,
	}
	root.AddCommand(newConvertCommand(), newSimulateCommand())
	cli.IgnoreEnvironment(root)
	return root
}
