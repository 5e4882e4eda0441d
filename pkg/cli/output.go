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

// The output formats.
const (
	// Text is for people to read. Each command renders it in its own way.
	Text Format = "text"
	// Wide is like [Text], with more detail.
	Wide Format = "wide"
	// JSON prints a command's result as JSON.
	JSON Format = "json"
	// YAML prints a command's result as YAML.
	YAML Format = "yaml"
)

// Output is the --output flag of a command.
type Output struct {
	Format  Format
	allowed []string
}

// AddOutput gives cmd an --output flag that accepts the given formats. The result holds the choice once cmd runs.
func AddOutput(cmd *cobra.Command, byDefault Format, others ...Format) *Output {
	o := &Output{Format: byDefault, allowed: []string{string(byDefault)}}
	for _, format := range others {
		o.allowed = append(o.allowed, string(format))
	}
	cmd.Flags().VarP(o, "output", "o", "one of "+strings.Join(o.allowed, ", "))
	// The error can be ignored: registering fails only if the flag does not exist, or has a completion function already.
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

// Print writes the report as JSON or YAML, if the user chose one of those formats. For [Text] and [Wide], it calls the
// given function and writes the text that the function returns.
func (o *Output) Print(w io.Writer, report any, text func() string) error {
	if o.Format == JSON || o.Format == YAML {
		return o.Encode(w, report)
	}
	_, err := io.WriteString(w, text())
	return err
}

// Encode writes an object as YAML if the user chose that format, and otherwise as JSON.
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
