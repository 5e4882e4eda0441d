// Package atomicfile replaces files so that a reader sees the old content or
// the new, never a part.
//
// It exists beside github.com/google/renameio because that always syncs the
// file and never its directory. The driver needs the two other choices.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// tempSuffix keeps unfinished files from matching what readers look for, such
// as the *.json of a CDI directory.
const tempSuffix = ".dranuma-tmp"

// Write replaces the file at path without waiting for the disk. It suits files
// that are written again after a reboot.
func Write(path string, data []byte, perm fs.FileMode) error {
	return replace(path, data, perm, false)
}

// WriteDurably is like [Write], but the file outlasts a power cut once it returns.
func WriteDurably(path string, data []byte, perm fs.FileMode) error {
	if err := replace(path, data, perm, true); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// Remove removes the file at path, if there is one.
func Remove(path string) error {
	err := os.Remove(path)
	if err == nil {
		return nil
	}
	// A read-only file system refuses even to remove what it does not have.
	if _, statErr := os.Lstat(path); errors.Is(statErr, fs.ErrNotExist) || errors.Is(statErr, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// RemoveDurably is like [Remove], but the file stays gone after a power cut.
func RemoveDurably(path string) error {
	if err := Remove(path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// Tidy removes what writers that were killed left in dir. No other writer may
// be at work there.
func Tidy(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), tempSuffix) {
			err = errors.Join(err, Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func replace(path string, data []byte, perm fs.FileMode, sync bool) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".*"+tempSuffix)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Chmod(perm)
	}
	if err == nil && sync {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
