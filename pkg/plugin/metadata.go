package plugin

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/api/metadata"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/ledger"
)

// The kubeletplugin package writes a metadata file and a CDI spec for each
// request, and removes them, but only within the kubelet's calls. This file does
// what is needed between those.

func (p *Plugin) metadataDir(record *ledger.Claim) string {
	return filepath.Join(p.DataDir, "dra-device-metadata", record.Namespace+"_"+record.Name)
}

// restoreMetadata writes the CDI specs that a claim's metadata files have lost.
// The kubelet remembers their ids, and no container starts without them.
func (p *Plugin) restoreMetadata(claim *resourceapi.ResourceClaim, record *ledger.Claim) error {
	var errs error
	for _, g := range record.Grants() {
		source := filepath.Join(p.metadataDir(record), g.Request, "metadata.json")
		if _, err := os.Stat(source); err != nil {
			continue // No prepare has been answered yet.
		}
		target := metadata.ResourceClaimFilePath(v1alpha1.DriverName, claim.Name, g.Request)
		if name := claim.Annotations[resourceapi.PodResourceClaimAnnotation]; name != "" {
			target = metadata.ResourceClaimTemplateFilePath(v1alpha1.DriverName, name, g.Request)
		}
		errs = errors.Join(errs, p.CDI.RestoreMetadata(record.UID, g.Request, source, target))
	}
	return errs
}

// removeMetadata removes the metadata files and specs of a released claim.
func (p *Plugin) removeMetadata(record *ledger.Claim) error {
	var errs error
	for _, g := range record.Grants() {
		errs = errors.Join(errs, p.CDI.RemoveMetadata(record.UID, g.Request))
	}
	// The directory goes by name, and so may belong to a successor by now.
	if slices.ContainsFunc(p.Ledger.Claims(), func(c *ledger.Claim) bool { return c.String() == record.String() }) {
		return errs
	}
	return errors.Join(errs, os.RemoveAll(p.metadataDir(record)))
}
