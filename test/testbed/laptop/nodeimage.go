package laptop

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/test/testbed/guest"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// NodeImage is the name of the node image that a laptop's engine has.
const NodeImage = "localhost/kind-node:testbed"

const containerdConfig = "etc/containerd/config.toml"

// rareStats is added to kind's configuration of containerd, which imports no other file. By
// default containerd samples every container each second, which takes a fifth of the emulated
// guest's CPU time.
const rareStats = `
[plugins."io.containerd.cri.v1.runtime"]
  stats_collect_period = "1m"
`

// nodeFiles are the files that kind's own image does not have, or has otherwise.
//
//go:embed node
var nodeFiles embed.FS

// nodePrograms maps directories of the node image to the pinned programs in them.
var nodePrograms = map[string][]string{
	"usr/bin":       {"kubeadm", "kubectl", "kubelet"},
	"usr/local/bin": {"containerd", "containerd-shim-runc-v2", "ctr", "runc"},
	"opt/cni/bin":   {"host-local", "loopback", "ptp"},
}

// buildNodeImage assembles a node image without a registry: Debian, the entrypoint, units and
// configuration from kind's Go module, the pinned programs, and the images that pods need.
func buildNodeImage(ctx context.Context) (image.Image, error) {
	debian, err := guest.KindNode(ctx)
	if err != nil {
		return image.Image{}, err
	}
	img := newImage(NodeImage, v1.Config{
		Entrypoint: []string{"/usr/local/bin/entrypoint", "/sbin/init"},
		Env:        []string{"container=docker"},
		StopSignal: "SIGRTMIN+3",
	})
	if img.Base, err = os.ReadFile(filepath.Join(debian, "root.tar")); err != nil {
		return image.Image{}, err
	}
	for dir, names := range nodePrograms {
		if err := addPrograms(ctx, img, dir, names...); err != nil {
			return image.Image{}, err
		}
	}
	if err := errors.Join(addKindFiles(ctx, img), addTree(img, nodeFiles, "node"), addBaseSpec(ctx, img)); err != nil {
		return image.Image{}, err
	}
	img.Files[containerdConfig] = append(img.Files[containerdConfig], rareStats...)
	version, err := output(ctx, "kubeadm", "version", "--output=short")
	if err != nil {
		return image.Image{}, err
	}
	img.Files["kind/version"] = []byte(version)
	return img, addPodImages(ctx, img, version, filepath.Join(debian, "iptables"))
}

func newImage(reference string, config v1.Config) image.Image {
	config.Env = append(config.Env, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "GOMAXPROCS=1", "GOGC=400")
	return image.Image{
		Reference: reference, Arch: "amd64", Config: config,
		Executables: map[string][]byte{}, Files: map[string][]byte{}, Symlinks: map[string]string{},
	}
}

func addPrograms(ctx context.Context, img image.Image, dir string, names ...string) error {
	for _, name := range names {
		program, err := programs.Path(ctx, name)
		if err != nil {
			return err
		}
		if img.Executables[path.Join(dir, name)], err = os.ReadFile(program); err != nil {
			return err
		}
	}
	return nil
}

func addKindFiles(ctx context.Context, img image.Image) error {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", "sigs.k8s.io/kind")
	cmd.Dir = filepath.Join(programs.Root(), "test", "tools", "kind")
	answer, err := process.Output(cmd)
	if err != nil {
		return err
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(answer), &module); err != nil {
		return fmt.Errorf("find kind's module: %w", err)
	}
	return addTree(img, os.DirFS(module.Dir), "images/base/files")
}

// addTree adds the files below dir. A Go module keeps no modes, so a file is executable if it
// is in a directory named bin.
func addTree(img image.Image, files fs.FS, dir string) error {
	return fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		target := img.Files
		if path.Base(path.Dir(name)) == "bin" {
			target = img.Executables
		}
		target[strings.TrimPrefix(name, dir+"/")], err = fs.ReadFile(files, name)
		return err
	})
}

// addBaseSpec adds the OCI spec from which every container of a kind node starts. It has a
// hook of kind's, which runs beside the driver's.
func addBaseSpec(ctx context.Context, img image.Image) error {
	defaults, err := output(ctx, "ctr", "oci", "spec")
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal([]byte(defaults), &spec); err != nil {
		return fmt.Errorf("decode containerd's default spec: %w", err)
	}
	spec.Process.Rlimits = nil
	spec.Hooks = &specs.Hooks{CreateContainer: []specs.Hook{{Path: "/kind/bin/mount-product-files.sh"}}}
	img.Files["etc/containerd/cri-base.json"], err = json.Marshal(spec)
	return err
}

// output runs a pinned program, and returns what it prints, trimmed.
func output(ctx context.Context, name string, args ...string) (string, error) {
	program, err := programs.Path(ctx, name)
	if err != nil {
		return "", err
	}
	printed, err := process.Output(exec.CommandContext(ctx, program, args...))
	return strings.TrimSpace(printed), err
}
