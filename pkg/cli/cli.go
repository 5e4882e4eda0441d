// Package cli gives the project's commands their common behaviour: exit
// statuses, flags from the environment, and output formats.
package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	statusSuccess  = 0
	statusFailure  = 1
	statusBadInput = 2
)

type badInputError struct{ error }

func (e badInputError) Unwrap() error { return e.error }

// BadInput marks err as the fault of what the user passed, which makes [Run]
// return 2. It returns nil for nil.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return badInputError{err}
}

// Run executes root, prints any error, and returns the exit status: 0 for
// success, 2 for wrong usage or [BadInput], and 1 for every other error.
//
// Each flag of each command that the command line leaves unset takes its value
// from the environment: --host-root from HOST_ROOT. That happens before any of
// the command's hooks, and before cobra looks for required flags. Commands do
// their work in RunE: an error from any earlier hook counts as wrong usage.
func Run(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	started := false
	visit(root, func(cmd *cobra.Command) {
		bindEnvironment(cmd)
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return statusSuccess
	}
	root.PrintErrf("%s: %v\n", root.Name(), err)
	if !started {
		root.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return statusBadInput
	}
	if errors.As(err, &badInputError{}) {
		return statusBadInput
	}
	return statusFailure
}

// Warn prints warnings to standard error, where they do not spoil the output.
func Warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
}

func visit(cmd *cobra.Command, do func(*cobra.Command)) {
	do(cmd)
	for _, sub := range cmd.Commands() {
		visit(sub, do)
	}
}
