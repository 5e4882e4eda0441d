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
	SetLinuxCPUPeriod(int64)
	SetLinuxMemoryLimit(int64)
	AddLinuxUnified(key, value string)
}

// setResources spells values in NRI's terms, for a container to which the
// kubelet gave the requested resources. It leaves HugepagesAtMost, idleness and
// rations to the hook and the reconciler.
func setResources(to resourceSetter, values enforce.Values, requested *api.LinuxResources) {
	if !values.CPUs.IsZero() {
		to.SetLinuxCPUSetCPUs(values.CPUs.String())
	}
	if !values.Mems.IsZero() {
		to.SetLinuxCPUSetMems(values.Mems.String())
	}
	quota := cgroup.MilliCPU(requested.GetCpu().GetQuota().GetValue(), int64(requested.GetCpu().GetPeriod().GetValue()))
	switch bounded := values.Quota.Over(quota); {
	case values.Unthrottled || bounded == enforce.Unlimited && quota != bounded:
		to.SetLinuxCPUQuota(-1)
	case bounded != quota:
		to.SetLinuxCPUQuota(cgroup.Microseconds(bounded))
		to.SetLinuxCPUPeriod(cgroup.QuotaPeriod)
	}
	if values.Priority.Weight > 0 {
		to.AddLinuxUnified(cgroup.FileWeight, strconv.FormatInt(values.Priority.Weight, 10))
	}
	memory := requested.GetMemory().GetLimit().GetValue()
	if memory <= 0 {
		memory = enforce.Unlimited
	}
	if bounded := values.Memory.Over(memory); bounded != memory {
		to.SetLinuxMemoryLimit(bounded)
	}
	// By default containerd discards hugepage limits, but not unified keys.
	for size, bytes := range values.Hugepages {
		for _, file := range cgroup.HugetlbFiles(size) {
			to.AddLinuxUnified(file, strconv.FormatInt(bytes, 10))
		}
	}
}
