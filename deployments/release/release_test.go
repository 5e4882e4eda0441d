package release

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

func TestBadInputIsRefusedBeforeAnythingIsBuilt(t *testing.T) {
	for _, test := range []struct{ name, version, repository, want string }{
		{"no version", "", "localhost/dranuma", `version ""`},
		{"two numbers", "1.2", "localhost/dranuma", `version "1.2"`},
		{"build metadata", "1.2.3+4", "localhost/dranuma", `version "1.2.3+4"`},
		{"trailing space", "1.2.3 ", "localhost/dranuma", `version "1.2.3 "`},
		{"repository with a tag", "1.2.3", "localhost/dranuma:1", "without a tag"},
		{"no repository", "v1.2.3", "", `repository ""`},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := Release{Version: test.version, Repository: test.repository}.Write(t.Context(), t.TempDir())
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
		})
	}
}

func TestChartAndManifestNameTheReleasedImage(t *testing.T) {
	helm, err := programs.Path(t.Context(), "helm")
	must(t, err)
	r := Release{Root: programs.Root(), Helm: helm, Version: "1.2.3-rc.1", Repository: "localhost:5000/team/dranuma"}
	built, err := r.manifests(t.Context())
	must(t, err)

	manifest := string(built["install.yaml"])
	for _, want := range []string{
		"kind: Namespace", "kind: DaemonSet", "kind: DeviceClass", `image: "localhost:5000/team/dranuma:1.2.3-rc.1"`,
		"kind: ResourceQuota", "securitycontextconstraints", // For GKE and for OpenShift.
	} {
		if !strings.Contains(manifest, want) {
			t.Errorf("install.yaml lacks %q", want)
		}
	}
	for _, unwanted := range []string{"helm.sh/", "managed-by", "kind: Secret", "kind: Job"} {
		if strings.Contains(manifest, unwanted) {
			t.Errorf("install.yaml has %q", unwanted)
		}
	}

	chart := filepath.Join(t.TempDir(), "chart.tgz")
	must(t, os.WriteFile(chart, built["dranuma-1.2.3-rc.1.tgz"], 0o644))
	shown, err := r.helm(t.Context(), "show", "all", chart)
	must(t, err)
	for _, want := range []string{"\nversion: 1.2.3-rc.1\n", "\nappVersion: 1.2.3-rc.1\n", `repository: "localhost:5000/team/dranuma"`, "# Empty means"} {
		if !strings.Contains(string(shown), want) {
			t.Errorf("the packaged chart lacks %q", want)
		}
	}
}

// This unpacks as docs/user/tasks/install.md does.
func TestArchiveHasThePluginUnderBothNames(t *testing.T) {
	packed, err := archive(files{plugin: []byte("#!/bin/sh\nbasename \"$0\"\n")}, files{"LICENSE": nil})
	must(t, err)
	dir, names := t.TempDir(), []string{"kubectl-numa", "kubectl_complete-numa"}
	unpack := exec.CommandContext(t.Context(), "tar", append([]string{"-xzf", "-", "-C", dir}, names...)...)
	unpack.Stdin = bytes.NewReader(packed)
	if output, err := unpack.CombinedOutput(); err != nil || len(output) > 0 {
		t.Fatalf("tar ended with error %v, and printed %q", err, output)
	}
	for _, name := range names {
		output, err := exec.CommandContext(t.Context(), filepath.Join(dir, name)).Output()
		if err != nil || string(output) != name+"\n" {
			t.Errorf("%s ran as %q, with error %v", name, output, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
