// Command kubectl-numa is the kubectl plugin for users of the dranuma driver.
package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/cli/buildinfo"
)

// version can be set at build time, with -ldflags "-X main.version=...".
var version string

func main() {
	version = buildinfo.Version(version)
	root := newRootCommand()
	root.SetArgs(arguments(os.Args))
	os.Exit(cli.Run(context.Background(), root))
}

// arguments returns the command-line arguments to pass to cobra. For tab completion, kubectl runs a program called
// kubectl_complete-numa. If this program was started under that name, the result begins with cobra's completion
// command. The user can therefore enable completion with just a symbolic link of that name.
func arguments(argv []string) []string {
	if strings.HasPrefix(filepath.Base(argv[0]), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, argv[1:]...)
	}
	return argv[1:]
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "kubectl-numa",
		Short:   "Plan and inspect claims for exclusive CPUs, NUMA-local memory and hugepages",
		Version: version,
	}
	root.AddCommand(newConvertCommand(), newExplainCommand(), newSimulateCommand(), newTopCommand())
	cli.IgnoreEnvironment(root)
	return root
}
