// Command dranuma is a Kubernetes DRA driver for exclusive CPUs, NUMA-local
// memory and hugepages.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/cli/buildinfo"
)

// These commands have two implementations; see handover.go.
const (
	controllerShort = "Run the optional admission webhooks"
	ungateShort     = "Release the pods that wait for network-aware placement"
)

// version can be set at build time, with -ldflags "-X main.version=...".
var version string

func main() {
	version = buildinfo.Version(version)
	os.Exit(cli.Run(context.Background(), newRootCommand()))
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "dranuma",
		Short:   "A DRA driver for exclusive CPUs, NUMA-local memory and hugepages",
		Version: version,
	}
	root.AddCommand(
		newCheckUninstallCommand(),
		newControllerCommand(),
		newDoctorCommand(),
		newInspectCommand(),
		newNodeCommand(),
		newSlicesCommand(),
		newTopologyCommand(),
		newUngateCommand(),
	)
	return root
}
