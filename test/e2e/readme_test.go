//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// unstable matches what differs between runs: padding, which depends on the length of the
// namespace's name, and a NUMA node's memory, which depends on the kernel's build.
var unstable = regexp.MustCompile(` +|[\d.]+Gi/[\d.]+Gi`)

// checkREADMEsTop checks that the output of "kubectl numa top" in README.md is what the
// plugin prints. The node must hold only the example "basic", in namespace.
func checkREADMEsTop(t *testing.T, namespace string) {
	t.Helper()
	dir := t.TempDir()
	must(t, programs.Build(t.Context(), "./cmd/kubectl-numa", filepath.Join(dir, "kubectl-numa")))
	picture := strings.ReplaceAll(onHost(t, dir, "./kubectl-numa", "top"), namespace+"/", "default/")

	readme, err := os.ReadFile(filepath.Join(programs.Root(), "README.md"))
	must(t, err)
	_, shown, _ := strings.Cut(string(readme), "$ kubectl numa top\n")
	shown, _, _ = strings.Cut(shown, "\n```")
	if unstable.ReplaceAllString(shown, " ") != unstable.ReplaceAllString(picture, " ") {
		t.Errorf("README.md should have:\n%s", picture)
	}
}
