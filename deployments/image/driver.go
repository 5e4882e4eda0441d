package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// DefaultReference is the image that the chart installs when given no values.
const DefaultReference = "localhost/dranuma:0.1.0"

const (
	// wholeTags leave out gRPC's debug pages. Those use html/template, which can call any
	// method by name, so the linker would keep every method of every type. The unused ones
	// would be over a third of the binary.
	wholeTags = "grpcnotrace"
	// daemonTags also leave the controller out of dranuma, which saves memory on every node.
	daemonTags = wholeTags + ",nocontroller"
)

// These are the paths of the programs in the driver's image.
const (
	// DaemonPath is dranuma without the controller. It hands the controller's commands over to WholePath.
	DaemonPath = "usr/bin/dranuma"
	// WholePath is dranuma with all of its commands.
	WholePath = "usr/bin/dranuma-controller"
	HookPath  = "usr/bin/dranuma-hook"
)

// Driver compiles the checkout at root for arch, and returns an image that
// holds the driver's binaries and nothing else.
func Driver(ctx context.Context, root, reference, arch string, linkerFlags ...string) (Image, error) {
	driver := Image{
		Reference: reference,
		Arch:      arch,
		Config: v1.Config{
			Entrypoint: []string{"/" + DaemonPath},
			Env:        []string{"PATH=/usr/bin"},
			Labels: map[string]string{
				"org.opencontainers.image.source":   "https://github.com/dranuma/dranuma",
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
		Executables: map[string][]byte{},
	}
	for _, program := range []struct{ path, pkg, tags string }{
		{DaemonPath, "./cmd/dranuma", daemonTags},
		{WholePath, "./cmd/dranuma", wholeTags},
		{HookPath, "./cmd/dranuma-hook", daemonTags},
	} {
		binary, err := compile(ctx, root, program.pkg, arch, program.tags, linkerFlags)
		if err != nil {
			return Image{}, err
		}
		driver.Executables[program.path] = binary
	}
	return driver, nil
}

// Compile returns a main package of the module at root as a static Linux binary, built as the daemon is.
func Compile(ctx context.Context, root, pkg, arch string, linkerFlags ...string) ([]byte, error) {
	return compile(ctx, root, pkg, arch, daemonTags, linkerFlags)
}

func compile(ctx context.Context, root, pkg, arch, tags string, linkerFlags []string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "dranuma-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	binary := filepath.Join(dir, "binary")
	cmd := exec.CommandContext(ctx, "go", "build", "-tags="+tags, "-ldflags=-s -w "+strings.Join(linkerFlags, " "), "-o", binary, pkg)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build %s for %s: %w\n%s", pkg, arch, err, output)
	}
	return os.ReadFile(binary)
}
