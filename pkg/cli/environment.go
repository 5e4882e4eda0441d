package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableAnnotation holds the name of a flag's environment variable. The flags
// that cobra adds later have none, so that a stray VERSION or HELP does no harm.
const variableAnnotation = "dranuma/variable"

// noEnvironmentAnnotation marks a root command whose flags have no variables.
const noEnvironmentAnnotation = "dranuma/no-environment"

// IgnoreEnvironment makes [Run] take the flags of root and its subcommands from
// the command line alone. It is for tools that run in people's shells, where
// names such as CONFIG, MACHINE and OUTPUT mean something else.
func IgnoreEnvironment(root *cobra.Command) {
	if root.Annotations == nil {
		root.Annotations = map[string]string{}
	}
	root.Annotations[noEnvironmentAnnotation] = "true"
}

// bindEnvironment gives a variable to each flag that cmd defines, and makes cmd
// read them. It hooks into the check of the arguments, which cobra runs right
// after it has parsed the flags.
func bindEnvironment(cmd *cobra.Command) {
	if cmd.Root().Annotations[noEnvironmentAnnotation] != "" {
		return
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations == nil {
			flag.Annotations = map[string][]string{}
		}
		variable := strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Annotations[variableAnnotation] = []string{variable}
		flag.Usage += " [$" + variable + "]"
	})
	if !cmd.Runnable() {
		return
	}
	checkArgs := cmd.Args
	if checkArgs == nil {
		checkArgs = cobra.ArbitraryArgs
	}
	cmd.Args = cobra.MatchAll(checkArgs, func(cmd *cobra.Command, _ []string) error {
		return applyEnvironment(cmd.Flags())
	})
}

// applyEnvironment treats an empty variable as unset.
func applyEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[variableAnnotation] {
			if text := os.Getenv(variable); text != "" && !flag.Changed {
				if err := flags.Set(flag.Name, text); err != nil {
					errs = append(errs, fmt.Errorf("environment variable %s: %w", variable, err))
				}
			}
		}
	})
	return errors.Join(errs...)
}
