// Package programs builds the third-party programs that the tests run.
//
// Each is pinned as a Go tool dependency of a module under test/tools, so that
// the driver's own module depends on none of them. Binaries are kept in a
// cache outside the checkout and are built again only when their pin changes.
package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// program says how to build one binary.
type program struct {
	module string // directory under test/tools
	pkg    string
	tags   string
	cgo    bool // linked statically all the same, so that it runs in the guest
}

const (
	kubernetesModule = "kubernetes"
	containerdTags   = "no_btrfs,no_devmapper,no_zfs"
	containerdCmd    = "github.com/containerd/containerd/v2/cmd/"
	cniPlugins       = "github.com/containernetworking/plugins/plugins/"
)

var pinned = map[string]program{
	"etcd":                    {module: "etcd", pkg: "go.etcd.io/etcd/server/v3"},
	"kube-apiserver":          {module: kubernetesModule, pkg: "k8s.io/kubernetes/cmd/kube-apiserver"},
	"kube-controller-manager": {module: kubernetesModule, pkg: "k8s.io/kubernetes/cmd/kube-controller-manager"},
	"kube-proxy":              {module: kubernetesModule, pkg: "k8s.io/kubernetes/cmd/kube-proxy"},
	"kubeadm":                 {module: kubernetesModule, pkg: "k8s.io/kubernetes/cmd/kubeadm"},
	"kube-scheduler":          {module: kubernetesModule, pkg: "k8s.io/kubernetes/cmd/kube-scheduler"},
	"kubectl":                 {module: kubernetesModule, pkg: "k8s.io/kubernetes/cmd/kubectl"},
	"kubelet":                 {module: kubernetesModule, pkg: "k8s.io/kubernetes/cmd/kubelet"},
	"containerd":              {module: "containerd", pkg: containerdCmd + "containerd", tags: containerdTags},
	"containerd-shim-runc-v2": {module: "containerd", pkg: containerdCmd + "containerd-shim-runc-v2", tags: containerdTags},
	"ctr":                     {module: "containerd", pkg: containerdCmd + "ctr", tags: containerdTags},
	"runc":                    {module: "runc", pkg: "github.com/opencontainers/runc", tags: "seccomp,netgo,osusergo", cgo: true},
	"host-local":              {module: "cni", pkg: cniPlugins + "ipam/host-local"},
	"loopback":                {module: "cni", pkg: cniPlugins + "main/loopback"},
	"ptp":                     {module: "cni", pkg: cniPlugins + "main/ptp"},
	"helm":                    {module: "helm", pkg: "helm.sh/helm/v4/cmd/helm"},
	"golangci-lint":           {module: "lint", pkg: "github.com/golangci/golangci-lint/v2/cmd/golangci-lint"},
	"actionlint":              {module: "actionlint", pkg: "github.com/rhysd/actionlint/cmd/actionlint"},
	"kind":                    {module: "kind", pkg: "sigs.k8s.io/kind"},
	"kueue":                   {module: "kueue", pkg: "sigs.k8s.io/kueue/cmd/kueue"},
}

// Path returns the absolute path of a pinned program, such as "kube-apiserver",
// and builds it first if the cache lacks it. Progress goes to standard error.
// Any number of processes may call Path at once.
func Path(ctx context.Context, name string) (string, error) {
	return PathOfRelease(ctx, name, "")
}

// PathOfRelease is like [Path] for another minor release, such as "1.36", which a module
// such as test/tools/kubernetes-1.36 pins. An empty release is the usual one.
func PathOfRelease(ctx context.Context, name, release string) (string, error) {
	p, ok := pinned[name]
	if !ok {
		return "", fmt.Errorf("program %q is not pinned under test/tools", name)
	}
	dir := filepath.Join(Root(), "test", "tools", p.module)
	if release != "" {
		dir += "-" + release
	}
	goMod, modErr := os.ReadFile(filepath.Join(dir, "go.mod"))
	goSum, sumErr := os.ReadFile(filepath.Join(dir, "go.sum"))
	if err := errors.Join(modErr, sumErr); err != nil {
		return "", fmt.Errorf("read the pin of %s: %w", name, err)
	}
	flags := []string{"-tags=" + p.tags, "-ldflags=" + p.linkerFlags(goMod)}
	inputs := append([]string{string(goMod), string(goSum), runtime.GOOS, runtime.GOARCH, p.pkg}, flags...)

	entry, err := Cached(ctx, name, inputs, func(out string) error {
		return goBuild(ctx, dir, p.pkg, filepath.Join(out, name), p.cgo, flags...)
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(entry, name), nil
}

// Build compiles a main package of this checkout, such as "./cmd/dranuma",
// into the static binary out. While coverage is collected, the binary counts the
// statements that it runs, and must be given process.Env.
func Build(ctx context.Context, pkg, out string) error {
	flags := []string{"-ldflags=-s -w"}
	if CoverDir() != "" {
		flags = append(flags, "-cover")
	}
	return goBuild(ctx, Root(), pkg, out, false, flags...)
}

// BuildRace is like Build, with the race detector, which needs a C compiler.
func BuildRace(ctx context.Context, pkg, out string) error {
	return goBuild(ctx, Root(), pkg, out, true, "-race", "-ldflags=-s -w")
}

// Root returns the top directory of the checkout that holds the working
// directory, or else of the one that this package was compiled from.
func Root() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "tools", kubernetesModule)); err == nil {
			return dir
		}
	}
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

var kubernetesVersion = regexp.MustCompile(`k8s\.io/kubernetes (v(\d+)\.(\d+)\.\S+)`)

func (p program) linkerFlags(goMod []byte) string {
	flags := []string{"-s", "-w"}
	if p.cgo {
		flags = append(flags, "-linkmode=external", "-extldflags=-static")
	}
	// Kubernetes picks its default feature gates by the version linked in.
	if v := kubernetesVersion.FindSubmatch(goMod); v != nil && p.module == kubernetesModule {
		for i, variable := range []string{"gitVersion", "gitMajor", "gitMinor"} {
			flags = append(flags, fmt.Sprintf("-X k8s.io/component-base/version.%s=%s", variable, v[i+1]))
		}
	}
	return strings.Join(flags, " ")
}

func goBuild(ctx context.Context, dir, pkg, out string, cgo bool, flags ...string) error {
	args := append([]string{"build", "-buildvcs=false", "-o", out}, flags...)
	cmd := exec.CommandContext(ctx, "go", append(args, pkg)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if cgo {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build %s: %w\n%s", pkg, err, output)
	}
	return nil
}
