package cgroup

import (
	"path"
	"slices"
	"strings"
)

// maxPodsRootDepth is how many levels below the root to search for the kubepods cgroup.
// The kubelet's cgroupRoot setting moves that cgroup down; kind moves it by one level.
const maxPodsRootDepth = 4

// Pod is the cgroup that the kubelet made for a pod.
type Pod struct {
	UID  string `json:"uid"`
	Path string `json:"cgroup"`
}

// Container returns the path of a container's cgroup, given the name of its directory in the pod's cgroup.
func (p Pod) Container(name string) string { return path.Join(p.Path, name) }

// IsGuaranteed reports whether the pod is of the QoS class Guaranteed, which has no cgroup of its own.
func (p Pod) IsGuaranteed() bool { return isPodsRoot(path.Base(path.Dir(p.Path))) }

// IsBestEffort reports whether the pod is of the QoS class BestEffort.
func (p Pod) IsBestEffort() bool {
	return strings.HasSuffix(strings.TrimSuffix(path.Dir(p.Path), ".slice"), "besteffort")
}

// PodOf returns the pod that the cgroup at cgroupPath belongs to, or false if it belongs to no pod. The second result
// is the name of the container's cgroup, which is the path element after the pod's. That name is "" if cgroupPath is
// the pod's own cgroup. PodOf only parses the path, and understands the names that both the systemd and the cgroupfs
// driver use.
func PodOf(cgroupPath string) (pod Pod, container string, ok bool) {
	names := strings.Split(path.Join("/", cgroupPath), "/")
	belowRoot := false
	for i, name := range names {
		if uid, isPod := podUID(name); isPod && belowRoot {
			if i+1 < len(names) {
				container = names[i+1]
			}
			return Pod{UID: uid, Path: strings.Join(names[:i+1], "/")}, container, true
		}
		belowRoot = belowRoot || isPodsRoot(name)
	}
	return Pod{}, "", false
}

// ContainerCgroup returns the name of the cgroup of a pod's container, given the runtime's id
// of the container. It returns "" if there is no such cgroup, as before the container starts.
func (t Tree) ContainerCgroup(pod Pod, id string) string {
	names, _ := t.Children(pod.Path) // The list is empty if the pod has ended.
	for _, name := range names {
		// The name of a monitor's cgroup also contains the container's id.
		if strings.Contains(name, id) && !IsMonitor(name) {
			return name
		}
	}
	return ""
}

// Pods returns the cgroup of every pod.
func (t Tree) Pods() ([]Pod, error) {
	parents, err := t.podsRoots()
	if err != nil {
		return nil, err
	}
	var pods []Pod
	// Search two levels. Guaranteed pods are children of kubepods. Other pods are one level further down, in the
	// cgroup of their QoS class.
	for range 2 {
		paths, err := t.childrenOf(parents)
		if err != nil {
			return nil, err
		}
		parents = nil
		for _, child := range paths {
			if uid, ok := podUID(path.Base(child)); ok {
				pods = append(pods, Pod{UID: uid, Path: child})
			} else {
				parents = append(parents, child)
			}
		}
	}
	return pods, nil
}

// AbovePods returns the paths of the cgroups between the pods and the root: the cgroups of the QoS
// classes, kubepods, and any ancestors of kubepods but the root. Each cgroup comes before its parent.
func (t Tree) AbovePods() ([]string, error) {
	roots, err := t.podsRoots()
	if err != nil {
		return nil, err
	}
	paths, err := t.childrenOf(roots)
	paths = slices.DeleteFunc(paths, func(child string) bool {
		_, isPod := podUID(path.Base(child))
		return isPod
	})
	for _, root := range roots {
		paths = append(paths, withAncestors(root)...)
	}
	return paths, err
}

// podsRoots returns the paths of the kubepods cgroups that are nearest to the root. There is one,
// or two after the kubelet's cgroup driver has changed. A deeper kubepods is left out, because it
// belongs to another node that runs in a container on this machine, as with kind.
func (t Tree) podsRoots() ([]string, error) {
	var roots []string
	level := []string{"/"}
	for depth := 0; depth < maxPodsRootDepth && len(roots) == 0; depth++ {
		var err error
		if level, err = t.childrenOf(level); err != nil {
			return nil, err
		}
		for _, child := range level {
			if isPodsRoot(path.Base(child)) {
				roots = append(roots, child)
			}
		}
	}
	return roots, nil
}

// childrenOf returns the paths of the children of all the given cgroups, and skips a parent that is gone.
func (t Tree) childrenOf(parents []string) ([]string, error) {
	var paths []string
	for _, parent := range parents {
		names, err := t.Children(parent)
		if err != nil && !IsGone(err) {
			return nil, err
		}
		for _, name := range names {
			paths = append(paths, path.Join(parent, name))
		}
	}
	return paths, nil
}

func isPodsRoot(name string) bool {
	return name == "kubepods" || name == "kubepods.slice" || strings.HasSuffix(name, "-kubepods.slice")
}

// podUID returns the UID in the name of a pod's cgroup, and reports whether the given name is that of a pod's
// cgroup. The cgroupfs driver uses pod<UID>. The systemd driver uses <parents>-pod<UID>.slice, with underscores for
// the UID's hyphens.
func podUID(name string) (string, bool) {
	if slice, ok := strings.CutSuffix(name, ".slice"); ok {
		name = strings.ReplaceAll(slice[strings.LastIndex(slice, "-")+1:], "_", "-")
	}
	uid, ok := strings.CutPrefix(name, "pod")
	return uid, ok && uid != ""
}
