package cdi

import (
	"os"
	"path/filepath"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/safefile"
)

const (
	metadataKind       = v1alpha1.DriverName + "/metadata"
	metadataFilePrefix = v1alpha1.DriverName + "_metadata_"
)

// IsMetadataID reports whether the given ID names a CDI device that mounts a request's device metadata file into a
// container.
func IsMetadataID(id string) bool { return strings.HasPrefix(id, metadataKind+"=") }

// RestoreMetadata writes the spec that mounts a request's device metadata file, from the given source path on the host
// to the given target path in the container. It does nothing if the spec exists. Kubernetes' kubeletplugin package
// writes this spec when a claim is prepared; RestoreMetadata writes the same spec again if it has been lost.
func (d Dir) RestoreMetadata(claimUID, request, source, target string) error {
	path := d.metadataFile(claimUID, request)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	mount := &specs.Mount{HostPath: source, ContainerPath: target, Options: []string{"ro", "bind"}}
	edits := specs.ContainerEdits{Mounts: []*specs.Mount{mount}}
	devices := []specs.Device{{Name: deviceName(claimUID, request), ContainerEdits: edits}}
	spec := &specs.Spec{Version: specVersion, Kind: metadataKind, Devices: devices}
	return writeSpec(path, "CDI spec of the device metadata", spec)
}

// RemoveMetadata removes the spec that mounts a request's device metadata file. It is not an error if there is none.
func (d Dir) RemoveMetadata(claimUID, request string) error {
	return safefile.Remove(d.metadataFile(claimUID, request))
}

func (d Dir) metadataFile(claimUID, request string) string {
	return filepath.Join(d.Path, metadataFilePrefix+deviceName(claimUID, request)+".json")
}
