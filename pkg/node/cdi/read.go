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
	"github.com/dranuma/dranuma/pkg/placement"
)

// Read rebuilds a record from each claim's spec. A spec has only the total that each request got, and not which DRA
// devices supplied it. So each record has one share for each request, and the shares name no device. If some specs
// cannot be read, Read returns the records of the other specs together with an error.
func (d Dir) Read() ([]*placement.Record, error) {
	entries, errs := os.ReadDir(d.Path)
	var records []*placement.Record
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), filePrefix) {
			continue
		}
		path := filepath.Join(d.Path, entry.Name())
		if record, err := readSpec(path); err != nil {
			errs = errors.Join(errs, fmt.Errorf("read %s: %w", path, err))
		} else {
			records = append(records, record)
		}
	}
	return records, errs
}

func readSpec(path string) (*placement.Record, error) {
	var spec specs.Spec
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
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
				if mount != nil && slices.Contains(mount.Options, pageSizeOption(size)) {
					mounts[size] = mount.ContainerPath
				}
			}
		}
		share := placement.Share{Request: g.Request, Resources: g.Resources, HugepagesMounts: mounts}
		record.ClaimRef, record.Shares = g.Claim, append(record.Shares, share)
	}
	if len(record.Shares) == 0 {
		return nil, errors.New("it has no device")
	}
	return record, nil
}
