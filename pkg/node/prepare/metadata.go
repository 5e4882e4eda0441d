package prepare

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"google.golang.org/grpc"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/api/metadata"
	"k8s.io/dynamic-resource-allocation/devicemetadata"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/placement"
)

// metadataSubdir is the directory below DataDir where the kubeletplugin package writes each request's device metadata
// file. That package also writes the CDI specs that mount the files, but it acts only during the kubelet's calls. The
// daemon's garbage collection runs outside those calls, and so uses [Plugin.updateMetadata],
// [Plugin.restoreMetadata] and [Plugin.removeMetadata] instead.
const metadataSubdir = "dra-device-metadata"

func (p *Plugin) metadataDir(record *placement.Record) string {
	return filepath.Join(p.DataDir, metadataSubdir, record.Namespace+"_"+record.Name)
}

func (p *Plugin) metadataFile(record *placement.Record, request string) string {
	return filepath.Join(p.metadataDir(record), request, "metadata.json")
}

// requireMetadata is a gRPC interceptor that fails the prepare of a claim whose device metadata files were not written.
// The kubeletplugin package only logs such a failure, so the pod would start without the files.
func (p *Plugin) requireMetadata(
	ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	response, err := handler(ctx, req)
	prepared, _ := response.(*drapb.NodePrepareResourcesResponse)
	for _, claim := range prepared.GetClaims() {
		if len(claim.Devices) > 0 && !slices.ContainsFunc(claim.Devices[0].CdiDeviceIds, cdi.IsMetadataID) {
			claim.Devices = nil
			claim.Error = fmt.Sprintf("the device metadata could not be written to %s and %s; "+
				"the daemon's log has the cause, and the kubelet will try again",
				filepath.Join(p.DataDir, metadataSubdir), p.CDI.Path)
		}
	}
	return response, err
}

// updateMetadata rewrites those of a claim's device metadata files that describe an earlier allocation of the claim.
// The kubelet does not prepare a claim again that passes to another pod while it is still prepared.
//
// It does nothing until the plugin serves the kubelet; the first garbage collection then makes up for that.
func (p *Plugin) updateMetadata(ctx context.Context, record *placement.Record) error {
	helper := p.helper.Load()
	if helper == nil || record.IsRecovered() {
		return nil
	}
	byRequest := map[string][]kubeletplugin.Device{}
	for _, device := range p.devices(record) {
		byRequest[device.Requests[0]] = append(byRequest[device.Requests[0]], device)
	}
	for request, devices := range byRequest {
		// A file that is missing or damaged, or that belongs to another claim of this name, cannot be updated. The kubelet's
		// prepare writes it afresh.
		written, err := readMetadata(p.metadataFile(record, resourceclaim.BaseRequestRef(request)))
		if err != nil || string(written.UID) != record.UID || describes(written, request, devices) {
			continue
		}
		err = helper.UpdateRequestMetadata(ctx, record.Namespace, record.Name, written.UID, request, devices)
		if err != nil {
			return fmt.Errorf("update the device metadata of request %s: %w", request, err)
		}
	}
	return nil
}

func readMetadata(path string) (*metadata.DeviceMetadata, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var written metadata.DeviceMetadata
	return &written, devicemetadata.DecodeMetadataFromStream(json.NewDecoder(bytes.NewReader(data)), &written)
}

// describes reports whether device metadata has the given request and devices, with their CPUs and NUMA nodes. The
// other attributes do not count, because they may change while a claim is allocated.
func describes(written *metadata.DeviceMetadata, request string, devices []kubeletplugin.Device) bool {
	same := func(have metadata.Device, want kubeletplugin.Device) bool {
		return have.Name == want.DeviceName &&
			reflect.DeepEqual(have.Attributes[attributeCPUs], want.Metadata.Attributes[attributeCPUs]) &&
			reflect.DeepEqual(have.Attributes[attributeMems], want.Metadata.Attributes[attributeMems])
	}
	return len(written.Requests) == 1 && written.Requests[0].Name == request &&
		slices.EqualFunc(written.Requests[0].Devices, devices, same)
}

// restoreMetadata writes the CDI specs that mount a claim's device metadata files, if those specs are missing. The
// kubelet still passes the specs' CDI device IDs to the runtime, and the runtime starts no container with an unknown
// ID.
func (p *Plugin) restoreMetadata(claim *resourceapi.ResourceClaim, record *placement.Record) error {
	var errs error
	for _, g := range record.Grants() {
		source := p.metadataFile(record, g.Request)
		if _, err := os.Stat(source); err != nil {
			continue // Skip a request that the kubelet has yet to prepare; that prepare will write the spec.
		}
		target := metadata.ResourceClaimFilePath(v1alpha1.DriverName, claim.Name, g.Request)
		if name := claim.Annotations[resourceapi.PodResourceClaimAnnotation]; name != "" {
			target = metadata.ResourceClaimTemplateFilePath(v1alpha1.DriverName, name, g.Request)
		}
		errs = errors.Join(errs, p.CDI.RestoreMetadata(record.UID, g.Request, source, target))
	}
	return errs
}

// removeMetadata removes the device metadata files of a claim that has been unprepared, and the
// CDI specs that mount those files.
func (p *Plugin) removeMetadata(record *placement.Record) error {
	var errs error
	for _, g := range record.Grants() {
		errs = errors.Join(errs, p.CDI.RemoveMetadata(record.UID, g.Request))
	}
	// Keep the metadata directory if another prepared claim has the same namespace and name. The directory's path depends
	// only on those, so the directory now belongs to the other claim.
	sameName := func(other *placement.Record) bool { return other.String() == record.String() }
	if slices.ContainsFunc(p.Ledger.Records(), sameName) {
		return errs
	}
	return errors.Join(errs, os.RemoveAll(p.metadataDir(record)))
}
