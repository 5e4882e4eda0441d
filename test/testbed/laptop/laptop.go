// Package laptop runs "make demo-kind" as a user would, in a guest that has a container
// engine, Go and the checkout, and no way to a registry.
package laptop

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/dranuma/dranuma/test/testbed/guest"
)

// Laptop is a booted guest. No container engine runs on it at first.
type Laptop struct{ *guest.Guest }

// Start boots a laptop, with its files and console.log in dir, and home as [BuildHome] has
// filled it. ctx bounds only the start; call Stop to end the laptop.
func Start(ctx context.Context, dir, home string, kernelArgs ...string) (Laptop, error) {
	g, err := guest.StartLaptop(ctx, dir, home, kernelArgs...)
	return Laptop{g}, err
}

// Shell runs a script as the user would type it in the checkout, with NodeImage chosen for
// the demo. It returns standard output and standard error together.
func (l Laptop) Shell(ctx context.Context, script string) (string, error) {
	return l.Run(ctx, fmt.Sprintf("exec 2>&1; export HOME=%s PATH=%s:$PATH DRANUMA_KIND_IMAGE=%s %s; cd %s\n%s",
		guest.LaptopHome, inHome(goRootDir, "bin"), NodeImage, strings.Join(goSettings, " "), inHome(checkoutDir), script))
}

// LoadNodeImage gives NodeImage to an engine, "docker" or "podman".
func (l Laptop) LoadNodeImage(ctx context.Context, engine string) error {
	_, err := l.Run(ctx, engine+" load --input "+inHome(nodeImageFile))
	return err
}

func inHome(elements ...string) string { return path.Join(guest.LaptopHome, path.Join(elements...)) }
