package cdi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/ledger"
)

const filePrefix = v1alpha1.DriverName + "_claim_"

// Dir is the directory in which the runtime looks for specs.
type Dir struct {
	Path string
	// HookPath and RunDir are the hook's binary and the roster's directory, as
	// the runtime sees them.
	HookPath, RunDir string
}

// Write puts a claim's spec in place, unless it is there: each change makes the
// runtime read every spec again.
func (d Dir) Write(claim *ledger.Claim) error {
	spec, err := d.spec(claim)
	if err != nil {
		return err
	}
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := writeIfDifferent(d.file(claim.UID), data, 0o644); err != nil {
		return fmt.Errorf("write the CDI spec: %w", err)
	}
	return nil
}

// Remove removes a claim's spec, if it is there.
func (d Dir) Remove(claimUID string) error {
	if err := atomicfile.Remove(d.file(claimUID)); err != nil {
		return fmt.Errorf("remove the CDI spec: %w", err)
	}
	return nil
}

// InstallHook copies the hook's binary from source to HookPath. Hooks that are
// running at that moment keep the old one.
func (d Dir) InstallHook(source string) error {
	binary, err := os.ReadFile(source)
	if err != nil {
		return fmt.Errorf("read the hook, which belongs beside the dranuma binary: %w", err)
	}
	dir := filepath.Dir(d.HookPath)
	if err := errors.Join(os.MkdirAll(dir, 0o755), atomicfile.Tidy(dir), writeIfDifferent(d.HookPath, binary, 0o755)); err != nil {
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
	return atomicfile.Write(path, data, perm)
}
