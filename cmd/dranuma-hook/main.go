// Command dranuma-hook is the CDI hook that pins a container to its claims. The
// container runtime runs it, with the arguments in the claim's CDI spec.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/dranuma/dranuma/pkg/cli/buildinfo"
	"github.com/dranuma/dranuma/pkg/pinning"
)

// version can be set at build time, with -ldflags "-X main.version=...".
var version string

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println("dranuma-hook version", buildinfo.Version(version))
		return
	}
	// The hook runs on the host, so its root is "/". Tests set HOST_ROOT to point it at a made-up machine.
	hostRoot := cmp.Or(os.Getenv("HOST_ROOT"), "/")
	// The context needs no deadline: the runtime enforces the timeout in the CDI spec.
	if err := pinning.RunHook(context.Background(), hostRoot, os.Args, os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "dranuma-hook:", err)
		os.Exit(1)
	}
}
