package structure

import (
	"go/version"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

var goDirective = regexp.MustCompile(`(?m)^go (\S+)`)

// actions/setup-go sets GOTOOLCHAIN=local, so in a workflow Go does not fetch the later release that a module asks for.
func TestWorkflowsInstallAGoThatBuildsEveryModule(t *testing.T) {
	installed := goOfWorkflows(t)
	for module, text := range files(t, "go.mod") {
		needed := goDirective.FindStringSubmatch(text)
		if needed == nil {
			t.Fatalf("%s has no go directive", module)
		}
		for job, oldest := range installed {
			if version.Compare("go"+oldest, "go"+needed[1]) < 0 {
				t.Errorf("%s may install Go %q, and %s needs %s; set go-version: ~%[4]s", job, oldest, module, needed[1])
			}
		}
	}
}

// goOfWorkflows returns the oldest Go that each job with a setup-go step may get.
func goOfWorkflows(t *testing.T) map[string]string {
	t.Helper()
	paths, err := fs.Glob(repo, ".github/workflows/*")
	installed := map[string]string{}
	for _, path := range paths {
		var workflow struct {
			Jobs map[string]struct {
				Steps []struct {
					Uses string
					With struct {
						GoVersion string `json:"go-version"`
					}
				}
			}
		}
		data, err := fs.ReadFile(repo, path)
		if err == nil {
			err = yaml.Unmarshal(data, &workflow)
		}
		if err != nil {
			t.Fatalf("read %s: %v", path, err)
		}
		for name, job := range workflow.Jobs {
			for _, step := range job.Steps {
				if strings.HasPrefix(step.Uses, "actions/setup-go@") {
					installed["job "+name+" of "+path] = strings.TrimPrefix(step.With.GoVersion, "~")
				}
			}
		}
	}
	if err != nil || len(installed) == 0 {
		t.Fatalf("found %d jobs that install Go, and error %v", len(installed), err)
	}
	return installed
}
