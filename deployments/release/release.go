// Package release builds what a release publishes: binaries, images, the
// packaged chart, a plain manifest, and their checksums.
package release

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/dranuma/dranuma/deployments/image"
)

const plugin = "kubectl-numa"

var architectures = []string{"amd64", "arm64"}

// Release describes one release.
type Release struct {
	// Root is the top of the checkout.
	Root string
	// Helm is the path of the helm program.
	Helm string
	// Version is that of the commands, the images and the chart alike. A leading
	// "v", as in a Git tag, is dropped.
	Version string
	// Repository is the images' name, without a tag.
	Repository string
}

// files maps names to contents.
type files map[string][]byte

// Write builds the release into dir. It writes nothing unless all of it builds.
func (r Release) Write(ctx context.Context, dir string) error {
	r.Version = strings.TrimPrefix(r.Version, "v")
	if err := r.check(); err != nil {
		return err
	}
	artefacts, err := r.manifests(ctx)
	if err != nil {
		return err
	}
	for _, arch := range architectures {
		built, err := r.programs(ctx, arch)
		if err != nil {
			return err
		}
		maps.Copy(artefacts, built)
	}
	artefacts["checksums.txt"] = artefacts.checksums()

	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for file, content := range artefacts {
		if err := os.WriteFile(filepath.Join(dir, file), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (r Release) check() error {
	// An image's tag cannot hold the "+" of build metadata.
	if v, err := version.ParseSemantic(r.Version); err != nil || v.String() != r.Version || v.BuildMetadata() != "" {
		return fmt.Errorf("version %q is not of the form 1.2.3 or 1.2.3-rc.1", r.Version)
	}
	if _, err := name.NewRepository(r.Repository); err != nil {
		return fmt.Errorf("repository %q is not of the form registry/name, without a tag: %w", r.Repository, err)
	}
	return nil
}

// programs returns the image and the archive of commands for one architecture.
func (r Release) programs(ctx context.Context, arch string) (files, error) {
	stamp := "-X main.version=" + r.Version
	driver, err := image.Driver(ctx, r.Root, r.Repository+":"+r.Version, arch, stamp)
	if err != nil {
		return nil, err
	}
	driver.Config.Labels["org.opencontainers.image.version"] = r.Version
	imageArchive, err := driver.Archive()
	if err != nil {
		return nil, err
	}

	commands := files{
		"dranuma": driver.Executables[image.WholePath], "dranuma-hook": driver.Executables[image.HookPath],
	}
	if commands[plugin], err = image.Compile(ctx, r.Root, "./cmd/"+plugin, arch, stamp); err != nil {
		return nil, err
	}
	license, err := os.ReadFile(filepath.Join(r.Root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	commandArchive, err := archive(commands, files{"LICENSE": license})
	return files{
		fmt.Sprintf("dranuma-%s-linux-%s.tar.gz", r.Version, arch):    commandArchive,
		fmt.Sprintf("dranuma-image-%s-linux-%s.tar", r.Version, arch): imageArchive,
	}, err
}

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

// checksums returns what "sha256sum --check" reads.
func (f files) checksums() []byte {
	var list []byte
	for _, file := range f.names() {
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(f[file]), file)
	}
	return list
}
