package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/grpc"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/api/metadata"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cdi"
	"github.com/dranuma/dranuma/pkg/ledger"
)

// The kubeletplugin package writes a metadata file and a CDI spec for each
// request, and removes them, but only within the kubelet's calls. This file does
// the rest.

const metadataSubdir = "dra-device-metadata"

func (p *Plugin) metadataDir(record *ledger.Claim) string {
	return filepath.Join(p.DataDir, metadataSubdir, record.Namespace+"_"+record.Name)
}

// requireMetadata fails the prepare of a claim whose metadata was not written.
// The kubeletplugin package only logs that, and the pod would never get the files.
func (p *Plugin) requireMetadata(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	response, err := handler(ctx, req)
	prepared, _ := response.(*drapb.NodePrepareResourcesResponse)
	for _, claim := range prepared.GetClaims() {
		if len(claim.Devices) > 0 && !slices.ContainsFunc(claim.Devices[0].CdiDeviceIds, cdi.IsMetadataID) {
			claim.Devices = nil
			claim.Error = fmt.Sprintf("the device metadata could not be written to %s and %s; the daemon's log has the cause, and the kubelet will try again",
				filepath.Join(p.DataDir, metadataSubdir), p.CDI.Path)
		}
	}
	return response, err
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
