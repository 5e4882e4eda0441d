//go:build nocontroller

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

// wholeProgram is the name, in the image, of a build of this program that has the controller. The daemon's build lacks
// it, because Go initialises every package that is linked, and those of the controller would take memory on every node.
const wholeProgram = "dranuma-controller"

func newControllerCommand() *cobra.Command { return handedOver("controller", controllerShort) }

func newUngateCommand() *cobra.Command { return handedOver("ungate", ungateShort) }

// handedOver returns a command that leaves its flags, its help and its work to [wholeProgram].
func handedOver(name, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, DisableFlagParsing: true,
		RunE: func(*cobra.Command, []string) error { return handOver() },
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { cmd.PrintErrln(handOver()) })
	return cmd
}

// handOver replaces this process with [wholeProgram], with the same arguments and environment.
// It returns only if that fails.
func handOver() error {
	self, err := os.Executable()
	if err == nil {
		err = syscall.Exec(filepath.Join(filepath.Dir(self), wholeProgram), os.Args, os.Environ())
	}
	return fmt.Errorf("run %s, which belongs beside the image's dranuma binary: %w", wholeProgram, err)
}
