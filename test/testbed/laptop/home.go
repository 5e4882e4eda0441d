package laptop

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// What a laptop's home directory holds.
const (
	checkoutDir   = "dranuma"
	goRootDir     = "sdk/go"
	goCacheDir    = ".cache/go-build"
	programsDir   = ".cache/dranuma"
	nodeImageFile = "node-image.tar"
)

// goSettings make what the host compiles valid in the guest, whose paths differ, and keep Go
// from downloading anything there.
var goSettings = []string{"GOFLAGS=-trimpath", "CGO_ENABLED=0", "GOTOOLCHAIN=local", "GOPROXY=off"}

// demoPackages are those that the demo's scripts compile, with the flags that they use.
var demoPackages = [][]string{
	{"./test/testbed/cmd/tool", "./deployments/image/cmd/image"},
	{"-tags=grpcnotrace", "./cmd/..."},
	{"-tags=grpcnotrace,nocontroller", "./cmd/..."},
}

// BuildHome fills dir with the home directory of a user who has run the demo before: the
// checkout, Go, warm caches and the node image. Compiling under emulation would take hours.
func BuildHome(ctx context.Context, dir string) error {
	if err := copyCheckout(ctx, filepath.Join(dir, checkoutDir)); err != nil {
		return err
	}
	return errors.Join(copyGo(ctx, dir), copyPrograms(ctx, dir), writeNodeImage(ctx, filepath.Join(dir, nodeImageFile)))
}

// copyCheckout copies the working tree, without what Git ignores, and vendors its modules.
func copyCheckout(ctx context.Context, dir string) error {
	const script = `mkdir -p "$0"
		git ls-files -z --cached --others --exclude-standard |
			tar --create --null --ignore-failed-read --files-from - | tar --extract --directory "$0"
		go mod vendor -o "$0/vendor"`
	cmd := exec.CommandContext(ctx, "sh", "-ec", script, dir)
	cmd.Dir = programs.Root()
	_, err := process.Output(cmd)
	return err
}

// copyGo copies the host's Go, and a build cache with what the demo compiles.
func copyGo(ctx context.Context, home string) error {
	root, err := process.Output(exec.CommandContext(ctx, "go", "env", "GOROOT"))
	if err != nil {
		return err
	}
	if err := copyTree(ctx, strings.TrimSpace(root), filepath.Join(home, goRootDir)); err != nil {
		return err
	}
	// Go's usual cache is too large to copy, so this one is kept apart.
	cache, err := programs.Cached(ctx, "laptop-go-build", []string{runtime.Version()}, func(string) error { return nil })
	if err != nil {
		return err
	}
	for _, packages := range demoPackages {
		cmd := exec.CommandContext(ctx, "go", append([]string{"build"}, packages...)...)
		cmd.Dir = filepath.Join(home, checkoutDir)
		cmd.Env = append(append(os.Environ(), goSettings...), "GOCACHE="+cache)
		if _, err := process.Output(cmd); err != nil {
			return err
		}
	}
	return copyTree(ctx, cache, filepath.Join(home, goCacheDir))
}

// copyPrograms copies the cache's entries of the pinned programs that the demo asks for.
func copyPrograms(ctx context.Context, home string) error {
	for _, name := range []string{"kind", "kubectl", "helm"} {
		program, err := programs.Path(ctx, name)
		if err != nil {
			return err
		}
		entry := filepath.Dir(program)
		if err := copyTree(ctx, entry, filepath.Join(home, programsDir, filepath.Base(entry))); err != nil {
			return err
		}
	}
	return nil
}

// copyTree follows symbolic links, of which a packaged Go has some.
func copyTree(ctx context.Context, from, to string) error {
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	_, err := process.Output(exec.CommandContext(ctx, "sh", "-ec", `cp -RL "$0/." "$1"; chmod -R u+w "$1"`, from, to))
	return err
}

func writeNodeImage(ctx context.Context, path string) error {
	img, err := buildNodeImage(ctx)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	return errors.Join(img.WriteArchive(w), w.Flush(), file.Close())
}
