package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

// The exit statuses that [Run] returns.
const (
	statusSuccess  = 0
	statusFailure  = 1
	statusBadInput = 2
)

type badInputError struct{ error }

func (e badInputError) Unwrap() error { return e.error }

// BadInput marks err as caused by the user's arguments or files, which makes [Run] return the exit status 2. If err is
// nil, it returns nil.
func BadInput(err error) error {
	if err == nil {
		return nil
	}
	return badInputError{err}
}

// Run executes the root command, prints any error, and returns the exit status: 0 for success, 2 for wrong usage or
// [BadInput], and 1 for every other error.
//
// A flag that the command line leaves unset takes its value from the environment, such as --host-root from HOST_ROOT.
// The variables are read before cobra calls PreRunE and the like, and before it checks for required flags. Commands
// must do their work in RunE, because any error before RunE starts counts as wrong usage.
func Run(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	started, variables := false, environment{}
	visit(root, func(cmd *cobra.Command) {
		variables.bind(cmd)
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

// Warn prints warnings to standard error, so that they do not mix with the results on standard output.
func Warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
}

// visit calls the given function for cmd and for all the commands below it.
func visit(cmd *cobra.Command, do func(*cobra.Command)) {
	do(cmd)
	for _, sub := range cmd.Commands() {
		visit(sub, do)
	}
}
