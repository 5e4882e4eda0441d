package guest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

var (
	//go:embed system/build.sh
	buildScript string
	//go:embed system/init
	initScript string
)

// hostPackages are the Debian packages that building and running a guest needs.
var hostPackages = []string{"qemu-system-x86", "mmdebstrap", "e2fsprogs", "gcc", "libc6-dev", "libseccomp-dev", "pkgconf"}

// kernelPackages names Linux 6.12 in each supported Debian release.
var kernelPackages = map[string]string{
	"bookworm": "linux-image-6.12-cloud-amd64",
	"trixie":   "linux-image-cloud-amd64",
}

// system is a cache directory that holds the guest's operating system.
type system string

func (s system) kernel() string    { return filepath.Join(string(s), "vmlinuz") }
func (s system) initramfs() string { return filepath.Join(string(s), "initramfs") }
func (s system) rootDisk() string  { return filepath.Join(string(s), "root.img") }
func (s system) busybox() string   { return filepath.Join(string(s), "busybox") }

// Busybox returns the path of a static busybox, for use in container images.
func Busybox(ctx context.Context) (string, error) {
	s, err := Options{}.buildSystem(ctx)
	return s.busybox(), err
}

// debian returns the guest's Debian release and its kernel's package. Unless a part needs
// another release, it is the host's own, whose archive keys the host is sure to have.
func (o Options) debian() (suite, kernel string, err error) {
	switch {
	case o.Kernel == Linux61 && o.Runtime == Crun:
		return "", "", errors.New("no Debian release has both Linux 6.1 and a crun for containerd 2; pick one of them")
	case o.Kernel == Linux61:
		return "bookworm", "linux-image-cloud-amd64", nil
	case o.Runtime == Crun:
		return crunSuite, kernelPackages[crunSuite], nil
	}
	suite, err = hostSuite()
	return suite, kernelPackages[suite], err
}

// buildSystem returns a minimal Debian, with the given packages added.
func (o Options) buildSystem(ctx context.Context, packages ...string) (system, error) {
	if runtime.GOARCH != "amd64" {
		return "", fmt.Errorf("the guest needs an amd64 host, not %s", runtime.GOARCH)
	}
	suite, kernel, err := o.debian()
	if err != nil {
		return "", err
	}
	if err := installHostPackages(ctx); err != nil {
		return "", err
	}
	inputs := append([]string{suite, kernel, buildScript, initScript}, packages...)
	dir, err := programs.Cached(ctx, "debian", inputs, func(dir string) error {
		if err := os.WriteFile(filepath.Join(dir, "init"), []byte(initScript), 0o644); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "build.sh"), []byte(buildScript), 0o644); err != nil {
			return err
		}
		cmd := asRoot(ctx, append([]string{"sh", "build.sh", suite, kernel, owner()}, packages...)...)
		cmd.Dir = dir
		_, err := process.Output(cmd)
		return err
	})
	return system(dir), err
}

// owner is this process's user and group, as chown takes them.
func owner() string { return fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()) }

var codename = regexp.MustCompile(`(?m)^VERSION_CODENAME=(\w+)`)

func hostSuite() (string, error) {
	release, err := os.ReadFile("/etc/os-release")
	if err != nil {
		return "", fmt.Errorf("identify the host: %w", err)
	}
	match := codename.FindSubmatch(release)
	if match == nil || kernelPackages[string(match[1])] == "" {
		return "", errors.New("the host is neither Debian 12 nor Debian 13; run the testbed in a container or VM that is")
	}
	return string(match[1]), nil
}

func installHostPackages(ctx context.Context) error {
	var missing []string
	for _, name := range hostPackages {
		status, err := exec.CommandContext(ctx, "dpkg-query", "--show", "--showformat=${db:Status-Status}", name).Output()
		if err != nil || string(status) != "installed" {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	list := strings.Join(missing, " ")
	fmt.Fprintf(os.Stderr, "    installing %s\n", list)
	// An unrelated source may fail the update; the install says if that matters.
	script := "apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends " + list
	if _, err := process.Output(asRoot(ctx, "sh", "-c", script)); err != nil {
		return fmt.Errorf("install Debian packages (as root, run: apt-get install %s): %w", list, err)
	}
	return nil
}

func asRoot(ctx context.Context, args ...string) *exec.Cmd {
	if os.Geteuid() != 0 {
		args = append([]string{"sudo", "--preserve-env=http_proxy,https_proxy"}, args...)
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	// Unlike the default, SIGKILL, this lets mmdebstrap undo its mounts.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}
