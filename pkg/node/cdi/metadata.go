package cdi

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/atomicfile"
)

const metadataKind = v1alpha1.DriverName + "/metadata"

// IsMetadataID reports whether id is that of a request's device metadata.
func IsMetadataID(id string) bool { return strings.HasPrefix(id, metadataKind+"=") }

// RestoreMetadata writes the spec that mounts a request's device metadata from
// source at target, as upstream's kubeletplugin package did, if it is missing.
func (d Dir) RestoreMetadata(claimUID, request, source, target string) error {
	path := d.metadataFile(claimUID, request)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	data, err := json.Marshal(specs.Spec{Version: specVersion, Kind: metadataKind, Devices: []specs.Device{{
		Name:           deviceName(claimUID, request),
		ContainerEdits: specs.ContainerEdits{Mounts: []*specs.Mount{{HostPath: source, ContainerPath: target, Options: []string{"ro", "bind"}}}},
	}}})
	if err == nil {
		err = atomicfile.Write(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the CDI spec of the device metadata: %w", err)
	}
	return nil
}

// RemoveMetadata removes that spec, if it is there.
func (d Dir) RemoveMetadata(claimUID, request string) error {
	return atomicfile.Remove(d.metadataFile(claimUID, request))
}

func (d Dir) metadataFile(claimUID, request string) string {
	return filepath.Join(d.Path, v1alpha1.DriverName+"_metadata_"+deviceName(claimUID, request)+".json")
}
