package cgroup

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// Withholding is a set of CPUs that no pod can use, because of a cgroup that the driver does not manage.
type Withholding struct {
	// Path is the cgroup that withholds the CPUs.
	Path string
	CPUs mask.Set
	// Partition is true if the cgroup is a partition that has the CPUs. Otherwise the cgroup is kubepods or one of its
	// ancestors, and its cpuset lacks them.
	Partition bool
}

// String names the CPUs and the cgroup that withholds them.
func (w Withholding) String() string {
	if w.Partition {
		return fmt.Sprintf("CPUs %s belong to the partition of cgroup %s", w.CPUs, w.Path)
	}
	return fmt.Sprintf("CPUs %s are outside the cpuset of cgroup %s", w.CPUs, w.Path)
}

// Withheld returns those of the online CPUs that the host keeps from all pods. It reads how the cgroups outside the
// pods are configured, and not kubepods' effective CPUs, because those also lack the CPUs of the driver's own
// partitions. If some cgroups cannot be read, it returns what the others withhold together with an error.
func (t Tree) Withheld(online mask.Set) ([]Withholding, error) {
	roots, errs := t.podsRoots()
	var above []string
	for _, root := range roots {
		above = append(above, withAncestors(root)...)
	}
	var found []Withholding
	for _, level := range append(above, "/") {
		allowed, err := t.allowedBelow(level)
		errs = errors.Join(errs, ignoreGone(err))
		// The kernel ignores a cpuset that has no usable CPU.
		if allowed.Overlaps(online) {
			found = append(found, Withholding{Path: level, CPUs: online.Minus(allowed)})
		}
	}
	for level := []string{"/"}; len(level) > 0; {
		children, err := t.childrenOf(level)
		errs, level = errors.Join(errs, err), nil
		for _, child := range children {
			if slices.Contains(roots, child) {
				continue
			}
			cpus, isPartition, err := t.partitionCPUs(child)
			errs = errors.Join(errs, ignoreGone(err))
			switch leadsToPods := slices.Contains(above, child); {
			case isPartition && !leadsToPods:
				found = append(found, Withholding{Path: child, CPUs: cpus.Intersect(online), Partition: true})
			case leadsToPods || !cpus.IsZero():
				level = append(level, child)
			}
		}
	}
	return slices.DeleteFunc(found, func(w Withholding) bool { return w.CPUs.IsZero() }), errs
}

// allowedBelow returns the CPUs to which kubepods or one of its ancestors limits the cgroups below it, or no CPUs if
// it sets no limit. The root sets one only if the node runs in a container, whose own ancestors cannot be read.
func (t Tree) allowedBelow(path string) (mask.Set, error) {
	if path == "/" && t.isNested() {
		return t.EffectiveCPUs(path)
	}
	return t.CPUs(path)
}

// partitionCPUs reports whether the cgroup at path is a valid partition, and returns the partition's CPUs. For any
// other cgroup it returns the CPUs that the cgroup sets aside for partitions below it.
func (t Tree) partitionCPUs(path string) (cpus mask.Set, isPartition bool, err error) {
	isPartition = t.IsPartition(path, desired.PartitionRoot) || t.IsPartition(path, desired.PartitionIsolated)
	if cpus, err = t.Exclusive(path); isPartition && cpus.IsZero() && err == nil {
		cpus, err = t.CPUs(path)
	}
	return cpus, isPartition, err
}
