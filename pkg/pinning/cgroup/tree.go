// Package cgroup finds pods in the cgroup v2 tree, and reads and writes their cgroup files. Every path in this
// package starts at the root cgroup, like the paths in /proc/PID/cgroup.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dranuma/dranuma/pkg/machine/kernelfile"
)

// fileEvents says whether a cgroup has processes.
const fileEvents = "cgroup.events"

// Tree is the cgroup tree of one machine.
type Tree struct {
	hostRoot string
}

// At returns the cgroup tree of the machine whose /sys and /proc are found under the directory hostRoot.
func At(hostRoot string) Tree { return Tree{hostRoot: hostRoot} }

// Dir returns the directory of the cgroup at path.
func (t Tree) Dir(path string) string {
	return filepath.Join(t.hostRoot, "sys/fs/cgroup", filepath.Join("/", path))
}

// Controllers returns the cgroup controllers, such as cpuset, that the root cgroup has. Under
// cgroup v1 it fails with an error that satisfies [IsGone].
func (t Tree) Controllers() ([]string, error) {
	text, err := t.read("/", "cgroup.controllers")
	return strings.Fields(text), err
}

// OfProcess returns the path of a process's cgroup.
func (t Tree) OfProcess(pid int) (string, error) {
	file := t.procFile(pid, "cgroup")
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(data)) {
		if path, ok := strings.CutPrefix(line, "0::"); ok {
			return strings.TrimSpace(path), nil
		}
	}
	return "", fmt.Errorf("%s names no cgroup v2 group; boot with systemd.unified_cgroup_hierarchy=1", file)
}

func (t Tree) procFile(pid int, name string) string {
	return filepath.Join(t.hostRoot, "proc", fmt.Sprint(pid), name)
}

// Kill ends every process in the cgroup at path and below it. It needs Linux 5.14.
func (t Tree) Kill(path string) error { return t.write(path, "cgroup.kill", "1") }

// Children returns the names of the cgroups directly below path.
func (t Tree) Children(path string) ([]string, error) {
	entries, err := os.ReadDir(t.Dir(path))
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Populated reports whether any process runs in the cgroup at path or below it. For a
// cgroup that is gone it returns false and no error.
func (t Tree) Populated(path string) (bool, error) {
	text, err := t.read(path, fileEvents)
	if IsGone(err) {
		return false, nil
	}
	return slices.Contains(strings.Split(text, "\n"), "populated 1"), err
}

// IsEmpty reports whether the cgroup at path is known to have no process. If [Tree.Populated] fails for the cgroup,
// IsEmpty returns false.
func (t Tree) IsEmpty(path string) bool {
	live, err := t.Populated(path)
	return !live && err == nil
}

// IsGone reports whether err means that a cgroup or one of its files does not
// exist. That includes ENODEV, which the kernel returns for a file that was
// opened just before its cgroup was removed.
func IsGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV)
}

func ignoreGone(err error) error {
	if IsGone(err) {
		return nil
	}
	return err
}

// CanIgnore reports whether err is harmless for the cgroup at path. That takes two things: err satisfies [IsGone],
// and no process runs in the cgroup. CanIgnore returns false for a nil err.
//
// Such errors are normal. An empty cgroup may be removed at any moment. Also, systemd enables a cgroup controller for
// a pod's slice only while the pod has a container, so the controller's files are missing at other times.
func (t Tree) CanIgnore(path string, err error) bool { return IsGone(err) && t.IsEmpty(path) }

func (t Tree) read(path, file string) (string, error) {
	text, err := kernelfile.Read(filepath.Join(t.Dir(path), file))
	return strings.TrimSpace(text), err
}

// write replaces the content of a cgroup's file, which must exist.
func (t Tree) write(path, file, value string) error {
	f, err := os.OpenFile(filepath.Join(t.Dir(path), file), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value + "\n")
	if err = errors.Join(err, f.Close()); err != nil {
		return fmt.Errorf("set %q: %w", value, err)
	}
	return nil
}
