package cgroup

import (
	"path"
	"slices"
	"strings"
)

// maxPodsRootDepth is how far below the root the kubelet's cgroup is looked
// for. Its cgroupRoot setting moves it down, by one level in kind.
const maxPodsRootDepth = 4

// Pod is the cgroup that the kubelet made for a pod.
type Pod struct {
	UID  string `json:"uid"`
	Path string `json:"cgroup"`
}

// Container returns the path of a cgroup directly below the pod's.
func (p Pod) Container(name string) string { return path.Join(p.Path, name) }

// PodOf returns the pod at or above cgroupPath, and the name of the pod's child
// on the way to it, if any. It understands the names of both of the kubelet's
// cgroup drivers.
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

// Pods returns the cgroup of every pod.
func (t Tree) Pods() ([]Pod, error) {
	parents, err := t.podsRoots()
	if err != nil {
		return nil, err
	}
	var pods []Pod
	// Guaranteed pods are children of the root, and the others of a QoS class.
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

// AbovePods returns the cgroups between the root and pods, from the bottom up.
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
		paths = append(paths, lineage(root)...)
	}
	return paths, err
}

// podsRoots returns the kubelet's cgroups that are nearest to the root. There
// are two after a change of cgroup driver. Deeper ones belong to nested nodes.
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

// podUID reads pod<UID>, or systemd's <parents>-pod<UID>.slice, where the UID
// has underscores for hyphens.
func podUID(name string) (string, bool) {
	if slice, ok := strings.CutSuffix(name, ".slice"); ok {
		name = strings.ReplaceAll(slice[strings.LastIndex(slice, "-")+1:], "_", "-")
	}
	uid, ok := strings.CutPrefix(name, "pod")
	return uid, ok && uid != ""
}
