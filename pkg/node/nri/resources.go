package nri

import (
	"strconv"

	"github.com/containerd/nri/pkg/api"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// resourceSetter has the methods that NRI's ContainerAdjustment and ContainerUpdate share.
type resourceSetter interface {
	SetLinuxCPUSetCPUs(string)
	SetLinuxCPUSetMems(string)
	SetLinuxCPUQuota(int64)
	SetLinuxCPUPeriod(int64)
	SetLinuxMemoryLimit(int64)
	AddLinuxUnified(key, value string)
}

// A CFS quota of either value means no limit in a new container. In an update, quotaUnset leaves the quota as it is.
// quotaUnset is used wherever it is enough, because crun 1.21 passes quotaLifted to systemd as a number so large that
// systemd overflows, and throttles the container to a hundredth of a CPU.
const (
	quotaUnset  = 0
	quotaLifted = -1
)

// setResources writes a container's desired cgroup values into NRI's ContainerAdjustment or ContainerUpdate.
//
// The "requested" parameter has the CPU quota and the memory limit that the kubelet asked for. setResources changes
// either of them only if it is outside the bounds in the desired values. It also removes the quota if
// values.Unthrottled is set, by setting it to noQuota.
//
// setResources does not set values.HugepagesAtMost, cpu.idle or the ration. The hook and the reconciler set those.
func setResources(to resourceSetter, values *desired.Values, requested *api.LinuxResources, noQuota int64) {
	if !values.CPUs.IsZero() {
		to.SetLinuxCPUSetCPUs(values.CPUs.String())
	}
	if !values.Mems.IsZero() {
		to.SetLinuxCPUSetMems(values.Mems.String())
	}
	quota := cgroup.MilliCPU(requested.GetCpu().GetQuota().GetValue(), int64(requested.GetCpu().GetPeriod().GetValue()))
	bounded := values.Quota.Apply(quota)
	quotaRemoved := bounded == desired.Unlimited && quota != bounded
	switch {
	case values.Unthrottled || quotaRemoved:
		to.SetLinuxCPUQuota(noQuota)
	case bounded != quota:
		to.SetLinuxCPUQuota(cgroup.Microseconds(bounded))
		to.SetLinuxCPUPeriod(cgroup.QuotaPeriod)
	}
	if values.Priority.Weight > 0 {
		to.AddLinuxUnified(cgroup.FileWeight, strconv.FormatInt(values.Priority.Weight, 10))
	}
	memory := requested.GetMemory().GetLimit().GetValue()
	if memory <= 0 {
		memory = desired.Unlimited
	}
	if bounded := values.Memory.Apply(memory); bounded != memory {
		to.SetLinuxMemoryLimit(bounded)
	}
	// With MemoryQoS, the kubelet may have asked for more protection.
	if low, _ := strconv.ParseInt(requested.GetUnified()[cgroup.FileLow], 10, 64); values.MemoryLow > low {
		to.AddLinuxUnified(cgroup.FileLow, strconv.FormatInt(values.MemoryLow, 10))
	}
	// The kubelet sets a swap limit whenever the kernel has the file, and the runtime fails on a file that is missing.
	if _, hasSwapLimit := requested.GetUnified()[cgroup.FileSwap]; values.NoSwap && hasSwapLimit {
		to.AddLinuxUnified(cgroup.FileSwap, "0")
	}
	// Set the hugepage limits as "unified" keys, which name cgroup v2 files directly. By default containerd discards the
	// OCI spec's own hugepage limits.
	for size, bytes := range values.Hugepages {
		for _, file := range cgroup.HugetlbFiles(size) {
			to.AddLinuxUnified(file, strconv.FormatInt(bytes, 10))
		}
	}
}
