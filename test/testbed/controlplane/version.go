package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// kubernetesEnv names a directory with an API server, a scheduler and a
// controller manager to run in place of the pinned ones.
const kubernetesEnv = "DRANUMA_KUBERNETES"

// Minor returns the minor version of the Kubernetes that [Start] would run.
func Minor(ctx context.Context) (uint, error) {
	path, err := binary(ctx, apiServer)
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

func binary(ctx context.Context, name string) (string, error) {
	dir := os.Getenv(kubernetesEnv)
	if dir == "" || name == etcd {
		return programs.Path(ctx, name)
	}
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		return "", fmt.Errorf("%w; set %s to the absolute path of a directory that holds %s, or unset it", err, kubernetesEnv, name)
	}
	return path, nil
}
