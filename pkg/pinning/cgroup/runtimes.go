package cgroup

import (
	"os"
	"path"
	"slices"
	"strings"
)

// This file has what differs between container runtimes. With containerd and runc, a pod's cgroup has one child for
// the sandbox and one for each container. The others can add to that:
//
//	pod
//	├── crio-SANDBOX            CRI-O runs no pause process, so the sandbox's cgroup is empty
//	├── crio-conmon-ID.scope    CRI-O's monitor of the container, if monitor_cgroup is "pod"
//	└── crio-ID.scope
//	    └── container           under systemd, crun puts the processes here, and sets limits at both levels

// Inner returns the path of the cgroup in which crun runs a container's processes, given the path of the container's
// cgroup. With other runtimes there is no such cgroup.
func Inner(containerPath string) string { return path.Join(containerPath, "container") }

// HasInner reports whether the container whose cgroup is at path has an [Inner] cgroup.
func (t Tree) HasInner(path string) bool {
	_, err := os.Stat(t.Dir(Inner(path)))
	return err == nil
}

// IsMonitor reports whether a child of a pod's cgroup, given by its name, holds CRI-O's conmon and not a container.
func IsMonitor(name string) bool { return strings.Contains(name, "conmon") }

// HasEnded reports whether a pod can start no more containers. That is so once it has no process, except with CRI-O:
// there a pod has no process between two of its containers, and ends when its sandbox's cgroup is removed.
func (t Tree) HasEnded(pod Pod) (bool, error) {
	if live, err := t.Populated(pod.Path); live || err != nil {
		return false, err
	}
	names, err := t.Children(pod.Path)
	ofCRIO := func(name string) bool { return strings.HasPrefix(name, "crio-") }
	return !slices.ContainsFunc(names, ofCRIO), ignoreGone(err)
}

// PathOfParent returns the path of the cgroup that a runtime gives as a sandbox's cgroup parent. containerd gives a
// path. Under systemd, CRI-O gives only the name of the slice, such as a-b.slice for /a.slice/a-b.slice.
func PathOfParent(parent string) string {
	name, isSlice := strings.CutSuffix(parent, ".slice")
	if !isSlice || strings.Contains(name, "/") {
		return parent
	}
	parts, full := strings.Split(name, "-"), "/"
	for i := range parts {
		full = path.Join(full, strings.Join(parts[:i+1], "-")+".slice")
	}
	return full
}
