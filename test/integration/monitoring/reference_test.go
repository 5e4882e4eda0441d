// Package monitoring tests that the code's metrics, their reference, the alerts,
// the dashboard and the chart agree. It needs helm and promtool, but no cluster.
package monitoring

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inRepo(path string) string { return filepath.Join(programs.Root(), path) }

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(inRepo(path))
	must(t, err)
	return string(data)
}

// captures returns the first group of each match.
func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

type metric struct {
	Type   string
	Labels []string
}

// declared returns the metrics in the source under pkg. A scrape would miss
// those that have no series until something goes wrong.
func declared(t *testing.T) map[string]metric {
	t.Helper()
	metrics := map[string]metric{}
	must(t, filepath.WalkDir(inRepo("pkg"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		if err != nil || !strings.Contains(string(source), `"dranuma_`) {
			return err
		}
		found := declaredIn(t, string(source))
		for _, name := range captures(`"(dranuma_\w*)"`, string(source)) {
			if metrics[name] = found[name]; found[name].Type == "" {
				t.Errorf("%s: the type of %s is not clear; declare it with Opts, or with NewDesc in a file that has one value type", path, name)
			}
		}
		return nil
	}))
	return metrics
}

// declaredIn finds the calls whose first argument is a metric's name or its Opts.
func declaredIn(t *testing.T, source string) map[string]metric {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	must(t, err)
	text := func(node ast.Node) string { return source[node.Pos()-file.FileStart : node.End()-file.FileStart] }
	valueTypes := slices.Compact(captures(`prometheus\.(Gauge|Counter)Value`, source))

	metrics := map[string]metric{}
	for node := range ast.Preorder(file) {
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		first := text(call.Args[0])
		names, types := captures(`"(dranuma_\w+)"`, first), captures(`^prometheus\.(\w+)Opts\{`, first)
		if text(call.Fun) == "prometheus.NewDesc" {
			types = valueTypes
		}
		if len(names) != 1 || len(types) != 1 {
			continue
		}
		m := metric{Type: strings.ToLower(types[0])}
		for _, arg := range call.Args {
			if strings.HasPrefix(text(arg), "[]string{") {
				m.Labels = captures(`"(\w+)"`, text(arg))
			}
		}
		metrics[names[0]] = m
	}
	return metrics
}

func TestReferenceHasExactlyTheMetricsOfTheCode(t *testing.T) {
	documented := map[string]metric{}
	row := regexp.MustCompile("(?m)^\\| `(dranuma_\\w+)` \\| (\\w+) \\|([^|]*)\\|")
	for _, cells := range row.FindAllStringSubmatch(read(t, "docs/user/reference/monitoring.md"), -1) {
		documented[cells[1]] = metric{Type: cells[2], Labels: captures("`(\\w+)`", cells[3])}
	}
	if len(documented) == 0 {
		t.Fatal("docs/user/reference/monitoring.md has no table of metrics")
	}
	if diff := cmp.Diff(declared(t), documented, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-code +docs/user/reference/monitoring.md):\n%s", diff)
	}
}
