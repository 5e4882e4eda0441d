package cdi

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Damage describes a spec that could not be used. Err says what is wrong with it.
type Damage struct {
	// Path is where the file is kept.
	Path string
	Err  error
}

// SetDamagedAside renames each of the driver's specs that is damaged, and returns those that it has renamed. The new
// name does not end in ".json", so the file is kept for inspection, and neither the container runtime nor [Dir.Read]
// reads it again. A claim that has a record gets new specs when it is next restored or prepared.
func (d Dir) SetDamagedAside() (damaged []Damage, errs error) {
	setAside := func(prefix string, check func(path string) error) {
		paths, err := d.list(prefix)
		errs = errors.Join(errs, err)
		for _, path := range paths {
			damage := Damage{Path: path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z"), Err: check(path)}
			if damage.Err == nil {
				continue
			}
			if err := os.Rename(path, damage.Path); err != nil {
				errs = errors.Join(errs, fmt.Errorf("set a damaged CDI spec aside: %w", err))
				continue
			}
			damaged = append(damaged, damage)
		}
	}
	setAside(filePrefix, func(path string) error { _, err := d.readRecord(path); return err })
	setAside(metadataFilePrefix, func(path string) error { _, err := readSpec(path); return err })
	return damaged, errs
}

// RemoveDamaged removes the specs that have been set aside.
func (d Dir) RemoveDamaged() error {
	names, errs := fs.Glob(os.DirFS(d.Path), v1alpha1.DriverName+"_*.damaged-*")
	for _, name := range names {
		errs = errors.Join(errs, os.Remove(filepath.Join(d.Path, name)))
	}
	return errs
}
