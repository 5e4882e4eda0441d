package fakenode

import (
	"path"
)

// RuntimeKind is a container runtime, with the OCI runtime that it uses by default.
type RuntimeKind string

const (
	// Containerd is containerd with runc. Like the least helpful containerd that the driver supports, it discards
	// hugepage limits other than unified ones.
	Containerd RuntimeKind = "containerd"
	// CRIO is CRI-O with crun, and with monitor_cgroup = "pod" as on OpenShift. It is modelled on their sources.
	CRIO RuntimeKind = "crio"
)

// stack is a node's container runtime and its settings. Its methods say how it names things.
type stack struct {
	kind   RuntimeKind
	driver CgroupDriver
	// skipCDI and skipHooks are Options.DisableCDI and Options.SkipHooks.
	skipCDI, skipHooks bool
}

// identity returns the name and version that the runtime gives NRI plugins. The name is also the scheme of a
// container's id in a pod's status.
func (s stack) identity() (name, version string) {
	if s.kind == CRIO {
		return "cri-o", "1.35.0"
	}
	return "containerd", "v2.4.2"
}

// crioOnSystemd reports whether crun asks systemd for each container's cgroup.
func (s stack) crioOnSystemd() bool { return s.kind == CRIO && s.driver == Systemd }

// cgroupParent returns a pod's cgroup as NRI plugins are told it.
func (s stack) cgroupParent(pod Cgroup) string {
	if s.crioOnSystemd() {
		return path.Base(pod.Path)
	}
	return pod.Path
}

// containerCgroup returns a container's cgroup, and its cgroupsPath in the OCI spec.
func (s stack) containerCgroup(pod Cgroup, id string) (cgroup Cgroup, cgroupsPath string) {
	switch {
	case s.kind == CRIO:
		return s.driver.scope(pod, "crio", id)
	case s.driver == Systemd:
		return s.driver.scope(pod, "cri-containerd", id)
	default:
		return pod.child(id), pod.child(id).Path
	}
}

// processCgroup returns the cgroup that a container's process is in. crun leaves a scope to systemd, and makes a
// cgroup of its own inside it.
func (s stack) processCgroup(container Cgroup) Cgroup {
	if s.crioOnSystemd() {
		return container.child("container")
	}
	return container
}

// sandboxCgroup is containerCgroup for a sandbox. CRI-O makes that cgroup itself, so it is never a scope.
func (s stack) sandboxCgroup(pod Cgroup, id string) (cgroup Cgroup, cgroupsPath string) {
	if s.kind == CRIO {
		return pod.child("crio-" + id), ""
	}
	return s.containerCgroup(pod, id)
}

// conmonCgroup returns the cgroup of the process with which CRI-O monitors a container.
func (s stack) conmonCgroup(c *Container) Cgroup {
	cgroup, _ := s.driver.scope(c.pod.Cgroup, "crio-conmon", c.id)
	return cgroup
}

// annotations returns those that the runtime puts in a container's OCI spec.
func (s stack) annotations(c *Container) map[string]string {
	sandbox := c.pod.sandbox
	if s.kind == CRIO {
		return map[string]string{
			"io.kubernetes.cri-o.ContainerType": "container",
			"io.kubernetes.cri-o.ContainerID":   c.id,
			"io.kubernetes.cri-o.SandboxID":     sandbox.Id,
			"io.kubernetes.container.name":      c.Name,
			"io.kubernetes.pod.name":            sandbox.Name,
			"io.kubernetes.pod.namespace":       sandbox.Namespace,
			"io.kubernetes.pod.uid":             sandbox.Uid,
		}
	}
	return map[string]string{
		"io.kubernetes.cri.container-type":    "container",
		"io.kubernetes.cri.container-name":    c.Name,
		"io.kubernetes.cri.sandbox-id":        sandbox.Id,
		"io.kubernetes.cri.sandbox-name":      sandbox.Name,
		"io.kubernetes.cri.sandbox-namespace": sandbox.Namespace,
		"io.kubernetes.cri.sandbox-uid":       sandbox.Uid,
	}
}
