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

// Clusters keep the alert rules of the release that they installed, so this list only grows.
func TestRunbookLinksOfReleasedAlertsLeadOn(t *testing.T) {
	const releasedPage = "docs/troubleshooting.md"
	page := files(t, ".md")[releasedPage]
	for _, anchor := range []string{
		"the-daemon-is-down-or-not-ready",
		"a-pod-does-not-start-or-end",
		"cgroup-values-are-wrong",
		"a-claim-has-no-status",
		"a-node-offers-less-than-expected",
		"labelled-pods-are-refused",
		"a-pod-stays-schedulinggated",
	} {
		if !anchors(page)[anchor] {
			t.Errorf("%s has no heading for #%s, which released alerts link to", releasedPage, anchor)
		}
		if target := "user/tasks/troubleshooting.md#" + anchor; !strings.Contains(page, "]("+target+")") {
			t.Errorf("%s does not link on to %s", releasedPage, target)
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for name := range pages {
		page, inManual := strings.CutPrefix(name, "docs/")
		// troubleshooting.md only redirects the links of released alerts.
		if !inManual || page == "README.md" || page == "troubleshooting.md" {
			continue
		}
		if !strings.Contains(pages["docs/README.md"], "]("+page+")") {
			t.Errorf("docs/README.md does not link to %s", page)
		}
	}
}

func TestReferenceListsEveryValueOfTheChart(t *testing.T) {
	const page = "docs/user/reference/chart-values.md"
	_, table, _ := strings.Cut(files(t, ".md")[page], "\n## Values\n")
	table, _, _ = strings.Cut(table, "\n## ")
	values := regexp.MustCompile(`(?m)^\w+`).FindAllString(files(t, "values.yaml")["deployments/helm/dranuma/values.yaml"], -1)
	if len(values) == 0 {
		t.Fatal("the chart has no values")
	}
	for _, value := range values {
		if !regexp.MustCompile("(?m)^\\|[^|]*`" + value + "[`.]").MatchString(table) {
			t.Errorf("%s has no row for the value %s", page, value)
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
	quotes := regexp.MustCompile(`(?m)^\| "([^"]+)" \|`).FindAllStringSubmatch(files(t, ".md")["docs/user/tasks/troubleshooting.md"], -1)
	if len(quotes) == 0 {
		t.Fatal("docs/user/tasks/troubleshooting.md quotes no message")
	}
	for _, quote := range quotes {
		for part := range strings.SplitSeq(quote[1], "…") {
			if !strings.Contains(code.String(), strings.TrimSpace(part)) {
				t.Errorf("no message has %q, of %q", part, quote[1])
			}
		}
	}
}
