package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// imageRepository is the chart's default for image.repository.
const imageRepository = "localhost/dranuma"

// Build is the chart and the image of one version of the driver.
type Build struct {
	// Image is the image's name and tag.
	Image string

	chart   string   // the chart's directory
	values  []string // helm's arguments that make the chart use Image
	archive []byte   // the image
}

// BuildCheckout builds the working tree. version becomes the image's tag, and
// what the programs print for --version. With an empty version the image is the
// chart's default one.
func BuildCheckout(ctx context.Context, version string) (Build, error) {
	build := Build{Image: image.DefaultReference, chart: chart}
	var linkerFlags []string
	if version != "" {
		build, linkerFlags = taggedBuild(version), []string{"-X main.version=" + version}
	}
	driver, err := image.Driver(ctx, programs.Root(), build.Image, guestArch, linkerFlags...)
	if err != nil {
		return Build{}, err
	}
	build.archive, err = driver.Archive()
	return build, err
}

// BuildCommit builds a commit of the checkout's history, and tags the image with
// the commit. The result is cached, so commit must be a hash and not a branch.
func BuildCommit(ctx context.Context, commit string) (Build, error) {
	build := taggedBuild(commit)
	dir, err := programs.Cached(ctx, "commit", []string{build.Image, guestArch}, func(dir string) error {
		if err := exportCommit(ctx, commit, dir); err != nil {
			return err
		}
		// The commit's own builder knows which programs its image held.
		cmd := exec.CommandContext(ctx, "make", "image", "IMAGE="+build.Image, "ARCH="+guestArch)
		cmd.Dir = dir
		_, err := process.Output(cmd)
		return err
	})
	if err != nil {
		return Build{}, err
	}
	build.chart = filepath.Join(dir, chart)
	build.archive, err = os.ReadFile(filepath.Join(dir, "out", "dranuma-image.tar"))
	return build, err
}

func taggedBuild(tag string) Build {
	return Build{Image: imageRepository + ":" + tag, chart: chart, values: []string{"--set-string=image.tag=" + tag}}
}

// exportCommit writes the files of a commit into dir.
func exportCommit(ctx context.Context, commit, dir string) error {
	tarball, err := process.Output(exec.CommandContext(ctx, "git", "-C", programs.Root(), "archive", commit))
	if err != nil {
		return fmt.Errorf(`read commit %s (this needs a Git clone with its history; in a shallow one, run "git fetch --unshallow"): %w`,
			commit, err)
	}
	untar := exec.CommandContext(ctx, "tar", "-x", "-C", dir)
	untar.Stdin = strings.NewReader(tarball)
	_, err = process.Output(untar)
	return err
}
