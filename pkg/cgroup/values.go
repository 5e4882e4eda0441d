package cgroup

import (
	"errors"
	"fmt"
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
		} else if !s.metBy(current) {
			changes = append(changes, Change{Path: path, File: s.file, From: current, To: s.value})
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

// setting is the value to write to a file, unless its content meets the need.
type setting struct {
	file, value string
	metBy       func(current string) bool
}

func settings(v enforce.Values) []setting {
	var out []setting
	if !v.CPUs.IsZero() {
		out = append(out, setSetting(FileCPUs, v.CPUs))
	}
	if !v.Mems.IsZero() {
		out = append(out, setSetting(FileMems, v.Mems))
	}
	if v.Unthrottled {
		out = append(out, setting{FileQuota, "max", func(current string) bool { return strings.HasPrefix(current, "max") }})
	}
	if v.DefaultMemory > 0 {
		out = append(out, limitSetting(FileMemory, v.DefaultMemory, func(n int64) bool { return n != enforce.Unlimited }))
	}
	for _, size := range v.Hugepages.Sizes() {
		for _, file := range HugetlbFiles(size) {
			out = append(out, limitSetting(file, v.Hugepages[size], func(n int64) bool { return n == v.Hugepages[size] }))
		}
	}
	for _, size := range v.HugepagesAtMost.Sizes() {
		for _, file := range HugetlbFiles(size) {
			out = append(out, limitSetting(file, v.HugepagesAtMost[size], func(n int64) bool { return n <= v.HugepagesAtMost[size] }))
		}
	}
	return out
}

func setSetting(file string, want mask.Set) setting {
	// The kernel prints lists in the same canonical form.
	list := want.String()
	return setting{file, list, func(current string) bool { return current == list }}
}

func limitSetting(file string, want int64, enough func(int64) bool) setting {
	value := "max"
	if want != enforce.Unlimited {
		value = strconv.FormatInt(want, 10)
	}
	return setting{file, value, func(current string) bool {
		n, ok := parseLimit(current)
		return ok && enough(n)
	}}
}

func parseLimit(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	// A hugetlb limit that was never written reads as a number near 2^63.
	if text == "max" || err == nil && n >= 1<<62 {
		return enforce.Unlimited, true
	}
	return n, err == nil
}
