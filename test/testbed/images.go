package testbed

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/test/testbed/guest"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// WorkloadImage is the public image that the examples name. The node cannot
// pull, so it gets a stand-in: Debian's busybox, plus test/probe as "probe".
const WorkloadImage = "busybox:stable"

const guestArch = "amd64"

// ImportImage makes an image available to the node's pods.
func (c *Cluster) ImportImage(ctx context.Context, img image.Image) error {
	archive, err := img.Archive()
	if err != nil {
		return err
	}
	return c.Guest.ImportImage(ctx, bytes.NewReader(archive))
}

// importBaseImages imports [WorkloadImage], and the same files again as the image of pods'
// sandboxes.
func (c *Cluster) importBaseImages(ctx context.Context) error {
	img, err := BuildWorkload(ctx)
	if err != nil {
		return err
	}
	if err := c.ImportImage(ctx, img); err != nil {
		return err
	}
	return c.ImportImage(ctx, AsSandbox(img, guest.SandboxImage))
}

// AsSandbox returns the image of [BuildWorkload] as one for pods' sandboxes.
func AsSandbox(workload image.Image, reference string) image.Image {
	workload.Reference = reference
	workload.Config.Cmd = []string{"sleep", "infinity"}
	return workload
}

// BuildWorkload returns the stand-in for [WorkloadImage].
func BuildWorkload(ctx context.Context) (image.Image, error) {
	program, err := guest.Busybox(ctx)
	if err != nil {
		return image.Image{}, err
	}
	busybox, err := os.ReadFile(program)
	if err != nil {
		return image.Image{}, err
	}
	applets, err := process.Output(exec.CommandContext(ctx, program, "--list"))
	if err != nil {
		return image.Image{}, err
	}
	probe, err := image.Compile(ctx, programs.Root(), "./test/probe", guestArch)
	if err != nil {
		return image.Image{}, err
	}

	links := map[string]string{}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			links["bin/"+applet] = "busybox"
		}
	}
	return image.Image{
		Reference:   WorkloadImage,
		Arch:        guestArch,
		Config:      v1.Config{Cmd: []string{"sh"}, Env: []string{"PATH=/bin"}},
		Executables: map[string][]byte{"bin/busybox": busybox, "bin/probe": probe},
		Symlinks:    links,
	}, nil
}

// workloadImageWith adds the files below dir to [WorkloadImage].
func workloadImageWith(ctx context.Context, dir string) (image.Image, error) {
	img, err := BuildWorkload(ctx)
	if err != nil {
		return image.Image{}, err
	}
	return img, AddFiles(img, dir)
}

// AddFiles adds the files below dir to an image's executables. Programs in a directory named
// bin are linked into /bin.
func AddFiles(img image.Image, dir string) error {
	files := os.DirFS(dir)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if path.Base(path.Dir(name)) == "bin" {
			img.Symlinks["bin/"+entry.Name()] = "/" + name
		}
		img.Executables[name], err = fs.ReadFile(files, name)
		return err
	})
}
