package buildinfo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/cli/buildinfo"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const module = "github.com/dranuma/dranuma"

// Go records no version in a test's binary.
func TestVersionWithoutOneFromGo(t *testing.T) {
	for linked, want := range map[string]string{"1.2.3-rc.1": "1.2.3-rc.1", "": "devel"} {
		if got := buildinfo.Version(linked); got != want {
			t.Errorf("Version(%q) = %q, want %q", linked, got, want)
		}
	}
}

// The commands are built from a module that requires this one at a version, so Go records
// that version as it does for "go install".
func TestCommandsPrintTheVersionOfTheirModule(t *testing.T) {
	dir := t.TempDir()
	run := func(name string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
		output, err := process.Output(cmd)
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(output)
	}
	root := programs.Root()
	run("cp", filepath.Join(root, "go.mod"), filepath.Join(root, "go.sum"), ".")
	run("go", "mod", "edit", "-module=user", "-require="+module+"@v1.2.3", "-replace="+module+"="+root)
	run("go", "build", "-buildvcs=false", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", ".", module+"/cmd/...")

	for _, command := range []string{"dranuma", "dranuma-hook", "kubectl-numa"} {
		if got, want := run("./"+command, "--version"), command+" version 1.2.3"; got != want {
			t.Errorf("%s --version prints %q, want %q", command, got, want)
		}
	}
}
