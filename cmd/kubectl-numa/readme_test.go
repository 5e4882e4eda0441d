package main

import (
	"os"
	"regexp"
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

func TestSimulatePrintsWhatTheManualShows(t *testing.T) {
	page, err := os.ReadFile("../../docs/user/tasks/simulate.md")
	if err != nil {
		t.Fatal(err)
	}
	app := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)
	examples := regexp.MustCompile(`(?s)\$ kubectl numa simulate (.*?) app.yaml\n(.*?)(kubectl-numa:|`+"```)").FindAllStringSubmatch(string(page), -1)
	if app == nil || len(examples) == 0 {
		t.Fatal("the page has no example")
	}
	for _, example := range examples {
		if _, out := execute(t, string(app[1]), append(strings.Fields(example[1]), "-")...); !strings.HasPrefix(out, example[2]) {
			t.Errorf("for %s, the page should have:\n%s", example[1], out)
		}
	}
}
