package cgroup

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"syscall"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// A container's cgroup can be a partition although its ancestors are not. For that, every ancestor must list the
// container's CPUs in cpuset.cpus.exclusive. Listing a CPU in that file does not by itself keep any other cgroup off
// the CPU. But two sibling cgroups may not list the same CPU, so a CPU that stays listed after its partition has
// ended can block a later partition.
const (
	// FilePartition is the file that makes a cgroup a partition. It holds a [desired.Partition], or
	// "member" if the cgroup is not a partition.
	FilePartition = "cpuset.cpus.partition"
	fileExclusive = "cpuset.cpus.exclusive"
	member        = "member"
)

// PartitionObstacle says why none of the pod's containers can be a partition on this machine, for
// example because the kernel is too old. It returns "" if it knows of no such reason.
func (t Tree) PartitionObstacle(pod Pod) string {
	if _, err := t.read(pod.Path, fileExclusive); IsGone(err) {
		return "the kernel cannot make a container a partition before Linux 6.7"
	}
	if t.isNested() {
		return "the node runs in a container, as in kind, and only its host could grant a partition"
	}
	return ""
}

// isNested reports whether the node itself runs in a container. A machine's real root cgroup has no
// cpuset.cpus.partition.
func (t Tree) isNested() bool {
	_, err := t.read("/", FilePartition)
	return err == nil
}

// IsPartition reports whether the cgroup at path is a valid partition of the given kind.
func (t Tree) IsPartition(path string, kind desired.Partition) bool {
	state, err := t.read(path, FilePartition)
	return err == nil && state == string(kind)
}

// MakePartition makes the cgroup at path a partition of the given CPUs, and checks that the kernel accepted it. It
// needs CAP_SYS_ADMIN. If it fails, it undoes its writes.
func (t Tree) MakePartition(path string, kind desired.Partition, cpus mask.Set) error {
	// The cgroup may still be a partition that the kernel has marked invalid. Such a cgroup cannot be made a valid
	// partition directly, so turn it back into a normal cgroup first.
	err := t.DissolvePartition(path)
	for _, level := range slices.Backward(withAncestors(path)) {
		if err == nil {
			err = t.updateExclusive(level, cpus.Union)
		}
	}
	if err == nil {
		err = t.write(path, FilePartition, string(kind))
	}
	if err == nil {
		// The write succeeds even if the kernel refuses the partition, so read the file back. After a
		// refusal it holds the reason.
		var state string
		if state, err = t.read(path, FilePartition); err == nil && state != string(kind) {
			err = fmt.Errorf("it reads %q%s", state, t.explainEmptyAncestor(path, cpus))
		}
	}
	if err != nil {
		err = fmt.Errorf("the kernel refused a partition: %w", err)
		return errors.Join(err, t.DissolvePartition(path), t.RemoveExclusiveUpward(path, cpus))
	}
	return nil
}

// explainEmptyAncestor returns the end of an error message if the kernel passed no exclusive CPUs down to the cgroup
// at path because an ancestor's cpuset.cpus is empty. Otherwise it returns "". Before Linux 6.11, a cgroup can pass on
// only the exclusive CPUs that its cpuset.cpus lists, and the kubelet lists none in the cgroups of the QoS classes.
func (t Tree) explainEmptyAncestor(path string, cpus mask.Set) string {
	for _, level := range slices.Backward(withAncestors(path)) {
		if passed, err := t.readSet(level, fileExclusive+".effective"); err != nil || passed.Contains(cpus) {
			continue
		}
		if listed, err := t.CPUs(level); err != nil || !listed.IsZero() {
			break
		}
		return fmt.Sprintf(", and cgroup %s lists no CPUs, which prevents a partition below it before Linux 6.11; "+
			"make the pod Guaranteed, or upgrade the kernel", level)
	}
	return ""
}

// DissolvePartition turns the cgroup at path from a partition back into a normal cgroup, and
// empties its cpuset.cpus.exclusive. It succeeds if the cgroup is not a partition, or is gone.
func (t Tree) DissolvePartition(path string) error {
	state, err := t.read(path, FilePartition)
	if err == nil && state != member {
		err = t.write(path, FilePartition, member)
	}
	if err == nil {
		err = t.ClearExclusive(path)
	}
	return ignoreGone(err)
}

// Exclusive returns the cpuset.cpus.exclusive of the cgroup at path. It returns no CPUs and no
// error if the cgroup is gone, or if the kernel is too old to have that file.
func (t Tree) Exclusive(path string) (mask.Set, error) {
	cpus, err := t.readSet(path, fileExclusive)
	return cpus, ignoreGone(err)
}

// ClearExclusive empties the cpuset.cpus.exclusive of the cgroup at path. It succeeds if the cgroup is gone.
func (t Tree) ClearExclusive(path string) error {
	return ignoreGone(t.updateExclusive(path, func(mask.Set) mask.Set { return mask.Set{} }))
}

// IsConflict reports whether the kernel refused a change of cpuset.cpus.exclusive because of another cgroup's cpuset.
// It checks the whole new value, so it can refuse to remove one CPU because a sibling cgroup lists another.
func IsConflict(err error) bool { return errors.Is(err, syscall.EINVAL) }

// RemoveExclusive takes the given CPUs out of the cpuset.cpus.exclusive of the cgroup at path. The caller must
// first dissolve any partition that is below the cgroup and uses one of those CPUs. RemoveExclusive succeeds if the
// cgroup is gone.
func (t Tree) RemoveExclusive(path string, cpus mask.Set) error {
	return ignoreGone(t.updateExclusive(path, func(listed mask.Set) mask.Set { return listed.Minus(cpus) }))
}

// RemoveExclusiveUpward is [Tree.RemoveExclusive] for the cgroup at path and for each of
// its ancestors. It stops at the first cgroup for which that fails.
func (t Tree) RemoveExclusiveUpward(path string, cpus mask.Set) error {
	if cpus.IsZero() {
		return nil
	}
	for _, level := range withAncestors(path) {
		if err := t.RemoveExclusive(level, cpus); err != nil {
			return err
		}
	}
	return nil
}

// updateExclusive passes a cgroup's cpuset.cpus.exclusive to the given function, and writes the result back if it
// differs.
func (t Tree) updateExclusive(path string, update func(mask.Set) mask.Set) error {
	listed, err := t.readSet(path, fileExclusive)
	if err != nil || update(listed) == listed {
		return err
	}
	return t.write(path, fileExclusive, update(listed).String())
}

// withAncestors returns a cgroup and then its ancestors, nearest first, without the root.
func withAncestors(cgroupPath string) []string {
	var levels []string
	for level := path.Join("/", cgroupPath); level != "/"; level = path.Dir(level) {
		levels = append(levels, level)
	}
	return levels
}
