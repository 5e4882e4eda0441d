// Command dranuma-hook is the CDI hook that pins a container to its claims. The
// container runtime runs it, with the arguments in the claim's CDI spec.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/dranuma/dranuma/pkg/hook"
)

// version is set at build time, with -ldflags "-X main.version=...".
var version = "devel"

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println("dranuma-hook version", version)
		return
	}
	// The CDI spec sets the time limit. It sets no environment, so HOST_ROOT is
	// there only for a runtime that works on a made-up machine.
	if err := hook.Run(context.Background(), cmp.Or(os.Getenv("HOST_ROOT"), "/"), os.Args, os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "dranuma-hook:", err)
		os.Exit(1)
	}
}
