// Package structure tests the shape of the repository: which package may import
// which, and that the manual's links and quotations hold.
package structure

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

var repo = os.DirFS(programs.Root())

// files returns the text of the files with a suffix, by their path from the top
// of the checkout. It leaves out Go tests, hidden directories and build output.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	err := fs.WalkDir(repo, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case entry.IsDir() && (path == "out" || path == "dist" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix) && !strings.HasSuffix(path, "_test.go"):
			data, err := fs.ReadFile(repo, path)
			texts[path] = string(data)
			return err
		}
		return nil
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("found %d %s files, and error %v", len(texts), suffix, err)
	}
	return texts
}
