package cgroup

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// These files, and those that [HugetlbFiles] names, hold a cgroup's [desired.Values].
const (
	FileCPUs   = "cpuset.cpus"
	FileMems   = "cpuset.mems"
	FileQuota  = "cpu.max"
	FileWeight = "cpu.weight"
	FileIdle   = "cpu.idle"
	FileMemory = "memory.max"
	FileSwap   = "memory.swap.max"
	FileLow    = "memory.low"
)

// HugetlbFiles returns the names of the two cgroup files that limit hugepages of one size: first
// the limit on pages in use, then the limit on reserved pages.
func HugetlbFiles(size hugepage.Size) []string {
	prefix := "hugetlb." + size.CgroupName()
	return []string{prefix + ".max", prefix + ".rsvd.max"}
}

// Change is one write to a cgroup file, either still needed or already done. The file is File in
// the cgroup at Path. From is its content before the write, and To is the value to write.
type Change struct {
	Path, File string
	From, To   string
}

// Diff returns the writes that are needed for the cgroup at path to have the given values. If it cannot read a file,
// it still checks the other files, and returns their changes together with the error.
func (t Tree) Diff(path string, values desired.Values) ([]Change, error) {
	var changes []Change
	var errs error
	for _, s := range settings(values) {
		current, err := t.read(path, s.file)
		if s.file == FileSwap && IsGone(err) {
			continue // A kernel without swap accounting has no such file, and the kubelet then lets no pod swap.
		}
		if err != nil {
			errs = errors.Join(errs, err)
		} else if value, met := s.want(current); !met {
			if value = t.notBelow(path, s.floor, value); value != current {
				changes = append(changes, Change{Path: path, File: s.file, From: current, To: value})
			}
		}
	}
	return changes, errs
}

// notBelow returns a limit that is to be written, or the amount in the named file if that is higher. The name may be
// empty.
func (t Tree) notBelow(path, file, limit string) string {
	if bytes, ok := parseLimit(limit); ok && file != "" {
		if floor, err := t.Limit(path, file); err == nil && floor > bytes {
			return strconv.FormatInt(floor, 10)
		}
	}
	return limit
}

// SetMemoryLow sets the memory.low of the cgroup at path.
func (t Tree) SetMemoryLow(path string, bytes int64) error {
	return t.write(path, FileLow, strconv.FormatInt(bytes, 10))
}

// Apply writes the given values to the cgroup at path, and returns what it changed. It writes only the files that
// differ. If it cannot read or write one file, it still sets the others.
func (t Tree) Apply(path string, values desired.Values) ([]Change, error) {
	changes, errs := t.Diff(path, values)
	done := changes[:0]
	for _, change := range changes {
		if err := t.write(path, change.File, change.To); err != nil {
			errs = errors.Join(errs, err)
		} else {
			done = append(done, change)
		}
	}
	return done, errs
}

// CPUs returns the cpuset.cpus of the cgroup at path. An empty set means that the cgroup
// may use all of its parent's CPUs.
func (t Tree) CPUs(path string) (mask.Set, error) { return t.readSet(path, FileCPUs) }

// ResetCPUs lets the cgroup at path use all of its parent's CPUs, by emptying its cpuset.cpus. Most kernels refuse
// that while the cgroup has processes. ResetCPUs then writes the given set instead. The set must hold every CPU of
// the machine, so that the effect is the same.
func (t Tree) ResetCPUs(path string, all mask.Set) error {
	if err := t.write(path, FileCPUs, ""); !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return t.write(path, FileCPUs, all.String())
}

func (t Tree) readSet(path, file string) (mask.Set, error) {
	text, err := t.read(path, file)
	if err != nil {
		return mask.Set{}, err
	}
	return mask.Parse(text)
}

// Limit returns the limit, in bytes, in a file such as memory.max of the cgroup at path.
// It returns [desired.Unlimited] if no limit is set.
func (t Tree) Limit(path, file string) (int64, error) {
	text, err := t.read(path, file)
	if err != nil {
		return 0, err
	}
	limit, ok := parseLimit(text)
	if !ok {
		return 0, fmt.Errorf("%s of %s holds %q, which is not a limit", file, path, text)
	}
	return limit, nil
}

// SpecQuota returns the CFS quota that the kubelet gave the cgroup at path, in milli-CPUs.
// It reports false if the cgroup has no quota, has a [desired.Ration] instead, or is gone.
func (t Tree) SpecQuota(path string) (int64, bool) {
	text, _ := t.read(path, FileQuota)
	quota, rationed := parseQuota(text)
	return quota, quota != desired.Unlimited && !rationed
}

// Weight returns the cpu.weight of the cgroup at path, or 0 if that cannot be read.
func (t Tree) Weight(path string) int64 {
	text, _ := t.read(path, FileWeight)
	weight, _ := strconv.ParseInt(text, 10, 64)
	return weight
}

// ResetMems lets the cgroup at path use the memory of all NUMA nodes. It leaves an empty
// cpuset.mems alone, because that restricts nothing.
func (t Tree) ResetMems(path string) error {
	if listed, err := t.read(path, FileMems); err != nil || listed == "" {
		return err
	}
	all, err := t.read("/", fileEffectiveMems)
	if err != nil {
		return err
	}
	return t.write(path, FileMems, all)
}
