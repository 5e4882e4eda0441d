// Command image builds the driver's image. Run it in the root of the checkout.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/dranuma/dranuma/deployments/image"
)

func main() {
	reference := flag.String("tag", image.DefaultReference, "name and tag of the image")
	arch := flag.String("arch", runtime.GOARCH, "architecture, as a GOARCH")
	output := flag.String("o", "out/dranuma-image.tar", "archive to write")
	flag.Parse()

	if err := build(*reference, *arch, *output); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Printf("wrote %s (%s, linux/%s)\n", *output, *reference, *arch)
}

func build(reference, arch, output string) error {
	driver, err := image.Driver(context.Background(), ".", reference, arch)
	if err != nil {
		return err
	}
	archive, err := driver.Archive()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return err
	}
	return os.WriteFile(output, archive, 0o644)
}
