package safefile

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// tempSuffix ends the name of every temporary file that this package writes. It makes programs that select files by
// their extension skip a half-written file. For example, the container runtime reads every *.json file in a CDI
// directory.
const tempSuffix = ".dranuma-tmp"

// Write atomically creates or replaces the file at path, without waiting for the disk. A power cut can
// lose the write, so use it for files that are made afresh after a reboot. The directory must exist.
func Write(path string, data []byte, perm fs.FileMode) error {
	return replace(path, data, perm, false)
}

// WriteDurably is like [Write], but once it has returned, the file survives a power cut.
func WriteDurably(path string, data []byte, perm fs.FileMode) error {
	if err := replace(path, data, perm, true); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// Remove removes the file at path. A file that does not exist is not an error.
func Remove(path string) error {
	err := os.Remove(path)
	if err == nil {
		return nil
	}
	// On a read-only file system, removing a missing file fails with EROFS and not with ENOENT. So check whether the
	// file exists, and succeed if it does not.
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

// Tidy removes the temporary files that remain in dir when a process is killed during [Write] or
// [WriteDurably]. The caller must ensure that nothing is writing to dir meanwhile.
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
	// O_NONBLOCK means nothing to a regular file. Without it, package os makes four system calls to set and clear it.
	temp := filepath.Join(filepath.Dir(path), "."+strconv.FormatUint(rand.Uint64(), 36)+tempSuffix)
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, 0o600)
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
		err = os.Rename(temp, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
