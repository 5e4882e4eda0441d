package image_test

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/deployments/image"
)

func TestImageRunsEveryCommandAlthoughItsDaemonLacksTheController(t *testing.T) {
	driver, err := image.Driver(t.Context(), "../..", image.DefaultReference, runtime.GOARCH)
	must(t, err)
	info, err := buildinfo.Read(bytes.NewReader(driver.Executables[image.DaemonPath]))
	must(t, err)
	if strings.Contains(info.String(), "controller-runtime") {
		t.Error("the daemon links controller-runtime")
	}

	dir := t.TempDir()
	installed := func(file string) string { return filepath.Join(dir, path.Base(file)) }
	for file, binary := range driver.Executables {
		must(t, os.WriteFile(installed(file), binary, 0o755))
	}
	run := func(file, args string) string {
		cmd := exec.CommandContext(t.Context(), installed(file), strings.Fields(args)...)
		cmd.Env = []string{} // without the address of a cluster
		output, err := cmd.CombinedOutput()
		return fmt.Sprintf("%s%v", output, err)
	}
	for args, mention := range map[string]string{
		"--help":                  "ungate",
		"controller --help":       "--webhook-address",
		"help controller":         "--webhook-address",
		"controller --no-such":    "--no-such",
		"controller --namespace=": "namespace",
		"ungate --settle=-1s":     "must not be negative",
	} {
		if got, want := run(image.DaemonPath, args), run(image.WholePath, args); got != want || !strings.Contains(got, mention) {
			t.Errorf("dranuma %s gave\n%s\nwant this, with %q:\n%s", args, got, mention, want)
		}
	}

	must(t, os.Remove(installed(image.WholePath)))
	if got := run(image.DaemonPath, "controller"); !strings.Contains(got, "dranuma-controller") || !strings.HasSuffix(got, "exit status 1") {
		t.Errorf("without the controller's binary, got %q, want an error that names it", got)
	}
}
