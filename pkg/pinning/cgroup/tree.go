// Package cgroup finds pods in the cgroup v2 tree, and reads and writes their
// values. A path is a cgroup's place in the tree, as /proc/PID/cgroup has it.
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
)

// Tree is the cgroup tree of one machine.
type Tree struct {
	hostRoot string
}

// At returns the tree of the machine whose sys and proc are in hostRoot.
func At(hostRoot string) Tree { return Tree{hostRoot: hostRoot} }

// Dir returns the directory of the cgroup at path.
func (t Tree) Dir(path string) string {
	return filepath.Join(t.hostRoot, "sys/fs/cgroup", filepath.Join("/", path))
}

// Controllers returns the controllers of the root cgroup. Under cgroup v1 the
// error satisfies [IsGone].
func (t Tree) Controllers() ([]string, error) {
	text, err := t.read("/", "cgroup.controllers")
	return strings.Fields(text), err
}

// OfProcess returns the path of a process's cgroup.
func (t Tree) OfProcess(pid int) (string, error) {
	file := filepath.Join(t.hostRoot, "proc", fmt.Sprint(pid), "cgroup")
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

// Populated reports whether any process runs at or below path. None does in a
// cgroup that is gone.
func (t Tree) Populated(path string) (bool, error) {
	text, err := t.read(path, "cgroup.events")
	if IsGone(err) {
		return false, nil
	}
	return slices.Contains(strings.Split(text, "\n"), "populated 1"), err
}

// IsGone reports whether err means that a cgroup or one of its files does not
// exist. The kernel answers ENODEV for a file that was opened just before.
func IsGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV)
}

// Vacant reports whether err is only that of a cgroup in which nothing runs. It
// may be removed at any moment, and systemd gives a pod's slice the files of a
// controller only while the pod has a container.
func (t Tree) Vacant(path string, err error) bool {
	if !IsGone(err) {
		return false
	}
	live, err := t.Populated(path)
	return !live && err == nil
}

func (t Tree) read(path, file string) (string, error) {
	data, err := os.ReadFile(filepath.Join(t.Dir(path), file))
	return strings.TrimSpace(string(data)), err
}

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
