package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFileOfGroupsIsReadAsKubernetesReadsYAML(t *testing.T) {
	var file groupsFile // one for all cases, so that each must replace what the last has left
	dir := t.TempDir()
	for text, want := range map[string]string{
		"[]": "[]",
		"- {nodeSelector: {a: b}, config: x.yaml}":                   "[{a=b /x.yaml}]",
		"- {NodeSelector: {a: b}, CONFIG: ../x.yaml}":                "[{a=b /x.yaml}]",
		`- {nodeSelector: {a: yes, b: "yes", c: 1, d: }, config: x}`: "[{a=true,b=yes,c=1,d= /x}]",
		"- config: x\n  nodeSelectors: {}":                           `unknown field "nodeSelectors"`,
		"config: x":                                                  "is not a list of nodeSelector and config",
		"[]" + strings.Repeat(" ", 256<<10):                          "larger than the limit of 256 KiB",
	} {
		path := filepath.Join(dir, "groups.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		groups, err := file.read(path)
		got := strings.ReplaceAll(fmt.Sprint(groups), dir, "")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.80s: got %s, want %s", text, got, want)
		}
	}
}
