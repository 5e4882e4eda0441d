package release

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const (
	chartDir = "deployments/helm/dranuma"
	// oldestKubernetes is the version that the plain manifest is rendered for.
	oldestKubernetes = "1.34.0"
)

// namespace is the first object of install.yaml. The chart has no Namespace, because Helm
// expects its user to create one.
const namespace = `apiVersion: v1
kind: Namespace
metadata:
  name: dranuma
  labels:
    # The daemon mounts host paths.
    pod-security.kubernetes.io/enforce: privileged
`

var (
	repositoryValue = regexp.MustCompile(`(?m)^  repository: .*$`)
	// helmTraces matches the comments and labels that say that Helm manages an object.
	// They would be untrue in install.yaml, which kubectl applies.
	helmTraces = regexp.MustCompile(`(?m)^(# Source:| +app\.kubernetes\.io/managed-by:| +helm\.sh/chart:) .*\n`)
)

// manifests returns the packaged chart, and install.yaml, which is that package
// rendered with its default values.
func (r Release) manifests(ctx context.Context) (files, error) {
	dir, err := os.MkdirTemp("", "dranuma-release-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	source := filepath.Join(dir, "dranuma")
	if err := r.copyChart(source); err != nil {
		return nil, fmt.Errorf("copy the chart: %w", err)
	}
	if _, err := r.helm(ctx, "package", source, "--version", r.Version, "--app-version", r.Version, "--destination", dir); err != nil {
		return nil, err
	}
	packaged := filepath.Join(dir, "dranuma-"+r.Version+".tgz")
	rendered, err := r.helm(ctx, "template", "dranuma", packaged, "--namespace=dranuma", "--no-hooks", "--kube-version", oldestKubernetes)
	if err != nil {
		return nil, err
	}
	chart, err := os.ReadFile(packaged)
	return files{
		filepath.Base(packaged): chart,
		"install.yaml":          append([]byte(namespace), helmTraces.ReplaceAll(rendered, nil)...),
	}, err
}

// copyChart copies the chart, with the release's repository as its default. It
// edits the values as text, to keep their comments.
func (r Release) copyChart(to string) error {
	if err := os.CopyFS(to, os.DirFS(filepath.Join(r.Root, chartDir))); err != nil {
		return err
	}
	file := filepath.Join(to, "values.yaml")
	values, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if n := len(repositoryValue.FindAll(values, -1)); n != 1 {
		return fmt.Errorf("values.yaml has %d lines that could be image.repository, want 1", n)
	}
	return os.WriteFile(file, repositoryValue.ReplaceAllLiteral(values, fmt.Appendf(nil, "  repository: %q", r.Repository)), 0o644)
}

func (r Release) helm(ctx context.Context, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, r.Helm, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("helm %s: %w\n%s", args[0], err, &stderr)
	}
	return output, nil
}
