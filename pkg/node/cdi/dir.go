package cdi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/pkg/safefile"
)

const filePrefix = v1alpha1.DriverName + "_claim_"

// Dir reads and writes the driver's CDI specs, in a directory where the container runtime looks for them.
type Dir struct {
	Path string
	// HookPath is the path of the hook's binary. It is written into the specs, so it must be valid on the host.
	HookPath string
	// RunDir is the roster's directory. It is written into the specs, so it must be valid on the host.
	RunDir string
}

// Write atomically writes the spec for a record's claim. It does not touch a file that has the right content already,
// because every change in the directory makes the container runtime read all specs again.
func (d Dir) Write(record *placement.Record) error {
	spec, err := d.spec(record)
	if err != nil {
		return err
	}
	return writeSpec(d.file(record.UID), "CDI spec", spec)
}

// writeSpec writes a CDI spec to path, unless the file has that content already. The "what" parameter names the spec in
// error messages.
func writeSpec(path, what string, spec *specs.Spec) error {
	data, err := json.Marshal(spec)
	if err == nil {
		err = writeIfDifferent(path, data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the %s: %w", what, err)
	}
	return nil
}

// Remove removes a claim's spec, and the specs of its device metadata. It is not an error if the claim has none.
func (d Dir) Remove(claimUID string) error {
	if err := errors.Join(safefile.Remove(d.file(claimUID)), d.removeMetadata(claimUID)); err != nil {
		return fmt.Errorf("remove the CDI spec: %w", err)
	}
	return nil
}

// InstallHook copies the hook's binary from the given path to HookPath. The file is replaced atomically, so a hook that
// is running or starting at that moment is not disturbed.
func (d Dir) InstallHook(source string) error {
	binary, err := os.ReadFile(source)
	if err != nil {
		return fmt.Errorf("read the hook, which belongs beside the dranuma binary: %w", err)
	}
	dir := filepath.Dir(d.HookPath)
	err = errors.Join(os.MkdirAll(dir, 0o755), safefile.Tidy(dir), writeIfDifferent(d.HookPath, binary, 0o755))
	if err != nil {
		return fmt.Errorf("install the hook: %w", err)
	}
	return nil
}

func (d Dir) file(claimUID string) string {
	return filepath.Join(d.Path, filePrefix+filepath.Base(claimUID)+".json")
}

func writeIfDifferent(path string, data []byte, perm os.FileMode) error {
	if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, data) {
		return nil
	}
	return safefile.Write(path, data, perm)
}
