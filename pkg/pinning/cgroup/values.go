package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

// The files that hold [enforce.Values], beside those of [HugetlbFiles].
const (
	FileCPUs   = "cpuset.cpus"
	FileMems   = "cpuset.mems"
	FileQuota  = "cpu.max"
	FileWeight = "cpu.weight"
	FileIdle   = "cpu.idle"
	FileMemory = "memory.max"
)

// HugetlbFiles returns the files that limit the use and the reservation of
// pages of one size.
func HugetlbFiles(size hugepage.Size) []string {
	prefix := "hugetlb." + size.CgroupName()
	return []string{prefix + ".max", prefix + ".rsvd.max"}
}

// Change is a cgroup file that does not hold its desired value.
type Change struct {
	Path, File string
	From, To   string
}

// Diff returns the changes that would give the cgroup at path these values. It
// goes on past a file that it cannot read.
func (t Tree) Diff(path string, values enforce.Values) ([]Change, error) {
	var changes []Change
	var errs error
	for _, s := range settings(values) {
		current, err := t.read(path, s.file)
		if err != nil {
			errs = errors.Join(errs, err)
		} else if value, met := s.want(current); !met {
			changes = append(changes, Change{Path: path, File: s.file, From: current, To: value})
		}
	}
	return changes, errs
}

// Apply gives the cgroup at path these values, and returns what it changed. It
// writes only what differs, and goes on past a file that fails.
func (t Tree) Apply(path string, values enforce.Values) ([]Change, error) {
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

// CPUs returns the CPUs that the cgroup at path lists. One that lists none has
// all of its parent's.
func (t Tree) CPUs(path string) (mask.Set, error) { return t.readSet(path, FileCPUs) }

// ResetCPUs makes the cgroup at path list no CPUs. Most kernels refuse that while
// it has processes, and then it lists all, which comes to the same.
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

// Limit returns the bytes in a limit file, or [enforce.Unlimited].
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

// SpecQuota returns the CFS quota of a cgroup in milli-CPUs. It reports false if
// the cgroup has none, has a ration in its place, or has ended.
func (t Tree) SpecQuota(path string) (int64, bool) {
	text, _ := t.read(path, FileQuota)
	quota, rationed := parseQuota(text)
	return quota, quota != enforce.Unlimited && !rationed
}

// Weight returns a cgroup's CPU weight, or 0 if it has ended.
func (t Tree) Weight(path string) int64 {
	text, _ := t.read(path, FileWeight)
	weight, _ := strconv.ParseInt(text, 10, 64)
	return weight
}

// HasHugepages reports whether a cgroup may map hugepages of any size, or does.
func (t Tree) HasHugepages(path string) bool {
	entries, _ := os.ReadDir(t.Dir(path)) // none, if it has ended
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		size, file, _ := strings.Cut(strings.TrimPrefix(entry.Name(), "hugetlb."), ".")
		if !strings.HasSuffix(size, "B") || file != "max" && file != "rsvd.current" {
			return false
		}
		bytes, _ := t.Limit(path, entry.Name())
		return bytes > 0
	})
}

// ResetMems lets a cgroup that lists NUMA nodes use all of them again.
func (t Tree) ResetMems(path string) error {
	if listed, err := t.read(path, FileMems); err != nil || listed == "" {
		return err
	}
	all, err := t.read("/", FileMems+".effective")
	if err != nil {
		return err
	}
	return t.write(path, FileMems, all)
}

// Size returns text that changes when the kubelet resizes the pod at path.
func (t Tree) Size(path string) string {
	// A file that cannot be read counts as empty.
	weight, _ := t.read(path, FileWeight)
	memory, _ := t.read(path, FileMemory)
	return weight + " " + memory
}

// HugepagesOn returns the bytes that the cgroup at path and those below it use of
// one NUMA node's pool. It needs Linux 5.17.
func (t Tree) HugepagesOn(path string, size hugepage.Size, numaNode int) (int64, error) {
	text, err := t.read(path, "hugetlb."+size.CgroupName()+".numa_stat")
	for field := range strings.FieldsSeq(text) {
		if bytes, ok := strings.CutPrefix(field, fmt.Sprintf("N%d=", numaNode)); ok {
			return strconv.ParseInt(bytes, 10, 64)
		}
	}
	return 0, err
}
