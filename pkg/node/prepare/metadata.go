package prepare

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/api/metadata"
	metadatav1alpha1 "k8s.io/dynamic-resource-allocation/api/metadata/v1alpha1"
	metadatav1beta1 "k8s.io/dynamic-resource-allocation/api/metadata/v1beta1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// metadataDir returns the directory of a claim's device metadata files. It is in the run directory, because the files
// can be written again after a reboot.
//
// The kubeletplugin package can write such files too. But it keeps them on the disk, in two new directories for each
// claim, which costs more than the claim's record does. It also acts only during the kubelet's calls.
func (p *Plugin) metadataDir(claimUID string) string {
	return filepath.Join(p.Host.Roster.Dir(), "metadata", "claim-"+filepath.Base(claimUID))
}

// legacyMetadataDir returns the directory in which the kubeletplugin package wrote a claim's device metadata files, if
// an earlier release prepared the claim. Its name does not tell the claim from an earlier one of the same name.
func (p *Plugin) legacyMetadataDir(claim grant.ClaimRef) string {
	return filepath.Join(p.DataDir, "dra-device-metadata", url.PathEscape(claim.Namespace+"_"+claim.Name))
}

// writeMetadata gives each request of a prepared claim its device metadata file, and the CDI spec that mounts the file.
// It leaves alone those that are up to date. The runtime starts no container of the claim while such a spec is missing.
func (p *Plugin) writeMetadata(claim *resourceapi.ResourceClaim, record *placement.Record) error {
	for request, wanted := range p.deviceMetadata(claim, record) {
		source, written := p.findMetadata(record.ClaimRef, request)
		if written != nil {
			wanted.Generation = written.Generation + 1
		}
		if written == nil || !samePlacement(written, wanted) {
			if err := storeMetadata(source, wanted); err != nil {
				return fmt.Errorf("write the device metadata of request %s: %w", request, err)
			}
		}
		target := metadata.ResourceClaimFilePath(v1alpha1.DriverName, record.Name, request)
		if name := claim.Annotations[resourceapi.PodResourceClaimAnnotation]; name != "" {
			target = metadata.ResourceClaimTemplateFilePath(v1alpha1.DriverName, name, request)
		}
		if err := p.CDI.WriteMetadata(record.UID, request, source, target); err != nil {
			return err
		}
	}
	return nil
}

// hasMetadata reports whether all that [Plugin.writeMetadata] has written for a record is still there.
func (p *Plugin) hasMetadata(record *placement.Record) bool {
	return !slices.ContainsFunc(record.Shares, func(share placement.Share) bool {
		_, written := p.findMetadata(record.ClaimRef, share.BaseRequest())
		return written == nil || !p.CDI.HasMetadata(record.UID, share.BaseRequest())
	})
}

// findMetadata returns the path of a request's device metadata file, and its content. The content is nil if the file is
// missing or damaged. A file that an earlier release wrote stays where it is, because a container may be about to
// mount it.
func (p *Plugin) findMetadata(claim grant.ClaimRef, request string) (string, *metadatav1beta1.DeviceMetadata) {
	current := filepath.Join(p.metadataDir(claim.UID), request+".json")
	for _, path := range []string{filepath.Join(p.legacyMetadataDir(claim), request, "metadata.json"), current} {
		var written metadatav1beta1.DeviceMetadata
		data, err := os.ReadFile(path)
		if err == nil && json.NewDecoder(bytes.NewReader(data)).Decode(&written) == nil && string(written.UID) == claim.UID {
			return path, &written
		}
	}
	return current, nil
}

// samePlacement reports whether two files of device metadata have the same request and devices, with the same CPUs and
// NUMA nodes. The other attributes do not count, because they may change while a claim is allocated.
func samePlacement(a, b *metadatav1beta1.DeviceMetadata) bool {
	sameDevice := func(a, b metadatav1beta1.Device) bool {
		return a.Name == b.Name &&
			reflect.DeepEqual(a.Attributes[attributeCPUs], b.Attributes[attributeCPUs]) &&
			reflect.DeepEqual(a.Attributes[attributeMems], b.Attributes[attributeMems])
	}
	return slices.EqualFunc(a.Requests, b.Requests, func(a, b metadatav1beta1.DeviceMetadataRequest) bool {
		return a.Name == b.Name && slices.EqualFunc(a.Devices, b.Devices, sameDevice)
	})
}

// storeMetadata writes a device metadata file. The file is a stream of JSON with the same content in each API version,
// the newest first. Both versions have the same fields.
func storeMetadata(path string, content *metadatav1beta1.DeviceMetadata) error {
	var stream bytes.Buffer
	encoder := json.NewEncoder(&stream)
	encoder.SetIndent("", "  ")
	for _, version := range []fmt.Stringer{metadatav1beta1.SchemeGroupVersion, metadatav1alpha1.SchemeGroupVersion} {
		versioned := *content
		versioned.Kind, versioned.APIVersion = "DeviceMetadata", version.String()
		if err := encoder.Encode(&versioned); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return safefile.Write(path, stream.Bytes(), 0o644)
}

// removeMetadata removes a claim's device metadata files. It keeps a directory of an earlier release for as long as
// another prepared claim has the same name, because the files in it may be that claim's.
func (p *Plugin) removeMetadata(claim grant.ClaimRef) error {
	isNamesake := func(other *placement.Record) bool {
		return other.UID != claim.UID && other.Namespace == claim.Namespace && other.Name == claim.Name
	}
	var errs error
	if dir := p.metadataDir(claim.UID); exists(dir) {
		errs = os.RemoveAll(dir)
	}
	if dir := p.legacyMetadataDir(claim); exists(dir) && !slices.ContainsFunc(p.Ledger.Records(), isNamesake) {
		errs = errors.Join(errs, os.RemoveAll(dir))
	}
	return errs
}

// exists guards a removal, which fails on a read-only file system even if there is nothing to remove.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
