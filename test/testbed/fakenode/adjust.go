package fakenode

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/nri/pkg/api"
	oci "github.com/opencontainers/runtime-spec/specs-go"
)

// adjustEnv applies NRI plugins' changes to the environment.
func adjustEnv(process *oci.Process, changes []*api.KeyValue) {
	for _, change := range changes {
		name, removed := change.IsMarkedForRemoval()
		process.Env = slices.DeleteFunc(process.Env, func(variable string) bool {
			return strings.HasPrefix(variable, name+"=")
		})
		if !removed {
			process.Env = append(process.Env, change.ToOCI())
		}
	}
}

// adjustResources applies NRI plugins' changes to the resources that have a
// file in the cgroup tree. What a change leaves empty stays as it is.
func adjustResources(resources *oci.LinuxResources, change *api.LinuxResources) {
	cpu := resources.CPU
	cpu.Cpus = cmp.Or(change.GetCpu().GetCpus(), cpu.Cpus)
	cpu.Mems = cmp.Or(change.GetCpu().GetMems(), cpu.Mems)
	cpu.Quota = cmp.Or(change.GetCpu().GetQuota().Get(), cpu.Quota)
	resources.Memory.Limit = cmp.Or(change.GetMemory().GetLimit().Get(), resources.Memory.Limit)
	maps.Copy(resources.Unified, change.GetUnified())
}
