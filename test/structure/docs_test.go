package structure

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the anchors that GitHub gives the headings of a page.
func anchors(page string) map[string]bool {
	all := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := slug
		for n := 1; all[anchor]; n++ {
			anchor = fmt.Sprintf("%s-%d", slug, n)
		}
		all[anchor] = true
	}
	return all
}

func TestRelativeLinksResolve(t *testing.T) {
	pages := files(t, ".md")
	for name, page := range pages {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.Contains(match[1], ":") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repo, target); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			} else if anchor != "" && strings.HasSuffix(target, ".md") && !anchors(pages[target])[anchor] {
				t.Errorf("%s links to %s, which has no such heading", name, match[1])
			}
		}
	}
}

func TestArchitectureNamesEveryPackage(t *testing.T) {
	page := files(t, ".md")["docs/architecture.md"]
	for name := range importGraph(t) {
		if short, ok := strings.CutPrefix(name, "pkg/"); ok && !strings.Contains(page, "`"+short+"`") {
			t.Errorf("docs/architecture.md does not name %s", name)
		}
	}
}

func TestInstallListsEveryValueOfTheChart(t *testing.T) {
	_, table, _ := strings.Cut(files(t, ".md")["docs/install.md"], "\n## Values\n")
	values := regexp.MustCompile(`(?m)^\w+`).FindAllString(files(t, "values.yaml")["deployments/helm/dranuma/values.yaml"], -1)
	if len(values) == 0 {
		t.Fatal("the chart has no values")
	}
	for _, value := range values {
		if !regexp.MustCompile("(?m)^\\|[^|]*`" + value + "[`.]").MatchString(table) {
			t.Errorf("docs/install.md has no row for the value %s", value)
		}
	}
}

// A row that starts with a quotation quotes the code, with … for what varies.
func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var code strings.Builder
	for name, source := range files(t, ".go") {
		if under("api", "cmd", "pkg")(name) {
			code.WriteString(source)
		}
	}
	quotes := regexp.MustCompile(`(?m)^\| "([^"]+)" \|`).FindAllStringSubmatch(files(t, ".md")["docs/troubleshooting.md"], -1)
	if len(quotes) == 0 {
		t.Fatal("docs/troubleshooting.md quotes no message")
	}
	for _, quote := range quotes {
		for part := range strings.SplitSeq(quote[1], "…") {
			if !strings.Contains(code.String(), strings.TrimSpace(part)) {
				t.Errorf("no message has %q, of %q", part, quote[1])
			}
		}
	}
}
