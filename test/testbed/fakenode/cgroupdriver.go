package fakenode

import (
	"errors"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CgroupDriver is the kubelet's and the runtime's way of naming cgroups.
type CgroupDriver string

// The cgroup drivers.
const (
	Systemd  CgroupDriver = "systemd"
	Cgroupfs CgroupDriver = "cgroupfs"
)

// cgroup returns the cgroup that the kubelet knows by the parts of its name,
// such as "kubepods", "burstable".
func (d CgroupDriver) cgroup(root Cgroup, parts ...string) Cgroup {
	if d == Cgroupfs {
		return root.child(path.Join(parts...))
	}
	cgroup, prefix := root, ""
	for _, part := range parts {
		unit := prefix + strings.ReplaceAll(part, "-", "_")
		cgroup, prefix = cgroup.child(unit+".slice"), unit+"-"
	}
	return cgroup
}

func (d CgroupDriver) pod(root Cgroup, pod *corev1.Pod) Cgroup {
	name := "pod" + string(pod.UID)
	if pod.Status.QOSClass == corev1.PodQOSGuaranteed {
		return d.cgroup(root, "kubepods", name)
	}
	return d.cgroup(root, "kubepods", strings.ToLower(string(pod.Status.QOSClass)), name)
}

// scope returns the cgroup that a runtime names by a prefix and an id, and its cgroupsPath in an OCI spec.
func (d CgroupDriver) scope(pod Cgroup, prefix, id string) (cgroup Cgroup, cgroupsPath string) {
	if d == Cgroupfs {
		cgroup = pod.child(prefix + "-" + id)
		return cgroup, cgroup.Path
	}
	return pod.child(prefix + "-" + id + ".scope"), path.Base(pod.Path) + ":" + prefix + ":" + id
}

// setPopulated notes that a pod has got its first process, or lost its last. systemd writes its own, empty cpuset to
// a slice when a unit starts or ends in it. The kernel refuses that only while the slice is populated.
func (d CgroupDriver) setPopulated(pod Cgroup, populated bool) error {
	steps := []cgroupFiles{{"cgroup.events": events(populated)}}
	if d == Systemd {
		steps = append(steps, cgroupFiles{"cpuset.cpus": "", "cpuset.mems": ""})
	}
	if populated {
		slices.Reverse(steps)
	}
	var errs error
	for _, files := range steps {
		errs = errors.Join(errs, pod.writeAll(files))
	}
	return errs
}
