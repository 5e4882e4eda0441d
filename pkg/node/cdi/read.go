package cdi

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Read rebuilds a record from each claim's spec. A spec has only the total that each request got, and not which DRA
// devices supplied it. So each record has one share for each request, and the shares name no device. If some specs
// cannot be read, Read returns the records of the other specs together with an error.
func (d Dir) Read() ([]*placement.Record, error) {
	paths, errs := d.list(filePrefix)
	var records []*placement.Record
	for _, path := range paths {
		if record, err := d.readRecord(path); err != nil {
			errs = errors.Join(errs, fmt.Errorf("read %s: %w", path, err))
		} else {
			records = append(records, record)
		}
	}
	return records, errs
}

// list returns the paths of the specs whose names start with the given prefix.
func (d Dir) list(prefix string) (paths []string, err error) {
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && filepath.Ext(entry.Name()) == ".json" {
			paths = append(paths, filepath.Join(d.Path, entry.Name()))
		}
	}
	return paths, err
}

func readSpec(path string) (spec specs.Spec, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err == nil && len(spec.Devices) == 0 {
		err = errors.New("it has no device")
	}
	return spec, err
}

func (d Dir) readRecord(path string) (*placement.Record, error) {
	spec, err := readSpec(path)
	if err != nil {
		return nil, err
	}
	record := &placement.Record{}
	for _, device := range spec.Devices {
		edits := device.ContainerEdits
		if len(edits.Hooks) != 1 || edits.Hooks[0] == nil {
			return nil, fmt.Errorf("device %s lacks its hook", device.Name)
		}
		input, err := grant.ParseArgs(edits.Hooks[0].Args)
		if err != nil {
			return nil, err
		}
		g, mounts := input.Grant, map[hugepage.Size]string{}
		for size := range g.Hugepages {
			for _, mount := range edits.Mounts {
				if mount != nil && slices.Contains(mount.Options, hugetlbfs.PageSizeOption(size)) {
					mounts[size] = filepath.Clean(mount.ContainerPath)
				}
			}
		}
		share := placement.Share{Request: g.Request, Resources: g.Resources, HugepagesMounts: mounts}
		record.ClaimRef, record.Shares = g.Claim, append(record.Shares, share)
	}
	if path != d.file(record.UID) {
		return nil, fmt.Errorf("it is the spec of claim %s", record.UID)
	}
	return record, nil
}
