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

// buildTags leave out gRPC's debug pages. Those use html/template, which can call any
// method by name, so the linker would keep every method of every type. The unused ones
// would be over a third of the binary.
const buildTags = "grpcnotrace"

// commands are the programs under cmd that the driver's image holds.
var commands = []string{"dranuma", "dranuma-hook"}

// Driver compiles the checkout at root for arch, and returns an image that
// holds the driver's binaries and nothing else.
func Driver(ctx context.Context, root, reference, arch string, linkerFlags ...string) (Image, error) {
	driver := Image{
		Reference: reference,
		Arch:      arch,
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/dranuma"},
			Env:        []string{"PATH=/usr/bin"},
			Labels: map[string]string{
				"org.opencontainers.image.source":   "https://github.com/dranuma/dranuma",
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
		Executables: map[string][]byte{},
	}
	for _, command := range commands {
		binary, err := Compile(ctx, root, "./cmd/"+command, arch, linkerFlags...)
		if err != nil {
			return Image{}, err
		}
		driver.Executables["usr/bin/"+command] = binary
	}
	return driver, nil
}

// Compile returns a main package of the module at root as a static Linux binary.
func Compile(ctx context.Context, root, pkg, arch string, linkerFlags ...string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "dranuma-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	binary := filepath.Join(dir, "binary")
	cmd := exec.CommandContext(ctx, "go", "build", "-tags="+buildTags, "-ldflags=-s -w "+strings.Join(linkerFlags, " "), "-o", binary, pkg)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("go build %s for %s: %w\n%s", pkg, arch, err, output)
	}
	return os.ReadFile(binary)
}
