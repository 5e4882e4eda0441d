// Package image builds container images as archives, with no daemon and no
// registry. "docker load", "podman load", "ctr images import" and "kind load
// image-archive" all read them.
package image

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image is a Linux image of one layer, on top of Base. Paths have no leading slash.
type Image struct {
	// Reference is the name and tag under which the archive is loaded.
	Reference string
	// Arch is a GOARCH.
	Arch   string
	Config v1.Config
	// Base is a root file system as a tar archive. It may be empty.
	Base []byte
	// Executables and Files map paths to contents.
	Executables, Files map[string][]byte
	// Symlinks maps paths to targets.
	Symlinks map[string]string
}

// WriteArchive writes the image to w. The same image gives the same bytes.
func (i Image) WriteArchive(w io.Writer) error {
	tag, err := name.NewTag(i.Reference)
	if err != nil {
		return fmt.Errorf("image reference %q is not of the form registry/name:tag: %w", i.Reference, err)
	}
	assembled, err := i.assemble()
	if err != nil {
		return fmt.Errorf("assemble %s: %w", i.Reference, err)
	}
	if err := tarball.Write(tag, assembled, w); err != nil {
		return fmt.Errorf("write %s: %w", i.Reference, err)
	}
	return nil
}

// Archive returns the bytes that [Image.WriteArchive] writes.
func (i Image) Archive() ([]byte, error) {
	var archive bytes.Buffer
	err := i.WriteArchive(&archive)
	return archive.Bytes(), err
}

func (i Image) assemble() (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: i.Arch,
		Config:       i.Config,
		RootFS:       v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	layer, err := i.layer()
	if err != nil {
		return nil, err
	}
	var layers []v1.Layer
	for _, archive := range [][]byte{i.Base, layer} {
		if len(archive) > 0 {
			// Not compressed, so that it loads quickly. A push compresses it.
			layers = append(layers, static.NewLayer(archive, types.DockerUncompressedLayer))
		}
	}
	return mutate.AppendLayers(base, layers...)
}

func (i Image) layer() ([]byte, error) {
	headers, contents := map[string]tar.Header{}, map[string][]byte{}
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		headers[header.Name], contents[header.Name] = header, content
		for dir := path.Dir(header.Name); dir != path.Dir(dir); dir = path.Dir(dir) {
			headers[dir] = tar.Header{Typeflag: tar.TypeDir, Name: dir + "/", Mode: 0o755}
		}
	}
	for file, content := range i.Executables {
		add(tar.Header{Typeflag: tar.TypeReg, Name: file, Mode: 0o755}, content)
	}
	for file, content := range i.Files {
		add(tar.Header{Typeflag: tar.TypeReg, Name: file, Mode: 0o644}, content)
	}
	for file, target := range i.Symlinks {
		add(tar.Header{Typeflag: tar.TypeSymlink, Name: file, Linkname: target, Mode: 0o755}, nil)
	}

	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, file := range slices.Sorted(maps.Keys(headers)) {
		header := headers[file]
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := w.Write(contents[file]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return layer.Bytes(), err
}
