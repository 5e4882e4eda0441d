package cgroup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// These files hold what the kernel really grants a cgroup, which can differ from what its cpuset asks for.
const (
	fileEffectiveCPUs = "cpuset.cpus.effective"
	fileEffectiveMems = "cpuset.mems.effective"
)

// Effective returns the CPUs and NUMA nodes that the kernel lets the processes of a container use, given the path of
// the container's cgroup.
func (t Tree) Effective(path string) (desired.Cpuset, error) {
	// An inner cgroup for which the cpuset controller is not enabled has no such files, and its parent's values apply.
	effective, err := t.effective(Inner(path))
	if IsGone(err) {
		return t.effective(path)
	}
	return effective, err
}

func (t Tree) effective(path string) (desired.Cpuset, error) {
	cpus, cpusErr := t.EffectiveCPUs(path)
	mems, memsErr := t.readSet(path, fileEffectiveMems)
	return desired.Cpuset{CPUs: cpus, Mems: mems}, cmp.Or(cpusErr, memsErr)
}

// EffectiveCPUs returns the CPUs that the kernel grants the cgroup at path.
func (t Tree) EffectiveCPUs(path string) (mask.Set, error) { return t.readSet(path, fileEffectiveCPUs) }

// EffectiveOfProcess returns the CPUs and NUMA nodes that the kernel lets a process use. They can be fewer than its
// cgroup has, because a process also inherits a CPU affinity from its parent.
func (t Tree) EffectiveOfProcess(pid int) (desired.Cpuset, error) {
	file := t.procFile(pid, "status")
	data, err := os.ReadFile(file)
	list := func(field string) (mask.Set, error) {
		for line := range strings.Lines(string(data)) {
			if text, ok := strings.CutPrefix(line, field+":"); ok {
				return mask.Parse(strings.TrimSpace(text))
			}
		}
		return mask.Set{}, fmt.Errorf("%s has no %s", file, field)
	}
	cpus, cpusErr := list("Cpus_allowed_list")
	mems, memsErr := list("Mems_allowed_list")
	return desired.Cpuset{CPUs: cpus, Mems: mems}, cmp.Or(err, cpusErr, memsErr)
}

// OnlineCPUs returns the machine's online CPUs.
func (t Tree) OnlineCPUs() (mask.Set, error) {
	data, err := os.ReadFile(filepath.Join(t.hostRoot, "sys/devices/system/cpu/online"))
	if err != nil {
		return mask.Set{}, err
	}
	return mask.Parse(strings.TrimSpace(string(data)))
}

// WithholderOfMems returns the highest cgroup, of the one at path and its ancestors, whose cpuset.mems lacks one of
// the given NUMA nodes. It returns "" if there is none.
func (t Tree) WithholderOfMems(path string, mems mask.Set) string {
	for _, level := range slices.Backward(withAncestors(path)) {
		if listed, err := t.readSet(level, FileMems); err == nil && !listed.IsZero() && !listed.Contains(mems) {
			return level
		}
	}
	return ""
}
