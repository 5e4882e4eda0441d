package nri

import (
	"strconv"

	"github.com/containerd/nri/pkg/api"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
)

// resourceSetter is what an adjustment and an update have in common.
type resourceSetter interface {
	SetLinuxCPUSetCPUs(string)
	SetLinuxCPUSetMems(string)
	SetLinuxCPUQuota(int64)
	SetLinuxMemoryLimit(int64)
	AddLinuxUnified(key, value string)
}

// setResources spells values in NRI's terms, for a container to which the
// kubelet gave the requested resources. HugepagesAtMost has no such spelling.
func setResources(to resourceSetter, values enforce.Values, requested *api.LinuxResources) {
	if !values.CPUs.IsZero() {
		to.SetLinuxCPUSetCPUs(values.CPUs.String())
	}
	if !values.Mems.IsZero() {
		to.SetLinuxCPUSetMems(values.Mems.String())
	}
	if values.Unthrottled {
		to.SetLinuxCPUQuota(-1)
	}
	if values.DefaultMemory > 0 && requested.GetMemory().GetLimit().GetValue() <= 0 {
		to.SetLinuxMemoryLimit(values.DefaultMemory)
	}
	// By default containerd discards hugepage limits, but not unified keys.
	for size, bytes := range values.Hugepages {
		for _, file := range cgroup.HugetlbFiles(size) {
			to.AddLinuxUnified(file, strconv.FormatInt(bytes, 10))
		}
	}
}
