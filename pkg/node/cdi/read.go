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

	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/ledger"
)

// Read returns the claims that have a spec, as far as a spec tells: one share
// for each request, with no device. It goes on past a spec that it cannot read.
func (d Dir) Read() ([]*ledger.Claim, error) {
	entries, errs := os.ReadDir(d.Path)
	var claims []*ledger.Claim
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), filePrefix) {
			continue
		}
		path := filepath.Join(d.Path, entry.Name())
		if claim, err := readSpec(path); err != nil {
			errs = errors.Join(errs, fmt.Errorf("read %s: %w", path, err))
		} else {
			claims = append(claims, claim)
		}
	}
	return claims, errs
}

func readSpec(path string) (*ledger.Claim, error) {
	var spec specs.Spec
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	if err != nil {
		return nil, err
	}
	claim := &ledger.Claim{}
	for _, device := range spec.Devices {
		edits := device.ContainerEdits
		if len(edits.Hooks) != 1 || edits.Hooks[0] == nil {
			return nil, fmt.Errorf("device %s lacks its hook", device.Name)
		}
		input, err := grant.ParseArgs(edits.Hooks[0].Args)
		if err != nil {
			return nil, err
		}
		share := ledger.Share{Request: input.Grant.Request, Resources: input.Grant.Resources, HugepagesMounts: map[hugepage.Size]string{}}
		for size := range share.Hugepages {
			for _, mount := range edits.Mounts {
				if mount != nil && slices.Contains(mount.Options, pageSizeOption(size)) {
					share.HugepagesMounts[size] = mount.ContainerPath
				}
			}
		}
		claim.Claim, claim.Shares = input.Grant.Claim, append(claim.Shares, share)
	}
	if len(claim.Shares) == 0 {
		return nil, errors.New("it has no device")
	}
	return claim, nil
}
