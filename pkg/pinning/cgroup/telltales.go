package cgroup

import (
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// The functions of this file name telltales: files that a loop can read cheaply, to learn whether it has work. See
// package machine/kernelfile.

// WithheldTelltales returns the paths of the files that change when the host withholds other CPUs. The effective CPUs
// of kubepods show a partition outside the pods. They already lack the CPUs of the driver's own partitions, so the
// cpusets of kubepods and its ancestors are needed too.
func (t Tree) WithheldTelltales() (paths []string) {
	roots, _ := t.podsRoots() // The work that the telltales stand for reports the error.
	for _, root := range roots {
		paths = append(paths, filepath.Join(t.Dir(root), fileEffectiveCPUs))
		for _, level := range withAncestors(root) {
			paths = append(paths, filepath.Join(t.Dir(level), FileCPUs))
		}
	}
	return paths
}

// PodsTelltales returns the paths of the files that change when the cgroup of a pod or a container comes or goes. They
// count the cgroups below kubepods.
func (t Tree) PodsTelltales() (paths []string) {
	roots, _ := t.podsRoots() // The work that the telltales stand for reports the error.
	for _, root := range roots {
		paths = append(paths, filepath.Join(t.Dir(root), "cgroup.stat"))
	}
	return paths
}

// FilesOf returns the names of the files that hold a cgroup's values.
func FilesOf(values desired.Values) (names []string) {
	for _, s := range settings(values) {
		names = append(names, s.file)
	}
	return names
}

// ReadBackFiles returns the names of the files in which the kernel shows what it really gives a holder.
func ReadBackFiles() []string {
	return []string{fileEffectiveCPUs, fileEffectiveMems, FilePartition, fileEvents}
}
