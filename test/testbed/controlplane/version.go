package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// kubernetesEnv picks another API server, scheduler and controller manager. It holds a
// minor release that test/tools pins, or a directory with those programs.
const kubernetesEnv = "DRANUMA_KUBERNETES"

var minorRelease = regexp.MustCompile(`^\d+\.\d+$`)

// Minor returns the minor version of the Kubernetes that [Start] runs by default.
func Minor(ctx context.Context) (uint, error) {
	path, err := binary(ctx, apiServer, "")
	if err != nil {
		return 0, err
	}
	out, err := process.Output(exec.CommandContext(ctx, path, "--version"))
	if err != nil {
		return 0, err
	}
	v, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(out), "Kubernetes "))
	if err != nil {
		return 0, fmt.Errorf("read the version of %s: %w", path, err)
	}
	return v.Minor(), nil
}

func binary(ctx context.Context, name, release string) (string, error) {
	if name == etcd {
		return programs.Path(ctx, name)
	}
	choice := cmp.Or(release, os.Getenv(kubernetesEnv))
	if choice == "" || minorRelease.MatchString(choice) {
		return programs.PathOfRelease(ctx, name, choice)
	}
	path, err := exec.LookPath(filepath.Join(choice, name))
	if err != nil {
		return "", fmt.Errorf("%w; set %s to the absolute path of a directory that holds %s, or unset it", err, kubernetesEnv, name)
	}
	return path, nil
}
