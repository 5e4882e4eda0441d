package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// Format is a value of the --output flag.
type Format string

// The output formats. A command renders Text and Wide itself.
const (
	Text Format = "text"
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

// Output is the --output flag of a command.
type Output struct {
	Format  Format
	allowed []string
}

// AddOutput gives cmd an --output flag that takes the given formats.
func AddOutput(cmd *cobra.Command, byDefault Format, others ...Format) *Output {
	o := &Output{Format: byDefault, allowed: []string{string(byDefault)}}
	for _, format := range others {
		o.allowed = append(o.allowed, string(format))
	}
	cmd.Flags().VarP(o, "output", "o", "one of "+strings.Join(o.allowed, ", "))
	// This fails only for a flag that is missing, or that has a function already.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(o.allowed, cobra.ShellCompDirectiveNoFileComp))
	return o
}

// Set implements pflag.Value.
func (o *Output) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(o.allowed, text) {
		return fmt.Errorf("choose one of %s", strings.Join(o.allowed, ", "))
	}
	o.Format = Format(text)
	return nil
}

// String implements pflag.Value.
func (o *Output) String() string { return string(o.Format) }

// Type implements pflag.Value.
func (*Output) Type() string { return "format" }

// Encode writes object as YAML if that was chosen, and otherwise as JSON.
func (o *Output) Encode(w io.Writer, object any) error {
	if o.Format != YAML {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(object)
	}
	data, err := yaml.Marshal(object)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
