package laptop

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/test/testbed"
)

var sandboxImage = regexp.MustCompile(`(?m)^\s*sandbox_image = "(.+)"`)

// addPodImages puts into the node image what its pods would pull, under the names by which
// they ask for it. iptables is a directory with the files that kube-proxy needs.
func addPodImages(ctx context.Context, node image.Image, version, iptables string) error {
	images, err := controlPlaneImages(ctx, version, iptables)
	if err != nil {
		return err
	}
	workload, err := testbed.BuildWorkload(ctx)
	if err != nil {
		return err
	}
	sandbox := sandboxImage.FindSubmatch(node.Files[containerdConfig])
	if sandbox == nil {
		return errors.New("kind's configuration of containerd names no sandbox_image")
	}
	for i, img := range append(images, workload, testbed.AsSandbox(workload, string(sandbox[1]))) {
		archive, err := img.Archive()
		if err != nil {
			return err
		}
		node.Files[fmt.Sprintf("kind/images/%d.tar", i)] = archive
	}
	return nil
}

// controlPlaneImages wraps the pinned programs as the images that kubeadm wants. CoreDNS is
// left out, so its pods never start: neither the driver nor an example looks up a name.
func controlPlaneImages(ctx context.Context, version, iptables string) ([]image.Image, error) {
	references, err := output(ctx, "kubeadm", "config", "images", "list", "--kubernetes-version", version)
	if err != nil {
		return nil, err
	}
	var images []image.Image
	for reference := range strings.FieldsSeq(references) {
		program, _, _ := strings.Cut(path.Base(reference), ":")
		if program == "coredns" || program == "pause" {
			continue
		}
		img := newImage(reference, v1.Config{})
		if err := addPrograms(ctx, img, "usr/local/bin", program); err != nil {
			return nil, err
		}
		if program == "kube-proxy" {
			if err := addIPTables(img, iptables); err != nil {
				return nil, err
			}
		}
		images = append(images, img)
	}
	return images, nil
}

func addIPTables(img image.Image, dir string) error {
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore"} {
		img.Symlinks["usr/sbin/"+name] = "xtables-nft-multi"
	}
	return testbed.AddFiles(img, dir)
}
