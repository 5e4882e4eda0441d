package image_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/dranuma/dranuma/deployments/image"
)

var sample = image.Image{
	Reference:   "localhost/sample:1",
	Arch:        "arm64",
	Config:      v1.Config{Entrypoint: []string{"/usr/bin/a"}},
	Executables: map[string][]byte{"usr/bin/a": []byte("first"), "usr/bin/b": []byte("second")},
	Symlinks:    map[string]string{"usr/bin/c": "a"},
}

func TestArchiveLoadsWithItsFilesAndConfig(t *testing.T) {
	data := archive(t, sample)
	tag, err := name.NewTag(sample.Reference)
	must(t, err)
	loaded, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, &tag)
	must(t, err)

	config, err := loaded.ConfigFile()
	must(t, err)
	if got := config.Platform().String(); got != "linux/arm64" {
		t.Errorf("platform is %s, want linux/arm64", got)
	}
	if diff := cmp.Diff(sample.Config, config.Config); diff != "" {
		t.Errorf("config (-want +got):\n%s", diff)
	}
	want := map[string]string{"usr": "", "usr/bin": "", "usr/bin/a": "first", "usr/bin/b": "second", "usr/bin/c": "a"}
	if diff := cmp.Diff(want, contents(t, loaded)); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func TestSameImageGivesSameBytes(t *testing.T) {
	first := archive(t, sample)
	for range 10 {
		if !bytes.Equal(first, archive(t, sample)) {
			t.Fatal("two archives of one image differ")
		}
	}
}

func TestBadReferenceIsNamed(t *testing.T) {
	err := image.Image{Reference: "no spaces:1"}.WriteArchive(io.Discard)
	if err == nil || !strings.Contains(err.Error(), `"no spaces:1"`) {
		t.Errorf("got %v, want an error that names the reference", err)
	}
}

func TestDefaultReferenceIsTheCharts(t *testing.T) {
	repository, tag, _ := strings.Cut(image.DefaultReference, ":")
	for file, line := range map[string]string{"values.yaml": "repository: " + repository, "Chart.yaml": "appVersion: " + tag} {
		data, err := os.ReadFile("../helm/dranuma/" + file)
		must(t, err)
		if !strings.Contains(strings.ReplaceAll(string(data), `"`, ""), line+"\n") {
			t.Errorf("the chart's %s lacks %q", file, line)
		}
	}
}

func archive(t *testing.T, img image.Image) []byte {
	t.Helper()
	data, err := img.Archive()
	must(t, err)
	return data
}

// contents maps each path to its content, or to its target if it is a link.
func contents(t *testing.T, img v1.Image) map[string]string {
	t.Helper()
	files := map[string]string{}
	reader := tar.NewReader(mutate.Extract(img))
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		data, err := io.ReadAll(reader)
		must(t, err)
		files[header.Name] = string(data) + header.Linkname
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
