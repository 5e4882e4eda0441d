package fakenode

import (
	"path"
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

// container returns a container's cgroup, and its cgroupsPath in the OCI spec.
func (d CgroupDriver) container(pod Cgroup, id string) (cgroup Cgroup, cgroupsPath string) {
	if d == Cgroupfs {
		return pod.child(id), pod.child(id).Path
	}
	return pod.child("cri-containerd-" + id + ".scope"), path.Base(pod.Path) + ":cri-containerd:" + id
}
