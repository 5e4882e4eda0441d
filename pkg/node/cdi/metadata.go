package cdi

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// The kind, the file names and the device names of these specs are those of Kubernetes' kubeletplugin package. They
// must not change, because the kubelet keeps a claim's CDI device IDs across an upgrade or a downgrade of the driver.
const (
	metadataKind       = v1alpha1.DriverName + "/metadata"
	metadataFilePrefix = v1alpha1.DriverName + "_metadata_"
)

// MetadataID returns the ID of the CDI device that mounts a request's device metadata file into a container.
func MetadataID(claimUID, request string) string {
	return metadataKind + "=" + deviceName(claimUID, request)
}

// WriteMetadata is like [Dir.Write], for the spec that mounts a request's device metadata file from the given source
// path on the host to the given target path in the container.
func (d Dir) WriteMetadata(claimUID, request, source, target string) error {
	name := deviceName(claimUID, request)
	mount := &specs.Mount{HostPath: source, ContainerPath: target, Options: []string{"ro", "bind"}}
	devices := []specs.Device{{Name: name, ContainerEdits: specs.ContainerEdits{Mounts: []*specs.Mount{mount}}}}
	spec := &specs.Spec{Version: specVersion, Kind: metadataKind, Devices: devices}
	return writeSpec(d.metadataFile(claimUID, request), "CDI spec of the device metadata", spec)
}

// HasMetadata reports whether the spec that [Dir.WriteMetadata] writes for a request is there and can be read.
func (d Dir) HasMetadata(claimUID, request string) bool {
	_, err := readSpec(d.metadataFile(claimUID, request))
	return err == nil
}

func (d Dir) metadataFile(claimUID, request string) string {
	return filepath.Join(d.Path, metadataFilePrefix+deviceName(claimUID, request)+".json")
}

// removeMetadata removes the specs that [Dir.WriteMetadata] has written for a claim. It searches for them, because a
// claim whose record is lost has no list of its requests.
func (d Dir) removeMetadata(claimUID string) error {
	paths, errs := d.list(metadataFilePrefix + deviceName(claimUID, ""))
	if errors.Is(errs, fs.ErrNotExist) || errors.Is(errs, syscall.ENOTDIR) {
		return nil
	}
	for _, path := range paths {
		errs = errors.Join(errs, safefile.Remove(path))
	}
	return errs
}
