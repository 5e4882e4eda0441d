package hugetlbfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
)

// Store keeps the shared file systems of a node's pods mounted on the host. A pod has one for each page size and path,
// and each has a mount point of its own below the run directory. Callers hold the roster's lock.
//
// The hook mounts the file systems, but the daemon has to free them, and it may not unmount anything. It removes the
// mount points instead, which makes the kernel detach the mounts in all other mount namespaces. The kernel refuses that
// if the daemon's own namespace has one of the mounts, and a daemon that starts gets a copy of every mount below the
// run directory. So the hook mounts through an alias: a bind mount of the store's directory, outside the run directory.
type Store struct {
	dir, alias string
}

// At returns the store of the given run directory.
func At(runDir string) Store {
	return Store{dir: filepath.Join(runDir, Type), alias: filepath.Clean(runDir) + "-" + Type}
}

// PodUIDs returns the UIDs of the pods that have a shared file system.
func (s Store) PodUIDs() ([]string, error) { return namesIn(s.dir) }

// Remove frees the shared file systems of a pod, if it has any. Their pages are free once no container has them
// mounted.
func (s Store) Remove(podUID string) error {
	pod := filepath.Base(podUID)
	names, err := namesIn(filepath.Join(s.dir, pod))
	for _, name := range names {
		mountPoint := filepath.Join(s.dir, pod, name)
		removeErr := os.Remove(mountPoint)
		// The hook has the mount in its own namespace, and is allowed to unmount it.
		if errors.Is(removeErr, syscall.EBUSY) && detach(filepath.Join(s.alias, pod, name)) == nil {
			removeErr = os.Remove(mountPoint)
		}
		err = errors.Join(err, removeErr)
	}
	if err == nil {
		err = os.Remove(filepath.Join(s.dir, pod))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("free the shared hugetlbfs of pod %s, which is mounted below %s: %w", podUID, s.alias, err)
	}
	return nil
}

// mount returns the host's path of the file system that a pod shares at a path in its containers. It mounts a new file
// system if the pod has none yet. The label is the SELinux context of the files, or "".
func (s Store) mount(podUID, dir string, size hugepage.Size, label string) (string, error) {
	if err := s.bindAlias(); err != nil {
		return "", fmt.Errorf("bind %s to %s: %w", s.dir, s.alias, err)
	}
	// The path is hashed, because it can be longer than a file name.
	name := fmt.Sprintf("%s-%.8x", size, sha256.Sum256([]byte(dir)))
	mountPoint := filepath.Join(s.alias, filepath.Base(podUID), name)
	if err := os.MkdirAll(mountPoint, 0o700); err != nil {
		return "", err
	}
	var stat syscall.Statfs_t
	if err := syscall.Statfs(mountPoint, &stat); err != nil || pageSizeOf(&stat) != 0 {
		return mountPoint, os.NewSyscallError("statfs", err)
	}
	options := []string{modeOption, PageSizeOption(size)}
	if label != "" {
		options = append(options, fmt.Sprintf("context=%q", label))
	}
	err := syscall.Mount(Type, mountPoint, Type, syscall.MS_NOSUID|syscall.MS_NODEV, strings.Join(options, ","))
	return mountPoint, os.NewSyscallError("mount", err)
}

// bindAlias makes s.alias show s.dir.
func (s Store) bindAlias() error {
	if err := errors.Join(os.MkdirAll(s.dir, 0o700), os.MkdirAll(s.alias, 0o700)); err != nil {
		return err
	}
	dir, dirErr := os.Stat(s.dir)
	alias, aliasErr := os.Stat(s.alias)
	if err := errors.Join(dirErr, aliasErr); err != nil {
		return err
	}
	if !os.SameFile(dir, alias) {
		// An earlier installation may have left an alias of a directory that is gone. Usually there is nothing to detach.
		_ = detach(s.alias)
		if err := syscall.Mount(s.dir, s.alias, "", syscall.MS_BIND, ""); err != nil {
			return os.NewSyscallError("mount", err)
		}
	}
	// If the alias stayed a peer of the run directory's mount, the mounts made through it would appear there too.
	return os.NewSyscallError("mount", syscall.Mount("", s.alias, "", syscall.MS_PRIVATE, ""))
}

// namesIn returns the names in a directory, which need not exist.
func namesIn(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
