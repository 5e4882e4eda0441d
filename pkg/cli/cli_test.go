package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestRun(t *testing.T) {
	tests := []struct {
		name, args, variable string
		err                  error
		status               int
		output               string
	}{
		{name: "the environment fills a required, inherited flag", args: "sub", variable: "3", output: "count 3"},
		{name: "the command line wins", args: "sub --the-count 4", variable: "3", output: "count 4"},
		{name: "help names the variable", args: "sub --help", output: "[$THE_COUNT]"},
		{name: "a bad variable is named", args: "sub", variable: "x", status: 2, output: "THE_COUNT"},
		{name: "a missing flag", args: "sub", status: 2, output: "the-count"},
		{name: "an unknown flag", args: "sub --what", status: 2, output: "'tool sub --help'"},
		{name: "an unknown format", args: "sub -o xml", status: 2, output: "one of text, json"},
		{name: "an unknown command", args: "sup", status: 2, output: "Did you mean"},
		{name: "a stray argument", args: "sub x", variable: "1", status: 2, output: `"x"`},
		{name: "a failure", args: "sub", variable: "1", err: errors.New("no"), status: 1, output: "tool: no"},
		{name: "wrapped bad input", args: "sub", variable: "1", err: fmt.Errorf("a: %w", BadInput(errors.New("b"))), status: 2, output: "tool: a: b"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Setenv("THE_COUNT", tt.variable)
			root := &cobra.Command{Use: "tool"}
			count := root.PersistentFlags().Int("the-count", 0, "a count")
			if err := root.MarkPersistentFlagRequired("the-count"); err != nil {
				t.Fatal(err)
			}
			sub := &cobra.Command{Use: "sub", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
				cmd.Println("count", *count)
				return tt.err
			}}
			AddOutput(sub, Text, JSON)
			root.AddCommand(sub)
			var out strings.Builder
			root.SetOut(&out)
			root.SetErr(&out)
			root.SetArgs(strings.Fields(tt.args))

			if status := Run(t.Context(), root); status != tt.status || !strings.Contains(out.String(), tt.output) {
				t.Errorf("got status %d and %q, want %d and %q", status, &out, tt.status, tt.output)
			}
		})
	}
}
