package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// noEnvironmentAnnotation marks a root command whose flags are not read from environment variables.
const noEnvironmentAnnotation = "dranuma/no-environment"

// IgnoreEnvironment makes [Run] take the flags of the root command and its subcommands from the command line alone. It
// is for tools that run in people's shells, where names such as CONFIG, MACHINE and OUTPUT mean something else.
func IgnoreEnvironment(root *cobra.Command) {
	if root.Annotations == nil {
		root.Annotations = map[string]string{}
	}
	root.Annotations[noEnvironmentAnnotation] = "true"
}

// environment maps each flag to the name of its environment variable. It lacks the flags that cobra adds while it
// executes a command, so a variable that happens to be called VERSION or HELP has no effect.
type environment map[*pflag.Flag]string

// bind assigns an environment variable to each of cmd's own flags, and names the variable in the flag's help. It also
// wraps cmd.Args with [environment.apply], which reads the variables. Cobra calls cmd.Args right after it has parsed
// the flags.
func (e environment) bind(cmd *cobra.Command) {
	if cmd.Root().Annotations[noEnvironmentAnnotation] != "" {
		return
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		e[flag] = strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Usage += " [$" + e[flag] + "]"
	})
	if !cmd.Runnable() {
		return
	}
	checkArgs := cmd.Args
	if checkArgs == nil {
		checkArgs = cobra.ArbitraryArgs
	}
	cmd.Args = cobra.MatchAll(checkArgs, e.apply)
}

// apply sets flags of cmd from their environment variables. It skips a flag that was given on the command line, and a
// flag whose variable is empty.
func (e environment) apply(cmd *cobra.Command, _ []string) error {
	var errs []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if text := os.Getenv(e[flag]); text != "" && !flag.Changed {
			if err := cmd.Flags().Set(flag.Name, text); err != nil {
				errs = append(errs, fmt.Errorf("environment variable %s: %w", e[flag], err))
			}
		}
	})
	return errors.Join(errs...)
}
