package cgroup

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/mask"
)

// A container can be a partition, although its ancestors are not, if each of
// them lists its CPUs as exclusive. That alone takes the CPUs from nobody, but
// siblings may not list the same ones, so none may be left behind.
const (
	// FilePartition holds an [enforce.Partition], or "member".
	FilePartition = "cpuset.cpus.partition"
	fileExclusive = "cpuset.cpus.exclusive"
	member        = "member"
)

// PartitionObstacle says why no cgroup below the pod's can be a partition, or
// returns "" if one may be.
func (t Tree) PartitionObstacle(pod Pod) string {
	if _, err := t.read(pod.Path, fileExclusive); IsGone(err) {
		return "the kernel cannot make a container a partition before Linux 6.7"
	}
	// The machine's root cgroup has no such file.
	if _, err := t.read("/", FilePartition); err == nil {
		return "the node runs in a container, as in kind, and only its host could grant a partition"
	}
	return ""
}

// IsPartition reports whether the cgroup at path is a valid partition of that kind.
func (t Tree) IsPartition(path string, kind enforce.Partition) bool {
	state, err := t.read(path, FilePartition)
	return err == nil && state == string(kind)
}

// MakePartition makes the cgroup at path a partition of cpus, which needs
// CAP_SYS_ADMIN. If it fails, it leaves no trace.
func (t Tree) MakePartition(path string, kind enforce.Partition, cpus mask.Set) error {
	// An invalid partition stays so until it has been a member.
	err := t.Dissolve(path)
	for _, level := range slices.Backward(lineage(path)) {
		if err == nil {
			err = t.updateExclusive(level, cpus.Union)
		}
	}
	if err == nil {
		err = t.write(path, FilePartition, string(kind))
	}
	if err == nil {
		// The write succeeds even if the kernel refuses, and the file says why.
		var state string
		if state, err = t.read(path, FilePartition); err == nil && state != string(kind) {
			err = fmt.Errorf("it reads %q", state)
		}
	}
	if err != nil {
		return errors.Join(fmt.Errorf("the kernel refused a partition: %w", err), t.Dissolve(path), t.Disclaim(path, cpus))
	}
	return nil
}

// Dissolve makes the cgroup at path an ordinary one, if it is not.
func (t Tree) Dissolve(path string) error {
	state, err := t.read(path, FilePartition)
	if err == nil && state != member {
		err = t.write(path, FilePartition, member)
	}
	if err == nil {
		err = t.SetExclusive(path, mask.Set{})
	}
	if IsGone(err) {
		return nil
	}
	return err
}

// Disclaim takes cpus out of the exclusive ones of the cgroup at path and of its
// ancestors. No partition below them may have those CPUs.
func (t Tree) Disclaim(path string, cpus mask.Set) error {
	if cpus.IsZero() {
		return nil
	}
	for _, level := range lineage(path) {
		if err := t.updateExclusive(level, func(listed mask.Set) mask.Set { return listed.Minus(cpus) }); err != nil && !IsGone(err) {
			return err
		}
	}
	return nil
}

// Exclusive returns the CPUs that the cgroup at path lists as exclusive. One that
// is gone, or whose kernel has no such list, has none.
func (t Tree) Exclusive(path string) (mask.Set, error) {
	cpus, err := t.readSet(path, fileExclusive)
	if IsGone(err) {
		return mask.Set{}, nil
	}
	return cpus, err
}

// SetExclusive sets the CPUs that [Tree.Exclusive] returns.
func (t Tree) SetExclusive(path string, cpus mask.Set) error {
	err := t.updateExclusive(path, func(mask.Set) mask.Set { return cpus })
	if IsGone(err) && cpus.IsZero() {
		return nil
	}
	return err
}

func (t Tree) updateExclusive(path string, update func(mask.Set) mask.Set) error {
	listed, err := t.readSet(path, fileExclusive)
	if err != nil || update(listed) == listed {
		return err
	}
	return t.write(path, fileExclusive, update(listed).String())
}

// lineage returns a cgroup and its ancestors but the root, from the bottom up.
func lineage(cgroupPath string) []string {
	var levels []string
	for level := path.Join("/", cgroupPath); level != "/"; level = path.Dir(level) {
		levels = append(levels, level)
	}
	return levels
}
