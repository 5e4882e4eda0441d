package main

import (
	"os"
	"strings"
	"testing"
)

func TestSimulatePrintsWhatTheREADMEShows(t *testing.T) {
	t.Chdir("../..")
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, found := strings.Cut(string(readme), "$ go run ./cmd/kubectl-numa simulate ")
	if !found {
		t.Fatal("README.md has no example of simulate")
	}
	example, _, _ = strings.Cut(example, "```")
	args, shown, _ := strings.Cut(example, "\n")
	if status, out := execute(t, "", strings.Fields(args)...); status != 0 || out != shown {
		t.Errorf("the command exits with %d, and README.md should have:\n%s", status, out)
	}
}
