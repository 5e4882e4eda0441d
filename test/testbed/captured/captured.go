// Package captured gives tests the sysfs snapshots of real machines that are in
// the directory $DRANUMA_MACHINES.
package captured

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const suffix = ".tar.bz2"

// Dir returns the directory of snapshots. If $DRANUMA_MACHINES is unset, Dir skips
// the test, or under CI fails it. The value "none" skips the test under CI too: the
// snapshots are not in the repository, so not every CI has them.
func Dir(t *testing.T) string {
	t.Helper()
	const advice = "set DRANUMA_MACHINES to a directory of captured machines (*.tar.bz2 and expected.json)"
	dir := os.Getenv("DRANUMA_MACHINES")
	switch {
	case dir == "none":
		t.Skip("DRANUMA_MACHINES=none: this run has no snapshots of real machines, which are not in the repository")
	case dir == "" && os.Getenv("CI") != "":
		t.Fatal(advice + `, or to "none" to skip the tests that read them`)
	case dir == "":
		t.Skip(advice)
	}
	return dir
}

// Each runs a parallel subtest for each machine, with its name and its host root.
func Each(t *testing.T, test func(t *testing.T, name, hostRoot string)) {
	t.Helper()
	dir := Dir(t)
	archives, err := filepath.Glob(filepath.Join(dir, "*"+suffix))
	if len(archives) == 0 {
		t.Fatalf("found no *%s in %s (error: %v)", suffix, dir, err)
	}
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), suffix)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			if out, err := exec.Command("tar", "-xjf", archive, "-C", root, "--strip-components=1").CombinedOutput(); err != nil {
				t.Fatalf("unpack: %v: %s", err, out)
			}
			test(t, name, root)
		})
	}
}
