// Command release builds a release. Run it in the root of the checkout.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/deployments/release"
)

func main() {
	repository, version, _ := strings.Cut(image.DefaultReference, ":")
	r := release.Release{Root: "."}
	flag.StringVar(&r.Version, "version", version, "version of the commands, the images and the chart")
	flag.StringVar(&r.Repository, "repository", repository, "name of the images, without a tag")
	flag.StringVar(&r.Helm, "helm", "helm", "the helm program")
	output := flag.String("o", "out/release", "directory to write")
	flag.Parse()

	if err := r.Write(context.Background(), *output); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
	fmt.Println("wrote", *output)
}
